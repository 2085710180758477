#include "sim/runtime/address_space.h"

#include <sys/mman.h>
#include <unistd.h>

#include <c10/util/ScopeExit.h>

#include <mutex>

#include "sim/base/entry.h"
#include "sim/base/findings.h"
#include "sim/runtime/cards.h"
#include "sim/runtime/device.h"
#include "sim/runtime/shared_region.h"

namespace npusim {
namespace {

constexpr size_t kPageBytes = 4096;

std::atomic<uintptr_t> g_first_address{0};
std::atomic<uintptr_t> g_end_address{0};
std::atomic<uint64_t> g_frees_of_held_memory{0};
std::atomic<bool> g_uses_huge_pages{true};

struct Mapped {
  std::atomic<size_t> bytes{0};
  size_t threshold = 0;
  std::atomic<void (*)()> action{nullptr};
} g_mapped;

// `stale` is a pointer that may have outlived its allocation.
[[noreturn]] void throw_invalid_access(const std::string& what, std::string_view fix, const void* stale = nullptr) {
  std::vector<std::string> details;
  notify(&Observer::explain_invalid_access, stale, details);
  throw fatal_bug(
      {.kind = "invalid access", .summary = what, .details = details, .fix = std::string(fix), .place = user_place()},
      ACL_ERROR_RT_PARAM_INVALID);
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

  const size_t taken = size > config().usable ? size : round_up(size, 32) + padding;  // which cannot overflow
  take_memory(device, taken);
  auto undo = c10::make_scope_exit([&] { give_memory_back(device, taken); });
  const auto allocation = std::make_shared<Allocation>(device, taken);
  const std::lock_guard lock(global<Memory>().mutex);
  *pointer = place(global<Memory>(), allocation);
  undo.release();
}

std::optional<uintptr_t> first_unmapped(uintptr_t address, size_t size) {
  const auto& mappings = global<Memory>().mappings;
  auto piece = mappings.upper_bound(address);
  uintptr_t reached = address;
  if (piece != mappings.begin()) {
    for (--piece; piece != mappings.end() && piece->first <= reached && reached < address + size; ++piece) {
      reached = std::max(reached, piece->first + piece->second.size);
    }
  }
  return reached < address + size ? std::optional(reached) : std::nullopt;
}

void expect_mapped(uintptr_t address, size_t size) {
  const auto hole = first_unmapped(address, size);
  if (!hole) return;
  throw_invalid_access(c10::str(reinterpret_cast<void*>(*hole), " is reserved, but nothing is mapped there"),
                       "keep the tensor alive for as long as its data_ptr() is used.");
}

}  // namespace

char* map_bytes(size_t size) {
  void* bytes = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  SIM_CHECK(bytes != MAP_FAILED, ACL_ERROR_RT_MEMORY_ALLOCATION, "the host cannot map ", size, " bytes");
  if (size >= kHugePageBytes && g_uses_huge_pages) madvise(bytes, size, MADV_HUGEPAGE);
  return static_cast<char*>(bytes);
}

char* move_pages(char* from, size_t size, char* to) {
  SIM_CHECK(mremap(from, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, to) != MAP_FAILED, ACL_ERROR_RT_MEMORY_ALLOCATION,
            "the host cannot remap ", size, " bytes");
  return to;
}

void* place(Memory& memory, const std::shared_ptr<Allocation>& allocation) {
  allocation->address = next_fit(memory, allocation->size);
  notify(&Observer::allocated, *allocation);
  memory.device.emplace(allocation->address, allocation);
  return reinterpret_cast<void*>(allocation->address);
}

void release(Allocations& allocations, void* pointer) {
  auto& memory = global<Memory>();
  std::unique_lock lock(memory.mutex);
  const auto node = allocations.extract(reinterpret_cast<uintptr_t>(pointer));
  lock.unlock();
  if (!node) {
    throw_invalid_access(c10::str(pointer, " is not the start of a live allocation of this kind. Was it freed twice?"),
                         "free each allocation once, with the call that goes with its kind.", pointer);
  }
  Allocation& allocation = *node.mapped();
  if (allocation.device != kHost && allocation.kind == Allocation::Kind::kPlain) {
    give_memory_back(allocation.device, allocation.size);
    if (allocation.region) allocation.region->withdraw();
  }
  allocation.freed = true;
  if (node.mapped().use_count() > 1) ++g_frees_of_held_memory;
  notify(&Observer::freed, allocation);
}

Span find(const Allocations& allocations, const void* pointer, size_t size, bool may_be_unmapped) {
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
  if (allocation->kind == Allocation::Kind::kReserved && !may_be_unmapped) expect_mapped(address, size);
  return {allocation, allocation->bytes + offset, size};
}

Allocation::Allocation(int device, size_t size, Kind kind, char* borrowed)
    : device(device),
      size(size),
      kind(kind),
      mapping(kind == Kind::kBorrowed ? nullptr : map_bytes(size)),
      bytes(mapping ? mapping : borrowed) {
  if (device == kHost) address = reinterpret_cast<uintptr_t>(bytes);
  if (!mapping) return;
  g_mapped.bytes += size;
  if (g_mapped.bytes < g_mapped.threshold) return;
  if (const auto action = g_mapped.action.exchange(nullptr)) action();
}

Allocation::~Allocation() {
  if (!mapping) return;
  munmap(mapping, size);
  g_mapped.bytes -= size;
}

void reserve_device_addresses(const Config& config) {
  // Twice the capacity leaves room for gaps, and expandable segments reserve more than all of it for each stream. A
  // host with less address space to spare gets what it can give.
  for (size_t size = std::max(2 * config.capacity * config.devices, size_t{1} << 43); size >= size_t{1} << 28;
       size /= 2) {
    void* range = mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (range == MAP_FAILED) continue;
    g_first_address = global<Memory>().next = reinterpret_cast<uintptr_t>(range);
    g_end_address = g_first_address + size;
    return;
  }
  throw Error(ACL_ERROR_BAD_ALLOC, "the host has no address space to spare for device addresses; see ulimit -v");
}

void use_small_pages() {
  g_uses_huge_pages = false;
}

size_t mapped_bytes() {
  return g_mapped.bytes.load(std::memory_order_relaxed);
}

void when_mapped(size_t bytes, void (*action)()) {
  g_mapped.threshold = bytes;
  g_mapped.action = action;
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

Span find_reachable(const void* pointer, size_t size, int device) {
  const auto address = reinterpret_cast<uintptr_t>(pointer);
  auto& memory = global<Memory>();
  const std::lock_guard lock(memory.mutex);
  const Allocations& allocations = is_device_address(pointer) ? memory.device : memory.pinned;
  const auto above = allocations.upper_bound(address);
  if (above == allocations.begin()) return {};
  const auto& allocation = std::prev(above)->second;
  const size_t offset = address - allocation->address;
  if (offset >= allocation->size || size > allocation->size - offset) return {};
  if (allocation->kind == Allocation::Kind::kReserved && first_unmapped(address, size)) return {};
  if (allocation->device != kHost && !can_access(device, allocation->device)) return {};
  return {allocation, allocation->bytes + offset, size};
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
    *total = config().capacity;
    *free = free_memory(device);
  });
}

// Gives host memory an address that operators can use. It takes none of the device's capacity.
SIM_EXPORT aclError aclrtHostRegister(void* host, uint64_t size, int /*kind*/, void** pointer) {
  return entry(__func__, [&] {
    SIM_CHECK(host && pointer && size > 0, ACL_ERROR_INVALID_PARAM, "an argument is null or 0");
    Span bytes = host_span(host, size);
    const auto view =
        std::shared_ptr<Allocation>(new Allocation(current_device(), size, Allocation::Kind::kBorrowed, bytes.bytes),
                                    [pinned = bytes.allocation](Allocation* last) { delete last; });
    auto& memory = global<Memory>();
    const std::lock_guard lock(memory.mutex);
    SIM_CHECK(!memory.registered.contains(host), ACL_ERROR_RT_PARAM_INVALID, host, " is registered already");
    *pointer = place(memory, view);
    memory.registered[host] = view->address;
  });
}

SIM_EXPORT aclError aclrtHostUnregister(void* host) {
  return entry(__func__, [&] {
    auto& memory = global<Memory>();
    std::unique_lock lock(memory.mutex);
    const auto node = memory.registered.extract(host);
    lock.unlock();
    SIM_CHECK(node, ACL_ERROR_RT_PARAM_INVALID, host, " is not registered");
    release(memory.device, reinterpret_cast<void*>(node.mapped()));
  });
}
