// Streams, by torch_npu's names. What is built with this header runs under either client, and links neither: it asks
// whichever the process has loaded.
#pragma once

#include <c10/core/Stream.h>
#include <c10/core/impl/VirtualGuardImpl.h>
#include <dlfcn.h>

#include "../../../../_detail/ascend/acl.h"

namespace c10_npu {
// So that these are not the symbols of libtorch_npu.so.
inline namespace either_client {

inline c10::impl::VirtualGuardImpl _devices() {
  return c10::impl::VirtualGuardImpl(c10::DeviceType::PrivateUse1);
}

inline c10::Device _device(c10::DeviceIndex index) {
  return index < 0 ? _devices().getDevice() : c10::Device(c10::DeviceType::PrivateUse1, index);
}

// Null unless the process has loaded that library.
template <class Function>
Function* _from_client(const char* library, const char* symbol) {
  void* const handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);
  return reinterpret_cast<Function*>(handle ? dlsym(handle, symbol) : nullptr);
}

class NPUStream {
 public:
  explicit NPUStream(c10::Stream stream) : stream_(stream) {}

  // torch_npu's flag says whether to empty its task queue first. Here that is always done.
  aclrtStream stream(bool = true) const {
    // npu::native_handle, and the wheel's NPUStream::stream, whose object begins with a c10::Stream.
    static const auto ours =
        _from_client<aclrtStream(c10::Stream)>("libnpu_backend.so.2", "_ZN3npu13native_handleEN3c106StreamE");
    if (ours) return ours(stream_);
    static const auto theirs =
        _from_client<aclrtStream(const c10::Stream*)>("libtorch_npu.so", "_ZNK7c10_npu9NPUStream6streamEv");
    TORCH_CHECK(theirs, "neither npu_backend nor torch_npu is loaded");
    const aclrtStream handle = theirs(&stream_);
    TORCH_CHECK(handle, "torch_npu could not empty its task queue");
    return handle;
  }
  operator aclrtStream() const { return stream(); }

  c10::Stream unwrap() const { return stream_; }
  operator c10::Stream() const { return stream_; }

  c10::StreamId id() const { return stream_.id(); }
  c10::Device device() const { return stream_.device(); }
  c10::DeviceIndex device_index() const { return stream_.device_index(); }
  bool query() const { return stream_.query(); }
  void synchronize() const { stream_.synchronize(); }

  bool operator==(const NPUStream& other) const { return stream_ == other.stream_; }
  bool operator!=(const NPUStream& other) const { return stream_ != other.stream_; }

 private:
  c10::Stream stream_;
};

inline NPUStream getCurrentNPUStream(c10::DeviceIndex device = -1) {
  return NPUStream(_devices().getStream(_device(device)));
}

inline NPUStream getDefaultNPUStream(c10::DeviceIndex device = -1) {
  return NPUStream(_devices().getDefaultStream(_device(device)));
}

inline NPUStream getNPUStreamFromPool(c10::DeviceIndex device = -1) {
  return NPUStream(_devices().getStreamFromGlobalPool(_device(device)));
}

inline void setCurrentNPUStream(NPUStream stream) {
  _devices().exchangeStream(stream);
}

inline c10::DeviceIndex current_device() {
  return _devices().getDevice().index();
}

inline c10::DeviceIndex device_count() {
  return _devices().deviceCount();
}

}  // namespace either_client
}  // namespace c10_npu
