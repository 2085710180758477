// The part of torch_npu's OpCommand through which an extension launches its own kernels.
#pragma once

#include <functional>
#include <string>

#include "../core/npu/NPUStream.h"

namespace at_npu::native {
inline namespace either_client {

class OpCommand {
 public:
  using Handler = std::function<int()>;

  // torch_npu would put `launch` in its task queue. Here it is called at once, after all that is in that queue.
  static void RunOpApiV2(const std::string& name, const Handler& launch, bool waits = false) {
    const c10_npu::NPUStream stream = c10_npu::getCurrentNPUStream();
    stream.stream();
    if (const int status = launch()) {
      const auto recent = c10_npu::_from_client<const char*()>("libascendcl.so", "aclGetRecentErrMsg");
      const char* const message = recent ? recent() : nullptr;
      TORCH_CHECK(false, name, " failed with status ", status, ": ", message ? message : "");
    }
    if (waits) stream.synchronize();
  }

  static void RunOpApi(const std::string& name, const Handler& launch, bool waits = false) {
    RunOpApiV2(name, launch, waits);
  }

  OpCommand& Name(const std::string& name) {
    name_ = name;
    return *this;
  }

  OpCommand& SetCustomHandler(Handler launch) {
    launch_ = std::move(launch);
    return *this;
  }

  void Run() {
    TORCH_CHECK(launch_, name_, ": an OpCommand with no custom handler is not simulated");
    RunOpApiV2(name_, launch_);
  }

 private:
  std::string name_;
  Handler launch_;
};

}  // namespace either_client
}  // namespace at_npu::native
