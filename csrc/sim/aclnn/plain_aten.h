#pragma once

#include <ATen/record_function.h>
#include <c10/core/impl/LocalDispatchKeySet.h>

#include <optional>

namespace npusim {

// While this lives, ATen calls go straight to their CPU kernels. The thread is the client's, and its autograd,
// autocast, dispatch modes and profiler must not see the work that stands in for a card's.
class PlainAten {
 public:
  PlainAten() {
    keys_.set_included(c10::DispatchKeySet(c10::DispatchKey::BackendSelect));
    keys_.set_excluded(kExcluded);
    // This is what the dispatcher asks. hasCallbacks() would take a lock.
    if (at::getStepCallbacksUnlessEmpty(at::RecordScope::FUNCTION)) [[unlikely]]
      unprofiled_.emplace();
  }

  PlainAten(const PlainAten&) = delete;
  ~PlainAten() { keys_ = saved_; }

 private:
  static constexpr c10::DispatchKeySet kExcluded =
      c10::autograd_dispatch_keyset_with_ADInplaceOrView | c10::autocast_dispatch_keyset | c10::python_ks;

  // ForceDispatchKeyGuard would look up the thread's keys three times.
  c10::impl::PODLocalDispatchKeySet& keys_ = c10::impl::raw_local_dispatch_key_set;
  const c10::impl::PODLocalDispatchKeySet saved_ = keys_;
  std::optional<at::DisableRecordFunctionGuard> unprofiled_;
};

}  // namespace npusim
