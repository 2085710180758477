// How many cube and vector cores a device's or a stream's operators may use. That changes only a card's speed, so the
// limits are kept for whoever asks. The signatures are those of Ascend/pytorch's AclInterface.cpp.
#include <array>
#include <map>

#include "sim/base/entry.h"
#include "sim/chips/selection.h"
#include "sim/runtime/device.h"
#include "sim/runtime/stream.h"

using namespace npusim;

namespace {

// A thread that uses a stream has its limits, and a stream that has none has its device's.
class CoreLimits {
 public:
  void set(int device, int kind, uint32_t cores) {
    const std::lock_guard lock(mutex_);
    of_devices_[checked_device(device)][checked_kind(kind)] = cores;
  }

  void set(const std::shared_ptr<Stream>& stream, int kind, uint32_t cores) {
    const std::lock_guard lock(mutex_);
    std::erase_if(of_streams_, [](const auto& each) { return each.first.expired(); });
    of_streams_[stream][checked_kind(kind)] = cores;
  }

  uint32_t get(int device, int kind) {
    const chips::Soc& soc = *chips::selection().soc;
    const std::lock_guard lock(mutex_);
    return of_devices_[checked_device(device)][checked_kind(kind)].value_or(kind == kCube ? soc.cube_cores
                                                                                          : soc.vector_cores);
  }

  uint32_t get(const std::shared_ptr<Stream>& stream, int kind) {
    const uint32_t of_the_device = get(stream->device(), kind);
    const std::lock_guard lock(mutex_);
    const auto found = of_streams_.find(stream);
    return found == of_streams_.end() ? of_the_device : found->second[kind].value_or(of_the_device);
  }

  void reset(int device) {
    const std::lock_guard lock(mutex_);
    of_devices_.erase(checked_device(device));
  }

  void reset(const std::shared_ptr<Stream>& stream) {
    const std::lock_guard lock(mutex_);
    of_streams_.erase(stream);
  }

 private:
  enum Kind { kCube, kVector };
  using Limits = std::array<std::optional<uint32_t>, 2>;

  static int checked_kind(int kind) {
    SIM_CHECK(kind == kCube || kind == kVector, ACL_ERROR_INVALID_PARAM, "there is no kind of core ", kind);
    return kind;
  }

  static int checked_device(int device) {
    SIM_CHECK(device >= 0 && device < config().devices, ACL_ERROR_RT_INVALID_DEVICEID, "there is no device ", device);
    return device;
  }

  std::mutex mutex_;
  std::map<int, Limits> of_devices_;
  std::map<std::weak_ptr<Stream>, Limits, std::owner_less<>> of_streams_;
};

thread_local std::weak_ptr<Stream> stream_whose_limits_apply;

}  // namespace

SIM_EXPORT aclError aclrtSetDeviceResLimit(int32_t device, int kind, uint32_t cores) {
  return entry(__func__, [&] { global<CoreLimits>().set(device, kind, cores); });
}

SIM_EXPORT aclError aclrtGetDeviceResLimit(int32_t device, int kind, uint32_t* cores) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(cores);
    *cores = global<CoreLimits>().get(device, kind);
  });
}

SIM_EXPORT aclError aclrtResetDeviceResLimit(int32_t device) {
  return entry(__func__, [&] { global<CoreLimits>().reset(device); });
}

SIM_EXPORT aclError aclrtSetStreamResLimit(aclrtStream stream, int kind, uint32_t cores) {
  return entry(__func__, [&] { global<CoreLimits>().set(find_stream(stream), kind, cores); });
}

SIM_EXPORT aclError aclrtGetStreamResLimit(aclrtStream stream, int kind, uint32_t* cores) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(cores);
    *cores = global<CoreLimits>().get(find_stream(stream), kind);
  });
}

SIM_EXPORT aclError aclrtResetStreamResLimit(aclrtStream stream) {
  return entry(__func__, [&] { global<CoreLimits>().reset(find_stream(stream)); });
}

SIM_EXPORT aclError aclrtUseStreamResInCurrentThread(aclrtStream stream) {
  return entry(__func__, [&] { stream_whose_limits_apply = find_stream(stream); });
}

SIM_EXPORT aclError aclrtUnuseStreamResInCurrentThread(aclrtStream stream) {
  return entry(__func__, [&] {
    if (stream_whose_limits_apply.lock() == find_stream(stream)) stream_whose_limits_apply.reset();
  });
}

SIM_EXPORT aclError aclrtGetResInCurrentThread(int kind, uint32_t* cores) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(cores);
    const auto stream = stream_whose_limits_apply.lock();
    *cores = stream ? global<CoreLimits>().get(stream, kind) : global<CoreLimits>().get(current_device(), kind);
  });
}
