#include "runtime/sharing.h"

#include <map>
#include <mutex>

#include "ascend/ipc.h"
#include "runtime/allocator.h"
#include "runtime/device.h"
#include "runtime/error.h"
#include "runtime/stream.h"

namespace npu {
namespace {

// A runtime opens a key once in a process, so the storages of a segment share what it gives.
class OpenSegments {
 public:
  static OpenSegments& instance() {
    static auto& segments = *new OpenSegments();
    return segments;
  }

  char* open(const std::string& key, c10::DeviceIndex device) {
    const std::lock_guard lock(mutex_);
    if (!segments_.contains(key)) {
      bind(device);
      void* address = nullptr;
      NPU_CALL(aclrtIpcMemImportByKey, &address, key.c_str(), ACL_RT_IPC_MEM_IMPORT_FLAG_ENABLE_PEER_ACCESS);
      segments_[key] = {static_cast<char*>(address), device, 0};
    }
    Opened& segment = segments_.at(key);
    if (segment.device != device) enable_peer_access(device, segment.device);
    ++segment.storages;
    return segment.address;
  }

  void close(const std::string& key) {
    const std::lock_guard lock(mutex_);
    if (--segments_.at(key).storages > 0) return;
    bind(segments_.extract(key).mapped().device);
    NPU_CALL(aclrtIpcMemClose, key.c_str());
  }

 private:
  struct Opened {
    char* address;
    c10::DeviceIndex device;
    int storages;
  };

  std::mutex mutex_;
  std::map<std::string, Opened> segments_;
};

struct Received {
  std::string key;
  c10::DeviceIndex device;
  std::shared_ptr<void> loan;
};

// If the device cannot be waited for, as during a capture, the memory stays on loan.
void give_back(void* context) {
  if (!is_running()) return;
  auto* received = static_cast<Received*>(context);
  try {
    synchronize_device(received->device);
    OpenSegments::instance().close(received->key);
    delete received;
  } catch (const std::exception& error) {
    TORCH_WARN("an npu tensor from another process could not be given back: ", error.what());
  }
}

}  // namespace

StorageHandle share_storage(const c10::Storage& storage) {
  const c10::DeviceIndex device = resolve(storage.device().index());
  TORCH_CHECK(storage.data_ptr().get_deleter() != give_back,
              "an npu tensor that was received from another process cannot be sent on. Send a clone() of it");
  void* const address = storage.mutable_data();
  synchronize(current_stream(device));
  return lend(device, address);
}

c10::Storage open_storage(const StorageHandle& handle, size_t bytes, c10::DeviceIndex device) {
  TORCH_CHECK_VALUE(handle.key.size() == ACL_IPC_KEY_SIZE, "this is not the handle of npu memory");
  device = resolve(device);
  auto received = std::make_unique<Received>(Received{handle.key, device, borrow(handle.loan)});
  char* const segment = OpenSegments::instance().open(handle.key, device);
  c10::DataPtr pointer(segment + handle.offset, received.release(), give_back, {kNPU, device});
  return {c10::Storage::use_byte_size_t(), bytes, std::move(pointer), &allocator(), /*resizable=*/false};
}

}  // namespace npu
