#include "sim/observers/dry/host_tensors.h"

#include <ATen/EmptyTensor.h>
#include <pthread.h>

#include <map>

#include "sim/aclnn/plain_aten.h"
#include "sim/base/entry.h"
#include "sim/base/host.h"
#include "sim/observers/dry/guesses.h"
#include "sim/observers/dry/unknown.h"

namespace npusim::dry {
namespace {

struct Followed {
  // Never locked: a new reference to a storage that Python knows takes the GIL.
  c10::weak_intrusive_ptr<c10::StorageImpl> storage;
  std::shared_ptr<Allocation> allocation;

  bool is_live() const { return !storage.expired() && storage._unsafe_get_target()->data() == allocation->bytes; }
};

struct HostTensors {
  std::mutex mutex;
  std::map<const char*, Followed> by_address;
  size_t size_after_sweep = 0;
};

std::atomic<bool> g_follows_any{false};

size_t extent_of(const at::Tensor& tensor) {
  return at::detail::computeStorageNbytes(tensor.sizes(), tensor.strides(), tensor.itemsize());
}

at::Tensor borrow(void* impl) {
  return at::Tensor(
      c10::intrusive_ptr<c10::TensorImpl, c10::UndefinedTensorImpl>::reclaim_copy(static_cast<c10::TensorImpl*>(impl)));
}

// A data loader forks while other threads work.
void keep_locks_sound_across_forks() {
  const auto unlock = [] {
    global<Unknowns>().mutex().unlock();
    global<HostTensors>().mutex.unlock();
  };
  const auto lock = [] {
    global<HostTensors>().mutex.lock();
    global<Unknowns>().mutex().lock();
  };
  pthread_atfork(lock, unlock, unlock);
}

}  // namespace

bool follows_host_tensors() {
  return g_follows_any;
}

Span find_on_host(const void* pointer, size_t size) {
  char* const bytes = static_cast<char*>(const_cast<void*>(pointer));
  auto& tensors = global<HostTensors>();
  const std::lock_guard lock(tensors.mutex);
  const auto above = tensors.by_address.upper_bound(bytes);
  if (above == tensors.by_address.begin()) return {nullptr, bytes, size};
  const Followed& found = std::prev(above)->second;
  const bool is_within = bytes + size <= found.allocation->bytes + found.allocation->size;
  return {is_within && found.is_live() ? found.allocation : nullptr, bytes, size};
}

Span find_on_host(const at::Tensor& tensor) {
  return find_on_host(tensor.const_data_ptr(), extent_of(tensor));
}

Span follow_on_host(const at::Tensor& tensor) {
  Span span = find_on_host(tensor);
  if (span.allocation) return span;
  if (!g_follows_any.exchange(true)) keep_locks_sound_across_forks();
  const c10::Storage& storage = tensor.storage();
  char* const first = static_cast<char*>(const_cast<void*>(storage.data()));
  span.allocation = {new Allocation(kHost, storage.nbytes(), Allocation::Kind::kBorrowed, first), [](Allocation* last) {
                       global<Unknowns>().forget(*last);
                       delete last;
                     }};
  Followed followed{storage.getWeakStorageImpl(), span.allocation};

  auto& tensors = global<HostTensors>();
  const std::lock_guard lock(tensors.mutex);
  auto& all = tensors.by_address;
  all.erase(all.lower_bound(first), all.lower_bound(first + storage.nbytes()));
  all.emplace(first, std::move(followed));
  if (all.size() > 2 * tensors.size_after_sweep) {
    std::erase_if(all, [](const auto& each) { return !each.second.is_live(); });
    tensors.size_after_sweep = all.size();
  }
  return span;
}

void make_unknown_on_host(const at::Tensor& tensor) {
  if (tensor.numel() == 0) return;
  const PlainAten plain;
  const Span span = follow_on_host(tensor);
  const bool is_float = tensor.is_floating_point() || tensor.is_complex();
  global<Unknowns>().set(span, {Doubt::kUnknown, is_float, pattern_of(is_float, tensor.scalar_type())});
  if (span.size <= kFewBytes) global<Unknowns>().realize(span);
}

SIM_EXPORT void npusimMakeHostTensorUnknown(void* tensor) {
  make_unknown_on_host(borrow(tensor));
}

SIM_EXPORT void npusimReadHostTensor(void* impl) {
  const at::Tensor tensor = borrow(impl);
  if (!follows_host_tensors() || !tensor.is_cpu() || tensor.layout() != at::kStrided || !tensor.has_storage()) return;
  if (tensor.unsafeGetTensorImpl()->is_python_dispatch() || tensor.is_nested() || tensor.numel() == 0) return;
  const Span span = find_on_host(tensor);
  if (global<Unknowns>().at(span).doubt == Doubt::kNone) return;
  global<Unknowns>().realize(span);
  note_guess(kReadAStandIn, user_location());
}

}  // namespace npusim::dry
