#include "ops/other_strides.h"

#include <atomic>
#include <mutex>
#include <unordered_map>

namespace npu {
namespace {

// A weak pointer lets a storage's memory go, and keeps another storage from taking its address.
struct NotedStorages {
  std::mutex mutex;
  std::unordered_map<const c10::StorageImpl*, c10::weak_intrusive_ptr<c10::StorageImpl>> by_address;
  size_t next_sweep = 0;
};

auto& g_noted_storages = *new NotedStorages();
std::atomic<bool> g_were_other_strides_noted{false};

}  // namespace

void note_other_strides(const at::TensorBase& tensor) {
  constexpr size_t kFewestBetweenSweeps = 64;
  g_were_other_strides_noted = true;
  const std::lock_guard lock(g_noted_storages.mutex);
  auto& storages = g_noted_storages.by_address;
  if (storages.size() >= g_noted_storages.next_sweep) {
    std::erase_if(storages, [](const auto& each) { return each.second.expired(); });
    g_noted_storages.next_sweep = 2 * storages.size() + kFewestBetweenSweeps;
  }
  storages.try_emplace(tensor.storage().unsafeGetStorageImpl(), tensor.storage().getWeakStorageImpl());
}

bool has_other_strides(const at::TensorBase& tensor) {
  if (!were_other_strides_noted()) return false;
  const std::lock_guard lock(g_noted_storages.mutex);
  return g_noted_storages.by_address.contains(tensor.storage().unsafeGetStorageImpl());
}

bool were_other_strides_noted() {
  return g_were_other_strides_noted;
}

}  // namespace npu
