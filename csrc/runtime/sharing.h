// Storages that two processes have at once.
#pragma once

#include <c10/core/Storage.h>

#include "runtime/loans.h"

#pragma GCC visibility push(default)
namespace npu {

// As with CUDA, the runtime shares a whole segment of the cache, and a storage is a part of that.
struct StorageHandle {
  std::string key;  // the runtime's, for the segment
  size_t offset = 0;
  Loan loan;
};

// The allocator's side. The second lets it reuse the freed blocks that their receivers are done with.
StorageHandle lend(c10::DeviceIndex device, void* pointer);
void collect_loans();

// Waits for the current stream, so that the receiver sees what it has written. The storage must not be empty.
StorageHandle share_storage(const c10::Storage& storage);

// `device` is this process's own index for the card.
c10::Storage open_storage(const StorageHandle& handle, size_t bytes, c10::DeviceIndex device);

}  // namespace npu
#pragma GCC visibility pop
