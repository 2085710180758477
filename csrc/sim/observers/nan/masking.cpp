#include "sim/observers/nan/masking.h"

#include <ATen/record_function.h>

#include <mutex>

#include "sim/base/global.h"

namespace npusim::nans {
namespace {

constexpr std::string_view kMaskingOps[] = {"aten::isclose", "aten::_safe_softmax"};

thread_local int t_masking_depth = 0;

// It lives for as long as the op runs.
struct InMaskingOp final : at::ObserverContext {
  InMaskingOp() { ++t_masking_depth; }
  ~InMaskingOp() override { --t_masking_depth; }
};

std::unique_ptr<at::ObserverContext> enter_op(const at::RecordFunction& op) {
  return std::ranges::count(kMaskingOps, std::string_view(op.name())) ? std::make_unique<InMaskingOp>() : nullptr;
}

struct MaskingWatch {
  std::mutex mutex;
  int users = 0;
  at::CallbackHandle handle = 0;
};

}  // namespace

void watch_masking_ops() {
  auto& watch = global<MaskingWatch>();
  const std::lock_guard lock(watch.mutex);
  if (watch.users++ > 0) return;
  watch.handle = at::addGlobalCallback(at::RecordFunctionCallback(enter_op).scopes({at::RecordScope::FUNCTION}));
}

void unwatch_masking_ops() {
  auto& watch = global<MaskingWatch>();
  const std::lock_guard lock(watch.mutex);
  if (--watch.users == 0) at::removeCallback(watch.handle);
}

bool is_in_masking_op() {
  return t_masking_depth > 0;
}

}  // namespace npusim::nans
