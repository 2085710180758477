#include "sim/observers/host_memory/pages.h"

#include <c10/util/FunctionRef.h>
#include <c10/util/ScopeExit.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <limits>
#include <optional>
#include <vector>

namespace npusim::host_memory {
namespace {

// How each version of control groups names things.
struct Hierarchy {
  std::string_view controllers;  // in /proc/self/cgroup
  const char *root, *limit, *usage, *active_cache, *inactive_cache;
};

constexpr Hierarchy kHierarchies[] = {
    {"", "/sys/fs/cgroup", "memory.max", "memory.current", "active_file", "inactive_file"},
    {"memory", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file",
     "total_inactive_file"}};

std::optional<size_t> number_in(const std::filesystem::path& path) {
  size_t number = 0;
  return std::ifstream(path) >> number ? std::optional(number) : std::nullopt;
}

std::optional<size_t> field_in(const std::filesystem::path& path, std::string_view key) {
  std::ifstream file(path);
  size_t number = 0;
  for (std::string word; file >> word >> number; file.ignore(std::numeric_limits<std::streamsize>::max(), '\n')) {
    if (word == key) return number;
  }
  return std::nullopt;
}

void narrow_to_group(Room& least, const Hierarchy& names, const std::filesystem::path& group) {
  const auto limit = number_in(group / names.limit), usage = number_in(group / names.usage);
  if (!limit || !usage) return;
  const size_t cache = field_in(group / "memory.stat", names.active_cache).value_or(0) +
                       field_in(group / "memory.stat", names.inactive_cache).value_or(0);
  const size_t held = *usage - std::min(*usage, cache);
  least = {std::min(least.available, *limit - std::min(*limit, held)), std::min(least.total, *limit)};
}

// In a container the root of the hierarchy may be the process's own group, under another name.
void narrow_to_groups(Room& least, const Hierarchy& names, std::filesystem::path own) {
  for (own = own.relative_path(); !own.empty(); own = own.parent_path())
    narrow_to_group(least, names, names.root / own);
  narrow_to_group(least, names, names.root);
}

// Calls visit(offset, size, is_own) for each run of pages that this process has written and alone holds, and for each
// run of the others. Where the kernel does not say, none is its own.
void for_each_run(const char* bytes, size_t size, c10::function_ref<void(size_t, size_t, bool)> visit) {
  constexpr uint64_t kPresentAndExclusive = uint64_t{1} << 63 | uint64_t{1} << 56;
  constexpr size_t kPagesAtOnce = 8192;
  const size_t page = sysconf(_SC_PAGESIZE), first = reinterpret_cast<uintptr_t>(bytes) / page;
  const int file = open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  if (file < 0) return visit(0, size, false);
  const auto close_it = c10::make_scope_exit([file] { close(file); });
  const auto is_own = [](uint64_t entry) { return (entry & kPresentAndExclusive) == kPresentAndExclusive; };
  for (size_t done = 0; done < size / page; done += kPagesAtOnce) {
    std::vector<uint64_t> entries(std::min(kPagesAtOnce, size / page - done));
    std::ignore = pread(file, entries.data(), entries.size() * sizeof(uint64_t), (first + done) * sizeof(uint64_t));
    for (size_t begin = 0, end = 0; begin < entries.size(); begin = end) {
      while (end < entries.size() && is_own(entries[end]) == is_own(entries[begin])) ++end;
      visit((done + begin) * page, (end - begin) * page, is_own(entries[begin]));
    }
  }
}

// The offset and the size of the whole pages within a range.
std::pair<size_t, size_t> whole_pages(const char* bytes, size_t size) {
  const size_t page = sysconf(_SC_PAGESIZE);
  const size_t offset = std::min(size, (page - reinterpret_cast<uintptr_t>(bytes) % page) % page);
  return {offset, (size - offset) / page * page};
}

}  // namespace

Room room() {
  const auto total = static_cast<size_t>(sysconf(_SC_PHYS_PAGES)) * sysconf(_SC_PAGESIZE);
  const auto available_kib = field_in("/proc/meminfo", "MemAvailable:");
  Room least{available_kib ? *available_kib << 10 : total, total};
  std::ifstream groups("/proc/self/cgroup");
  std::string number, controllers, path;
  while (std::getline(groups, number, ':') && std::getline(groups, controllers, ':') && std::getline(groups, path)) {
    const auto names = std::ranges::find(kHierarchies, controllers, &Hierarchy::controllers);
    if (names != std::end(kHierarchies)) narrow_to_groups(least, *names, path);
  }
  return least;
}

size_t untouched_bytes(const char* bytes, size_t size) {
  const auto [start, length] = whole_pages(bytes, size);
  size_t untouched = 0;
  for_each_run(bytes + start, length, [&](size_t, size_t run, bool is_own) { untouched += is_own ? 0 : run; });
  return untouched;
}

void zero_without_touching(char* bytes, size_t size) {
  const auto [start, length] = whole_pages(bytes, size);
  char* const pages = bytes + start;
  std::memset(bytes, 0, start);
  std::memset(pages + length, 0, size - start - length);
  for_each_run(pages, length, [pages](size_t offset, size_t run, bool is_own) {
    if (is_own || madvise(pages + offset, run, MADV_DONTNEED) != 0) std::memset(pages + offset, 0, run);
  });
}

}  // namespace npusim::host_memory
