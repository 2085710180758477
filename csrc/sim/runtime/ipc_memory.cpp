// Allocations that other processes open by a key.
#include <cstring>
#include <mutex>

#include "ascend/ipc.h"
#include "sim/base/entry.h"
#include "sim/runtime/address_space.h"
#include "sim/runtime/device.h"
#include "sim/runtime/page_move.h"
#include "sim/runtime/shared_region.h"

namespace npusim {
namespace {

struct Keys {
  struct Import {
    void* pointer;
    int opens;
  };

  std::mutex mutex;
  std::map<std::string, std::weak_ptr<Allocation>> exported;
  std::map<std::string, Import> imported;
};

std::string read_key(const char* key) {
  SIM_CHECK_POINTER(key);
  return {key, strnlen(key, ACL_IPC_KEY_SIZE)};
}

void share(Allocation& allocation, bool is_for_all) {
  const auto region = SharedRegion::create(SharedRegion::Content::kAllocation, allocation.size, is_for_all);
  allocation.is_shared = true;
  replace_pages(allocation.bytes, allocation.size, region->take_bytes());
  allocation.region = region;
  notify(&Observer::shared, allocation, SharedPart{0, region, /*is_imported=*/false});
}

// Its memory counts against its owner's card. Work on the current device may use it, whichever card that is.
void* import_allocation(const std::string& key) {
  const int device = current_device();
  const auto region = SharedRegion::open(SharedRegion::Content::kAllocation, key);
  const auto allocation = std::make_shared<Allocation>(device, region->size(), Allocation::Kind::kImported);
  allocation->is_shared = true;
  allocation->region = region;
  move_pages(region->take_bytes(), allocation->size, allocation->bytes);
  std::unique_lock lock(global<Memory>().mutex);
  void* pointer = place(global<Memory>(), allocation);
  lock.unlock();
  notify(&Observer::shared, *allocation, SharedPart{0, region, /*is_imported=*/true});
  return pointer;
}

}  // namespace
}  // namespace npusim

using namespace npusim;

aclError aclrtIpcMemGetExportKey(void* pointer, size_t size, char* key, size_t key_size, uint64_t flags) {
  return entry(__func__, [&] {
    if (trace::enabled()) trace::field("flags", std::to_string(flags));
    SIM_CHECK_POINTER(key);
    SIM_CHECK(key_size >= ACL_IPC_KEY_SIZE, ACL_ERROR_INVALID_PARAM, "a key needs ", +ACL_IPC_KEY_SIZE, " bytes");
    const Span span = device_span(pointer, size);
    SIM_CHECK(span.allocation && span.allocation->kind == Allocation::Kind::kPlain && span.offset() == 0,
              ACL_ERROR_RT_PARAM_INVALID, pointer,
              " is not the start of memory that this process has from aclrtMalloc");
    auto& keys = global<Keys>();
    const std::lock_guard lock(keys.mutex);
    if (!span.allocation->region) share(*span.allocation, flags & ACL_RT_IPC_MEM_EXPORT_FLAG_DISABLE_PID_VALIDATION);
    const std::string text = span.allocation->region->key();
    keys.exported[text] = span.allocation;
    std::memset(key, 0, ACL_IPC_KEY_SIZE);
    text.copy(key, ACL_IPC_KEY_SIZE - 1);
  });
}

aclError aclrtIpcMemSetImportPid(const char* key, int32_t* processes, size_t count) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(processes);
    auto& keys = global<Keys>();
    const std::lock_guard lock(keys.mutex);
    const auto found = keys.exported.find(read_key(key));
    const auto allocation = found == keys.exported.end() ? nullptr : found->second.lock();
    SIM_CHECK(allocation, ACL_ERROR_RT_PARAM_INVALID, "the key is not one that this process has exported");
    allocation->region->admit({processes, count});
  });
}

aclError aclrtIpcMemImportByKey(void** pointer, const char* key, uint64_t flags) {
  return entry(__func__, [&] {
    if (trace::enabled()) trace::field("flags", std::to_string(flags));
    SIM_CHECK_POINTER(pointer);
    const std::string text = read_key(key);
    auto& keys = global<Keys>();
    const std::lock_guard lock(keys.mutex);
    if (!keys.imported.contains(text)) keys.imported.emplace(text, Keys::Import{import_allocation(text), 0});
    Keys::Import& import = keys.imported.at(text);
    ++import.opens;
    *pointer = import.pointer;
  });
}

// Both sides call it. The exporter's memory stays where it is, until it is freed.
aclError aclrtIpcMemClose(const char* key) {
  return entry(__func__, [&] {
    const std::string text = read_key(key);
    auto& keys = global<Keys>();
    const std::lock_guard lock(keys.mutex);
    const auto import = keys.imported.find(text);
    if (import == keys.imported.end()) {
      SIM_CHECK(keys.exported.erase(text), ACL_ERROR_RT_PARAM_INVALID, "the key is not open in this process");
    } else if (--import->second.opens == 0) {
      release(global<Memory>().device, keys.imported.extract(import).mapped().pointer);
    }
  });
}
