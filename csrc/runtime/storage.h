#pragma once

#include <c10/core/Storage.h>

namespace npu {

// Moves the storage to a block of `bytes`, keeping as much of its contents as fits.
void resize_storage(const c10::Storage& storage, size_t bytes);

}  // namespace npu
