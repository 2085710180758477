#include "sim/runtime/page_move.h"

#include <c10/util/ScopeExit.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <mutex>

#include "ascend/unnamed_file.h"
#include "sim/base/error.h"
#include "sim/base/global.h"

namespace npusim {
namespace {

struct PagesInPlace : std::shared_mutex {};

std::atomic<void (*)()> g_install_fault_handler{nullptr};

// It is odd during a move.
std::atomic<uint64_t> g_move_count{0};
thread_local uint64_t t_move_count_seen = 0;

// Tells which pages have ever been touched, so that a large and empty allocation is not read.
class PageMap {
 public:
  bool is_untouched(const char* address) {
    const size_t page = reinterpret_cast<uintptr_t>(address) / page_bytes;
    if (page - first_ >= count_) {
      const ssize_t bytes = pread(file_.get(), entries_.data(), sizeof(entries_), page * sizeof(uint64_t));
      first_ = page;
      count_ = std::max<ssize_t>(bytes, 0) / sizeof(uint64_t);
    }
    constexpr uint64_t kPresentOrSwapped = uint64_t{3} << 62;
    return count_ > 0 && !(entries_[page - first_] & kPresentOrSwapped);
  }

  const size_t page_bytes = sysconf(_SC_PAGESIZE);

 private:
  const ascend::File file_{open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC)};
  std::array<uint64_t, 512> entries_{};
  size_t first_ = 0, count_ = 0;
};

void copy_written_pages(const char* from, size_t size, char* to) {
  PageMap map;
  const bool is_map_true = !map.is_untouched(reinterpret_cast<const char*>(&map));  // a sandbox's may be all zeros
  for (size_t offset = 0; offset < size; offset += map.page_bytes) {
    const char* page = from + offset;
    if (is_map_true && map.is_untouched(page)) continue;
    const bool is_zeros = !page[0] && std::memcmp(page, page + 1, map.page_bytes - 1) == 0;
    if (!is_zeros) std::memcpy(to + offset, page, map.page_bytes);
  }
}

}  // namespace

void replace_pages(char* bytes, size_t size, char* shared) {
  const std::lock_guard lock(global<PagesInPlace>());
  if (const auto install = g_install_fault_handler.load()) install();
  t_move_count_seen = ++g_move_count;
  const auto finish = c10::make_scope_exit([] { t_move_count_seen = ++g_move_count; });
  if (mprotect(bytes, size, PROT_READ) == 0) {
    copy_written_pages(bytes, size, shared);
    if (mremap(shared, size, size, MREMAP_MAYMOVE | MREMAP_FIXED, bytes) != MAP_FAILED) return;
  }
  const Error error(ACL_ERROR_RT_DRV_INTERNAL_ERROR,
                    c10::str("the host cannot share ", size, " bytes: ", std::strerror(errno)));
  mprotect(bytes, size, PROT_READ | PROT_WRITE);
  munmap(shared, size);
  throw error;
}

std::shared_lock<std::shared_mutex> keep_pages_in_place() {
  return std::shared_lock<std::shared_mutex>(global<PagesInPlace>());
}

void set_fault_handler(void (*install)()) {
  g_install_fault_handler = install;
}

// A move may be over before the handler runs. So any fault that follows one is tried again, once.
bool waited_for_pages() {
  uint64_t count = g_move_count;
  if (count == t_move_count_seen) return false;
  for (; count % 2 == 1; count = g_move_count) usleep(100);
  t_move_count_seen = count;
  return true;
}

}  // namespace npusim
