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
    if (at::hasCallbacks()) [[unlikely]]
      unprofiled_.emplace();
  }

 private:
  static constexpr c10::DispatchKeySet kExcluded =
      c10::autograd_dispatch_keyset_with_ADInplaceOrView | c10::autocast_dispatch_keyset | c10::python_ks;

  c10::impl::ForceDispatchKeyGuard keys_{c10::DispatchKeySet(c10::DispatchKey::BackendSelect), kExcluded};
  std::optional<at::DisableRecordFunctionGuard> unprofiled_;
};

}  // namespace npusim
