#include "sim/observers/dry/blind_kernels.h"

#include <map>

#include "sim/aclnn/call.h"
#include "sim/base/entry.h"

namespace npusim::dry {
namespace {

constexpr size_t kLargestTable = size_t{1} << 20;

struct BlindKernels {
  std::mutex mutex;
  std::map<std::string, Blindness> by_name;
};

bool holds_an_address(const Span& span, Unknowns& unknowns) {
  if (span.size < sizeof(void*) || span.size > kLargestTable) return false;
  std::vector<const void*> words(span.size / sizeof(void*));
  unknowns.read({span.allocation, span.bytes, words.size() * sizeof(void*)}, reinterpret_cast<char*>(words.data()));
  return std::ranges::any_of(words, is_device_address);
}

}  // namespace

Blindness declared_blindness(const Work& work) {
  if (work.kind() != Work::Kind::kKernel) return {};
  const std::string name = work.name();
  auto& kernels = global<BlindKernels>();
  const std::lock_guard lock(kernels.mutex);
  const auto found = kernels.by_name.find(name.substr(name.rfind(' ') + 1));
  return found == kernels.by_name.end() ? Blindness{} : found->second;
}

bool is_given_addresses(const Work& work, Unknowns& unknowns) {
  const auto* call = work.as<Call>();
  if (call ? call->op().index >= 0 : work.kind() != Work::Kind::kKernel) return false;
  return std::ranges::any_of(work.touches(), [&](const Touch& touch) {
    const bool may_be_a_table = !touch.view || !touch.view->is_floating_point();
    return reads(touch.access) && may_be_a_table && holds_an_address(touch.span, unknowns);
  });
}

SIM_EXPORT void npusimNoteBlindKernel(const char* name, bool loads, bool stores) {
  auto& kernels = global<BlindKernels>();
  const std::lock_guard lock(kernels.mutex);
  Blindness& known = kernels.by_name[name];
  known = {known.loads || loads, known.stores || stores};
}

}  // namespace npusim::dry
