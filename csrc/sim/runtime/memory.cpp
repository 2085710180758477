#include "sim/runtime/memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <array>
#include <map>
#include <mutex>

#include "sim/runtime/device.h"
#include "sim/runtime/entry.h"
#include "sim/runtime/spin_lock.h"

namespace npusim {
namespace {

constexpr size_t kPageBytes = 4096;
constexpr size_t kHugePageBytes = size_t{2} << 20;

using Allocations = std::map<uintptr_t, std::shared_ptr<Allocation>>;

struct Memory {
  SpinLock mutex;
  Allocations device;
  Allocations pinned;
  std::array<size_t, kMaxDevices> used{};
  uintptr_t next = 0;
};

std::atomic<uintptr_t> g_first_address{0};
std::atomic<uintptr_t> g_end_address{0};
std::atomic<uint64_t> g_frees_of_held_memory{0};

constexpr size_t round_up(size_t size, size_t unit) {
  return (size + unit - 1) / unit * unit;
}

// `stale` is a pointer that may have outlived its allocation.
[[noreturn]] void throw_invalid_access(const std::string& what, std::string_view fix, const void* stale = nullptr) {
  std::vector<std::string> details;
  notify(&Observer::explain_invalid_access, stale, details);
  throw Error(ACL_ERROR_RT_PARAM_INVALID, format_report("invalid access: " + what, details, fix));
}

char* map_bytes(size_t size) {
  void* bytes = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  SIM_CHECK(bytes != MAP_FAILED, ACL_ERROR_RT_MEMORY_ALLOCATION, "the host cannot map ", size, " bytes");
  if (size >= kHugePageBytes) madvise(bytes, size, MADV_HUGEPAGE);
  return static_cast<char*>(bytes);
}

// An unused page follows each allocation, so an overrun never lands in the next one.
size_t footprint(size_t size) {
  return round_up(size, kPageBytes) + kPageBytes;
}

uintptr_t next_fit(Memory& memory, size_t size) {
  for (uintptr_t address : {memory.next, g_first_address.load()}) {
    auto above = memory.device.lower_bound(address);
    for (; above != memory.device.end() && above->first - address < footprint(size); ++above) {
      address = above->first + footprint(above->second->size);
    }
    if (g_end_address - address >= footprint(size)) {
      memory.next = address + footprint(size);
      return address;
    }
  }
  throw Error(ACL_ERROR_RT_MEMORY_ALLOCATION, "no range of device addresses is large enough");
}

void allocate_device(void** pointer, size_t size, size_t padding, aclrtMemMallocPolicy policy) {
  const int device = current_device();
  SIM_CHECK_POINTER(pointer);
  SIM_CHECK(size > 0, ACL_ERROR_INVALID_PARAM, "the size is 0");
  SIM_CHECK(policy >= 0 && policy <= 5, ACL_ERROR_INVALID_PARAM, "there is no policy ", static_cast<int>(policy));
  if (trace::enabled()) trace::field("bytes", std::to_string(size));
  notify(&Observer::using_device, device);
  notify(&Observer::allocating);

  auto& memory = global<Memory>();
  std::lock_guard lock(memory.mutex);
  const size_t free = config().capacity - memory.used[device];
  SIM_CHECK(size <= free && round_up(size, 32) + padding <= free, ACL_ERROR_RT_MEMORY_ALLOCATION, size,
            " bytes were requested, but device ", device, " has ", free, " free");
  auto allocation = std::make_shared<Allocation>(device, round_up(size, 32) + padding);
  allocation->address = next_fit(memory, allocation->size);
  notify(&Observer::allocated, *allocation);
  memory.used[device] += allocation->size;
  *pointer = reinterpret_cast<void*>(allocation->address);
  memory.device.emplace(allocation->address, allocation);
}

void release(Allocations& allocations, void* pointer) {
  auto& memory = global<Memory>();
  std::unique_lock lock(memory.mutex);
  const auto node = allocations.extract(reinterpret_cast<uintptr_t>(pointer));
  if (node && node.mapped()->device != kHost) memory.used[node.mapped()->device] -= node.mapped()->size;
  lock.unlock();
  if (!node) {
    throw_invalid_access(c10::str(pointer, " is not the start of a live allocation of this kind. Was it freed twice?"),
                         "free each allocation once, with the call that goes with its kind.", pointer);
  }
  node.mapped()->freed = true;
  if (node.mapped().use_count() > 1) ++g_frees_of_held_memory;
  notify(&Observer::freed, *node.mapped());
}

Span find(const Allocations& allocations, const void* pointer, size_t size) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  std::lock_guard lock(global<Memory>().mutex);
  auto found = allocations.upper_bound(address);
  if (found == allocations.begin()) return {};
  const auto& allocation = (--found)->second;
  const size_t offset = address - allocation->address;
  if (offset >= allocation->size) return {};
  if (size > allocation->size - offset) [[unlikely]] {
    throw_invalid_access(c10::str(size, " bytes at offset ", offset, " run past the end of an allocation of ",
                                  allocation->size, " bytes"),
                         "check the sizes, strides and offset against what was allocated.");
  }
  return {allocation, allocation->bytes + offset, size};
}

}  // namespace

Allocation::Allocation(int device, size_t size, Kind kind, char* borrowed)
    : device(device), size(size), kind(kind), bytes(kind == Kind::kBorrowed ? borrowed : map_bytes(size)) {
  if (device == kHost) address = reinterpret_cast<uintptr_t>(bytes);
}

Allocation::~Allocation() {
  if (kind != Kind::kBorrowed) munmap(bytes, size);
}

void reserve_device_addresses(const Config& config) {
  // Twice the capacity leaves room for gaps. A host with less address space to spare gets what it can give.
  for (size_t size = std::max(2 * config.capacity * config.devices, size_t{1} << 34); size >= size_t{1} << 28;
       size /= 2) {
    void* range = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (range == MAP_FAILED) continue;
    g_first_address = global<Memory>().next = reinterpret_cast<uintptr_t>(range);
    g_end_address = g_first_address + size;
    return;
  }
  throw Error(ACL_ERROR_BAD_ALLOC, "the host has no address space to spare for device addresses; see ulimit -v");
}

uint64_t frees_of_held_memory() {
  return g_frees_of_held_memory.load(std::memory_order_relaxed);
}

bool is_device_address(const void* pointer) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  return address >= g_first_address && address < g_end_address;
}

Span device_span(const void* pointer, size_t size) {
  if (size == 0) return {};
  if (!is_device_address(pointer)) [[unlikely]] {
    throw_invalid_access(c10::str(pointer, " is not a device address"), "copy host data to the device first.");
  }
  Span span = find(global<Memory>().device, pointer, size);
  if (!span.allocation) [[unlikely]] {
    throw_invalid_access(c10::str(pointer, " is in no live allocation. Was it freed, or is it past the end of one?"),
                         "keep the tensor alive for as long as its data_ptr() is used.", pointer);
  }
  return span;
}

Span host_span(const void* pointer, size_t size) {
  if (size == 0) return {};
  if (!pointer || is_device_address(pointer)) [[unlikely]] {
    throw_invalid_access(c10::str(pointer, " is not a host address"), "give the copy the kind that its pointers have.");
  }
  Span span = find(global<Memory>().pinned, pointer, size);
  return span.allocation ? span : Span{nullptr, static_cast<char*>(const_cast<void*>(pointer)), size};
}

std::shared_ptr<Allocation> find_pinned(const void* pointer) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  auto& memory = global<Memory>();
  std::lock_guard lock(memory.mutex);
  const auto above = memory.pinned.upper_bound(address);
  if (above == memory.pinned.begin()) return nullptr;
  const auto& allocation = std::prev(above)->second;
  return address - allocation->address < round_up(allocation->size, sysconf(_SC_PAGESIZE)) ? allocation : nullptr;
}

void check_reachable(const Span& span, int device) {
  const int owner = span.allocation ? span.allocation->device : kHost;
  if (owner == kHost || owner == device || can_access(device, owner)) [[likely]]
    return;
  throw_invalid_access(c10::str("device ", device, " touches memory of device ", owner, " without peer access"),
                       "move the tensor to this device first, or call aclrtDeviceEnablePeerAccess.");
}

}  // namespace npusim

using namespace npusim;

aclError aclrtMalloc(void** pointer, size_t size, aclrtMemMallocPolicy policy) {
  return entry(__func__, [&] { allocate_device(pointer, size, 32, policy); });
}

aclError aclrtMallocAlign32(void** pointer, size_t size, aclrtMemMallocPolicy policy) {
  return entry(__func__, [&] { allocate_device(pointer, size, 0, policy); });
}

aclError aclrtFree(void* pointer) {
  return entry(__func__, [&] { release(global<Memory>().device, pointer); });
}

aclError aclrtMallocHost(void** pointer, size_t size) {
  return entry(__func__, [&] {
    current_device();
    SIM_CHECK_POINTER(pointer);
    SIM_CHECK(size > 0, ACL_ERROR_INVALID_PARAM, "the size is 0");
    auto allocation = std::make_shared<Allocation>(kHost, size);
    notify(&Observer::allocated, *allocation);
    *pointer = reinterpret_cast<void*>(allocation->address);
    auto& memory = global<Memory>();
    std::lock_guard lock(memory.mutex);
    memory.pinned.emplace(allocation->address, allocation);
  });
}

aclError aclrtFreeHost(void* pointer) {
  return entry(__func__, [&] { release(global<Memory>().pinned, pointer); });
}

aclError aclrtGetMemInfo(aclrtMemAttr, size_t* free, size_t* total) {
  return entry(__func__, [&] {
    const int device = current_device();
    SIM_CHECK_POINTER(free);
    SIM_CHECK_POINTER(total);
    auto& memory = global<Memory>();
    std::lock_guard lock(memory.mutex);
    *total = config().capacity;
    *free = *total - memory.used[device];
  });
}
