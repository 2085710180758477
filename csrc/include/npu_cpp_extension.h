// What a C++ extension needs in order to call aclnn operators. docs/custom-operators.md describes it.
//
// The names here follow torch_npu's, so that one adapter compiles against either. Nothing under _detail/ is public.
#pragma once

#include <ATen/ATen.h>
#include <ATen/DeviceGuard.h>
#include <torch/library.h>

#include "_detail/ops/launch.h"
#include "_detail/runtime/stream.h"

// EXEC_NPU_CMD(aclnnAdd, self, other, alpha, result);
#define EXEC_NPU_CMD(...) NPU_DETAIL_LAUNCH(kUnnamed, __VA_ARGS__)
#define EXEC_NPU_CMD_EXT(...) EXEC_NPU_CMD(__VA_ARGS__)

namespace c10_npu {

class NPUStream {
 public:
  explicit NPUStream(c10::Stream stream) : stream_(stream) {}

  // torch_npu's flag says whether to empty its task queue first. There is no such queue here.
  aclrtStream stream(bool = true) const { return npu::native_handle(stream_); }
  operator aclrtStream() const { return stream(); }

  c10::Stream unwrap() const { return stream_; }
  operator c10::Stream() const { return stream_; }

  c10::StreamId id() const { return stream_.id(); }
  c10::Device device() const { return stream_.device(); }
  c10::DeviceIndex device_index() const { return stream_.device_index(); }
  bool query() const { return npu::query(stream_); }
  void synchronize() const { npu::synchronize(stream_); }

  bool operator==(const NPUStream& other) const { return stream_ == other.stream_; }

 private:
  c10::Stream stream_;
};

inline NPUStream getCurrentNPUStream(c10::DeviceIndex device = -1) {
  return NPUStream(npu::current_stream(device));
}

inline NPUStream getDefaultNPUStream(c10::DeviceIndex device = -1) {
  return NPUStream(npu::default_stream(device));
}

}  // namespace c10_npu
