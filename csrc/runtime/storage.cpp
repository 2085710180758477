#include "runtime/storage.h"

#include "runtime/allocator.h"
#include "runtime/error.h"
#include "runtime/stream.h"

namespace npu {

void resize_storage(const c10::Storage& storage, size_t bytes) {
  TORCH_CHECK(storage.resizable(), "Trying to resize storage that is not resizable");
  const c10::Stream stream = current_stream(storage.device().index());
  c10::DataPtr block = allocate(bytes, stream);
  if (const size_t kept = std::min(bytes, storage.nbytes()); kept && storage.data()) {
    NPU_CALL(aclrtMemcpyAsync, block.get(), bytes, storage.data(), kept, ACL_MEMCPY_DEVICE_TO_DEVICE,
             native_handle(stream));
    allocator().recordStream(storage.data_ptr(), stream);
  }
  storage.set_data_ptr_noswap(std::move(block));
  storage.set_nbytes(bytes);
}

}  // namespace npu
