// What `bisheng` turns kernel<<<blocks, nullptr, stream>>>(arguments) into.
#pragma once

#include <stdexcept>
#include <string>
#include <tuple>
#include <type_traits>

#include "acl/acl.h"
#include "kernel_operator.h"

namespace npusim::host {

struct TakeFunction {
  template <class... Parameters>
  auto operator()(void (*function)(Parameters...)) const -> void (*)(Parameters...);
};

// `by_address` gives the kernel, unless it is overloaded or its template arguments are deduced. Then `by_call` calls
// it.
template <class ByAddress, class ByCall>
auto chevrons(const char* name, ByAddress by_address, ByCall by_call, uint32_t blocks, const void* = nullptr,
              aclrtStream stream = nullptr) {
  return [=](auto... arguments) {
    aclError status = ACL_SUCCESS;
    if constexpr (std::is_invocable_v<ByAddress, TakeFunction>) {
      status = ascendc::launch(name, by_address(TakeFunction()), blocks, stream, arguments...);
    } else {
      status = ascendc::launch(name, by_call, blocks, stream, arguments...);
    }
    // A launch has no result to carry a status.
    if (status == ACL_SUCCESS) return;
    const char* const message = aclGetRecentErrMsg();
    throw std::runtime_error(std::string(name) + " failed with status " + std::to_string(status) + ": " +
                             (message ? message : ""));
  };
}

// aclrtlaunch_NAME is given the address of a parameter that is a struct.
template <size_t kIndex, class... Parameters>
auto pointee(void (*)(Parameters...), const void* address) {
  return *static_cast<const std::decay_t<std::tuple_element_t<kIndex, std::tuple<Parameters...>>>*>(address);
}

}  // namespace npusim::host
