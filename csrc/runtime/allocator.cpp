#include "runtime/allocator.h"

#include <algorithm>

#include "runtime/block_cache.h"
#include "runtime/device.h"
#include "runtime/error.h"
#include "runtime/sharing.h"
#include "runtime/simulator_hooks.h"
#include "runtime/stream.h"

namespace npu {
namespace {

// Never destroyed: tensors may be freed by static destructors.
C10_NOINLINE BlockCache* const* make_caches() {
  auto* all = new BlockCache*[kMaxDevices];
  for (c10::DeviceIndex index = 0; index < kMaxDevices; ++index) all[index] = new BlockCache(index);
  return all;
}

BlockCache& cache_of(c10::DeviceIndex device) {
  static BlockCache* const* const caches = make_caches();
  return *caches[device];
}

// A deleter receives only the address, since copy-on-write storage demands that it double as the context. So each
// device has a deleter of its own, which spares a process-wide table and its lock.
template <c10::DeviceIndex kDevice>
void free_on(void* pointer) {
  // After a fork another thread may have held the cache's lock, and after exit nothing is left to give back to.
  if (!is_running()) return;
  if (const auto hook = simulator_hooks().block_freed) hook(pointer);
  cache_of(kDevice).free(pointer);
}

constexpr auto kDeleters = []<size_t... kI>(std::index_sequence<kI...>) {
  return std::array<c10::DeleterFnPtr, kMaxDevices>{free_on<kI>...};
}(std::make_index_sequence<kMaxDevices>());

struct Allocator final : c10::DeviceAllocator {
  [[gnu::flatten]] c10::DataPtr allocate(size_t bytes) override { return npu::allocate(bytes, current_stream()); }

  void copy_data(void* dst, const void* src, size_t bytes) const override {
    NPU_CALL(aclrtMemcpyAsync, dst, bytes, src, bytes, ACL_MEMCPY_DEVICE_TO_DEVICE, native_handle(current_stream()));
  }

  bool initialized() override { return is_running(); }

  void emptyCache(c10::MempoolId_t) override {
    if (!is_running()) return;
    for (c10::DeviceIndex device = 0; device < device_count(); ++device) cache_of(device).empty();
  }

  // Memory that came from elsewhere, such as DLPack, is its owner's concern.
  void recordStream(const c10::DataPtr& pointer, c10::Stream stream) override {
    native_handle(stream);  // refuses a stream that is not ours now, rather than when the block is freed
    if (!pointer || pointer.device().type() != kNPU) return;
    const c10::DeviceIndex device = resolve(pointer.device().index());
    if (pointer.get_deleter() == kDeleters[device]) cache_of(device).record_stream(pointer.get_context(), stream);
  }

  BlockCache::Stats getDeviceStats(c10::DeviceIndex device) override { return cache_of(resolve(device)).stats(); }
  void resetAccumulatedStats(c10::DeviceIndex device) override { cache_of(resolve(device)).reset_accumulated_stats(); }
  void resetPeakStats(c10::DeviceIndex device) override { cache_of(resolve(device)).reset_peak_stats(); }

  std::pair<size_t, size_t> getMemoryInfo(c10::DeviceIndex device) override {
    const MemoryInfo info = memory_info(device);
    return {info.free, info.total};
  }
};

REGISTER_ALLOCATOR(kNPU, &allocator())

}  // namespace

c10::DeviceAllocator& allocator() {
  static auto& instance = *new Allocator();
  return instance;
}

c10::DataPtr allocate(size_t bytes, c10::Stream stream) {
  void* pointer = bytes ? cache_of(stream.device_index()).allocate(bytes, stream) : nullptr;
  const SimulatorHooks& hooks = simulator_hooks();
  if (const auto hook = hooks.recycle_block) hook(pointer, bytes, native_handle(stream));
  if (const auto hook = hooks.block_allocated; hook && pointer)
    hook(pointer, cache_of(stream.device_index()).size_of(pointer));
  return {pointer, pointer, kDeleters[stream.device_index()], stream.device()};
}

void set_memory_fraction(double fraction, c10::DeviceIndex device) {
  TORCH_CHECK_VALUE(fraction >= 0 && fraction <= 1, "the memory fraction is ", fraction, ", not between 0 and 1");
  const auto total = static_cast<double>(memory_info(device).total);
  cache_of(resolve(device)).set_limit(fraction == 1 ? SIZE_MAX : static_cast<size_t>(fraction * total));
}

void drop_memory_budget(c10::DeviceIndex device) {
  cache_of(resolve(device)).has_budget = false;
}

void cache_as_torch_npu() {
  BlockCache::follows_torch_npu = true;
}

double memory_fraction(c10::DeviceIndex device) {
  const auto limit = static_cast<double>(cache_of(resolve(device)).limit());
  return std::min(1.0, limit / static_cast<double>(memory_info(device).total));
}

c10::MempoolId_t new_pool_id(bool by_user) {
  static std::atomic<c10::CaptureId_t> last{0};
  return by_user ? c10::MempoolId_t(0, ++last) : c10::MempoolId_t(++last, 0);
}

void retain_pool(c10::DeviceIndex device, c10::MempoolId_t pool) {
  cache_of(resolve(device)).with_pools([&](Pools& pools) { pools.retain(pool); });
}

void release_pool(c10::DeviceIndex device, c10::MempoolId_t pool) {
  if (is_running()) cache_of(resolve(device)).with_pools([&](Pools& pools) { pools.release(pool); });
}

int pool_users(c10::DeviceIndex device, c10::MempoolId_t pool) {
  return cache_of(resolve(device)).with_pools([&](Pools& pools) { return pools.users(pool); });
}

void begin_routing(c10::DeviceIndex device, Route route) {
  cache_of(resolve(device)).with_pools([&](Pools& pools) { pools.begin(std::move(route)); });
}

void end_routing(c10::DeviceIndex device, const void* owner) {
  cache_of(resolve(device)).with_pools([&](Pools& pools) { pools.end(owner); });
}

StorageHandle lend(c10::DeviceIndex device, void* pointer) {
  return cache_of(resolve(device)).lend(pointer);
}

void collect_loans() {
  start();
  for (c10::DeviceIndex device = 0; device < device_count(); ++device) cache_of(device).collect_loans();
}

std::vector<Segment> memory_segments() {
  std::vector<Segment> all;
  if (!is_running()) return all;
  for (c10::DeviceIndex device = 0; device < device_count(); ++device) {
    std::ranges::move(cache_of(device).segments(), std::back_inserter(all));
  }
  return all;
}

c10::DeviceIndex device_of_address(const void* address) {
  for (const auto& segment : memory_segments()) {
    if (reinterpret_cast<size_t>(address) - segment.address < segment.size) return segment.device;
  }
  TORCH_CHECK(false, address, " is not the address of npu memory that PyTorch allocated");
}

}  // namespace npu
