// Note [Expandable segments]
// A client may reserve addresses, and map physical memory into them piece by piece. Only that counts against the
// capacity. Its pages move into the reservation while it is mapped, so a tensor may span pieces.
#include <c10/util/ScopeExit.h>

#include "ascend/ipc.h"
#include "sim/base/findings.h"
#include "sim/base/handles.h"
#include "sim/runtime/address_space.h"
#include "sim/runtime/cards.h"
#include "sim/runtime/device.h"
#include "sim/runtime/page_move.h"
#include "sim/runtime/shared_region.h"

namespace npusim {
namespace {

// It changes under MovingPhysicals.
struct Physical {
  int device = 0;
  size_t size = 0;
  char* bytes = nullptr;    // null while it is mapped
  void* address = nullptr;  // where it then is
  std::shared_ptr<SharedRegion> region = {};
  bool is_imported = false;
};

using Physicals = HandleTable<Physical, HandleKind::kPhysicalMemory>;

// Held through each call that moves physical memory. An export takes too long for the lock of Memory.
struct MovingPhysicals : std::mutex {};

Physical& find_physical(void* handle) {
  Physical* physical = global<Physicals>().peek(handle);
  SIM_CHECK(physical, ACL_ERROR_RT_INVALID_HANDLE, handle, " is not live physical memory");
  return *physical;
}

Span reserved_range(void* pointer, size_t size) {
  const Span range = find(global<Memory>().device, pointer, size, /*may_be_unmapped=*/true);
  SIM_CHECK(range.allocation && range.allocation->kind == Allocation::Kind::kReserved &&
                range.offset() % sysconf(_SC_PAGESIZE) == 0,
            ACL_ERROR_RT_PARAM_INVALID, pointer, " is not the start of a page of reserved addresses");
  return range;
}

void share(Physical& physical, bool is_for_all) {
  const auto region = SharedRegion::create(SharedRegion::Content::kPhysicalMemory, physical.size, is_for_all);
  const Span range = physical.bytes ? Span{} : reserved_range(physical.address, physical.size);
  if (range.allocation) range.allocation->is_shared = true;
  replace_pages(range.allocation ? range.bytes : physical.bytes, physical.size, region->take_bytes());
  physical.region = region;
  if (!range.allocation) return;
  std::unique_lock lock(global<Memory>().mutex);
  global<Memory>().mappings.at(reinterpret_cast<uintptr_t>(physical.address)).region = region;
  lock.unlock();
  notify(&Observer::shared, *range.allocation, SharedPart{range.offset(), region, /*is_imported=*/false});
}

}  // namespace
}  // namespace npusim

using namespace npusim;

SIM_EXPORT aclError aclrtReserveMemAddress(void** pointer, size_t size, size_t /*alignment*/, void* /*hint*/,
                                           uint64_t /*flags*/) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(pointer);
    SIM_CHECK(size > 0 && size < size_t{1} << 46, ACL_ERROR_INVALID_PARAM, size, " addresses cannot be reserved");
    const auto range =
        std::make_shared<Allocation>(current_device(), round_up(size, kHugePageBytes), Allocation::Kind::kReserved);
    const std::lock_guard lock(global<Memory>().mutex);
    *pointer = place(global<Memory>(), range);
  });
}

SIM_EXPORT aclError aclrtReleaseMemAddress(void* pointer) {
  return entry(__func__, [&] {
    const Span range = reserved_range(pointer, 1);
    auto& memory = global<Memory>();
    std::unique_lock lock(memory.mutex);
    const auto mapped = memory.mappings.lower_bound(range.allocation->address);
    SIM_CHECK(mapped == memory.mappings.end() || mapped->first - range.allocation->address >= range.allocation->size,
              ACL_ERROR_RT_PARAM_INVALID, "memory is still mapped at these addresses");
    lock.unlock();
    release(memory.device, pointer);
  });
}

// The properties are not read: the memory is the current device's.
SIM_EXPORT aclError aclrtMallocPhysical(void** handle, size_t size, const void* /*properties*/, uint64_t /*flags*/) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(handle);
    SIM_CHECK(size > 0, ACL_ERROR_INVALID_PARAM, "the size is 0");
    const int device = current_device();
    notify(&Observer::using_device, device);
    notify(&Observer::allocating);
    take_memory(device, size);
    auto undo = c10::make_scope_exit([&] { give_memory_back(device, size); });
    *handle = global<Physicals>().create([&](Physical& slot) { slot = {device, size, map_bytes(size)}; });
    undo.release();
  });
}

// Memory that is still mapped keeps its pages until it is unmapped.
SIM_EXPORT aclError aclrtFreePhysical(void* handle) {
  return entry(__func__, [&] {
    const std::lock_guard moving(global<MovingPhysicals>());
    const Physical physical = std::exchange(find_physical(handle), {});
    global<Physicals>().destroy(handle, [](Physical&) {});
    if (physical.bytes) munmap(physical.bytes, physical.size);
    if (physical.is_imported) return;
    give_memory_back(physical.device, physical.size);
    if (physical.region) physical.region->withdraw();
  });
}

SIM_EXPORT aclError aclrtMapMem(void* pointer, size_t size, size_t offset, void* handle, uint64_t /*flags*/) {
  return entry(__func__, [&] {
    const std::lock_guard moving(global<MovingPhysicals>());
    const Span range = reserved_range(pointer, size);
    const auto address = reinterpret_cast<uintptr_t>(pointer);
    Physical& physical = find_physical(handle);
    SIM_CHECK(physical.bytes && offset == 0 && size == physical.size, ACL_ERROR_INTERNAL_ERROR,
              note_gap("mapping a part of physical memory, or mapping it twice, is not simulated"));
    auto& memory = global<Memory>();
    std::unique_lock lock(memory.mutex);
    const auto next = memory.mappings.lower_bound(address + size);
    SIM_CHECK(next == memory.mappings.begin() || std::prev(next)->first + std::prev(next)->second.size <= address,
              ACL_ERROR_RT_PARAM_INVALID, "memory is mapped there already");
    if (physical.region) range.allocation->is_shared = true;
    move_pages(physical.bytes, size, range.bytes);
    physical.bytes = nullptr;
    physical.address = pointer;
    memory.mappings[address] = {size, handle, physical.region};
    lock.unlock();
    if (physical.region)
      notify(&Observer::shared, *range.allocation, SharedPart{range.offset(), physical.region, physical.is_imported});
  });
}

SIM_EXPORT aclError aclrtUnmapMem(void* pointer) {
  return entry(__func__, [&] {
    const std::lock_guard moving(global<MovingPhysicals>());
    const Span range = reserved_range(pointer, 1);
    std::unique_lock lock(global<Memory>().mutex);
    const auto node = global<Memory>().mappings.extract(reinterpret_cast<uintptr_t>(pointer));
    lock.unlock();
    SIM_CHECK(node, ACL_ERROR_RT_PARAM_INVALID, "no mapping starts at ", pointer);
    const auto& [size, handle, region] = node.mapped();
    if (Physical* physical = global<Physicals>().peek(handle))
      physical->bytes = move_pages(range.bytes, size, map_bytes(size));
    // Fresh pages take their place, in case work that was not waited for still runs.
    mmap(range.bytes, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED, -1, 0);
    if (region) notify(&Observer::unshared, *range.allocation, range.offset());
  });
}

SIM_EXPORT aclError aclrtMemExportToShareableHandle(void* handle, int /*type*/, uint64_t flags, uint64_t* shareable) {
  return entry(__func__, [&] {
    if (trace::enabled()) trace::field("flags", std::to_string(flags));
    SIM_CHECK_POINTER(shareable);
    const std::lock_guard moving(global<MovingPhysicals>());
    Physical& physical = find_physical(handle);
    if (!physical.region) share(physical, flags & ACL_RT_VMM_EXPORT_FLAG_DISABLE_PID_VALIDATION);
    *shareable = physical.region->number();
  });
}

SIM_EXPORT aclError aclrtMemSetPidToShareableHandle(uint64_t shareable, int32_t* processes, size_t count) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(processes);
    const std::lock_guard moving(global<MovingPhysicals>());
    std::shared_ptr<SharedRegion> region;
    global<Physicals>().for_each([&](void*, const Physical& physical) {
      if (physical.region && !physical.is_imported && physical.region->number() == shareable) region = physical.region;
    });
    SIM_CHECK(region, ACL_ERROR_RT_PARAM_INVALID, "the handle is not one that this process has exported");
    region->admit({processes, count});
  });
}

SIM_EXPORT aclError aclrtMemImportFromShareableHandle(uint64_t shareable, int32_t device, void** handle) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(handle);
    check_device(device);
    const auto region = SharedRegion::open(SharedRegion::Content::kPhysicalMemory, shareable);
    *handle = global<Physicals>().create([&](Physical& slot) {
      slot = {device, region->size(), region->take_bytes(), nullptr, region, /*is_imported=*/true};
    });
  });
}
