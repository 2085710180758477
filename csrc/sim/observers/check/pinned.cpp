#include "sim/observers/check/pinned.h"

#include <pthread.h>
#include <sys/mman.h>
#include <unistd.h>

#include "sim/base/host.h"
#include "sim/observers/check/mode.h"
#include "sim/observers/check/notes.h"

namespace npusim::check {
namespace {

struct Protected {
  std::map<uintptr_t, std::weak_ptr<Allocation>> allocations;
  uint64_t changes = 0;
};

// The pages that this thread has opened for one instruction. Few touch more than two.
struct Opened {
  std::array<const void*, 16> addresses{};
  size_t count = 0;
  const void* readable = nullptr;
  uint64_t changes = 0;
};

thread_local Opened t_opened;

size_t page_start(size_t offset) {
  static const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  return offset / page * page;
}

size_t page_end(size_t offset) {
  return page_start(offset + sysconf(_SC_PAGESIZE) - 1);
}

void allow(const Allocation& allocation, size_t begin, size_t end, int rights) {
  mprotect(reinterpret_cast<void*>(allocation.address + page_start(begin)), page_end(end) - page_start(begin), rights);
}

void apply_history(const Allocation& allocation, size_t begin, size_t end) {
  ++global<Protected>().changes;
  begin = page_start(begin);
  end = page_end(end);
  allow(allocation, begin, end, PROT_READ | PROT_WRITE);
  history_of(allocation).for_each(false, begin, end, [&](size_t a, size_t b) { allow(allocation, a, b, PROT_READ); });
  history_of(allocation).for_each(true, begin, end, [&](size_t a, size_t b) { allow(allocation, a, b, PROT_NONE); });
  spoiled_in(allocation).for_each(begin, end, [&](size_t a, size_t b, auto&) { allow(allocation, a, b, PROT_NONE); });
}

// A forked child, such as a DataLoader's worker, has no streams to wait for.
void open_all_in_child() {
  for (const auto& [address, weak] : global<Protected>().allocations) {
    if (const auto allocation = weak.lock()) allow(*allocation, 0, allocation->size, PROT_READ | PROT_WRITE);
  }
  mutex().unlock();
}

void report(const History::Conflict& copy, bool writes) {
  const Place place = user_place();
  raise_soon(unfinished_copy(*copy.operation,
                             {c10::str(copy.wrote ? "written" : "read", " by ", copy.operation->describe()),
                              c10::str(writes ? "written" : "touched", " by the host", place.site())},
                             place));
}

struct Views {
  char* ours;
  char* clients;
};

Views new_views(size_t size) {
  void* ours = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  void* clients = ours == MAP_FAILED ? ours : mremap(ours, 0, size, MREMAP_MAYMOVE);
  SIM_CHECK(clients != MAP_FAILED, ACL_ERROR_RT_MEMORY_ALLOCATION, "the host cannot map ", size, " bytes twice");
  return {static_cast<char*>(ours), static_cast<char*>(clients)};
}

// A process may have only some 65,000 mappings, so small allocations share theirs.
class SmallViews {
 public:
  static constexpr size_t kLargest = size_t{1} << 20;

  Views take(size_t size) {
    const std::lock_guard held(mutex_);
    std::vector<Views>& spare = spare_[size];
    if (spare.empty()) {
      constexpr size_t kBatch = 256;
      const Views batch = new_views(size * kBatch);
      for (size_t i = 0; i < kBatch; ++i) spare.push_back({batch.ours + i * size, batch.clients + i * size});
    }
    const Views views = spare.back();
    spare.pop_back();
    return views;
  }

  // A forked child shares the pages, and must leave them as they are.
  void give_back(Views views, size_t size) {
    if (getpid() != owner_) return;
    mprotect(views.clients, size, PROT_READ | PROT_WRITE);
    madvise(views.ours, size, MADV_REMOVE);
    const std::lock_guard held(mutex_);
    spare_[size].push_back(views);
  }

 private:
  const pid_t owner_ = getpid();
  std::mutex mutex_;
  std::map<size_t, std::vector<Views>> spare_;
};

}  // namespace

Bug unfinished_copy(const Operation& copy, std::vector<std::string> details, Place place) {
  return {.kind = "unfinished copy",
          .summary = "the host touches pinned memory that a copy has not finished with",
          .details = std::move(details),
          .fix =
              "after a non_blocking copy, synchronize its stream, or an event recorded after it, before touching the "
              "buffer.",
          .place = std::move(place),
          .subject = copy.subject};
}

std::shared_ptr<void> map_twice(Allocation& allocation) {
  const bool is_small = allocation.size <= SmallViews::kLargest;
  const size_t size = page_end(is_small ? std::bit_ceil(allocation.size) : allocation.size);
  const Views views = is_small ? global<SmallViews>().take(size) : new_views(size);
  allocation.bytes = views.ours;
  allocation.address = reinterpret_cast<uintptr_t>(views.clients);
  return {views.clients, [=](void*) {
            if (is_small) return global<SmallViews>().give_back(views, size);
            munmap(views.ours, size);
            munmap(views.clients, size);
          }};
}

void protect_pinned(const std::shared_ptr<Allocation>& allocation, size_t begin, size_t end) {
  [[maybe_unused]] static const int registered =
      pthread_atfork([] { mutex().lock(); }, [] { mutex().unlock(); }, open_all_in_child);
  global<Protected>().allocations[allocation->address] = allocation;
  apply_history(*allocation, begin, end);
}

void release_pinned(const Clock& finished) {
  std::erase_if(global<Protected>().allocations, [&](const auto& item) {
    const auto allocation = item.second.lock();
    if (!allocation) return true;
    history_of(*allocation).forget(finished);
    apply_history(*allocation, 0, allocation->size);
    return history_of(*allocation).empty() && spoiled_in(*allocation).empty();
  });
}

void spoil(const Operation& download, Bug race) {
  const auto& [weak, begin, end] = *download.download;
  if (const auto allocation = weak.lock()) {
    // A later copy may have replaced it there.
    const auto is_another = [&](const History::Conflict& each) { return each.operation.get() != &download; };
    if (history_of(*allocation).find_conflict({begin, end}, /*writes=*/false, Clock(), is_another)) {
      spoiled_in(*allocation).assign(begin, end, std::make_shared<const Bug>(race));
      protect_pinned(allocation, begin, end);
    }
  }
  race.severity = Severity::kWarning;
  race.details.push_back("this spoils only that download, which is an error if anything reads it");
  report_bug(race);
}

std::shared_ptr<const Bug> take_spoiled(const Allocation& allocation, size_t begin, size_t end) {
  std::shared_ptr<const Bug> race;
  spoiled_in(allocation).for_each(begin, end, [&](size_t, size_t, const auto& each) { race = each; });
  if (!race) return nullptr;
  spoiled_in(allocation).erase(begin, end);
  spoiled_in(allocation).erase_if(0, allocation.size, [&](const auto& each) { return each == race; });
  apply_history(allocation, 0, allocation.size);
  return race;
}

Bug use_of_spoiled(Bug race, const std::string& reader) {
  race.details.push_back("the download is then read by " + reader);
  return race;
}

// The page is first opened for reading. If the instruction faults on it again, it is a write.
bool open_pinned_page(const void* address, bool is_surely_read) {
  const auto allocation = find_pinned(address);
  if (!allocation) return false;
  const auto held = lock();
  const size_t offset = reinterpret_cast<uintptr_t>(address) - allocation->address;
  const bool writes = t_opened.readable == address && t_opened.changes == global<Protected>().changes;

  if (const auto race = take_spoiled(*allocation, offset, offset + 1); race && is_surely_read) {
    raise_soon(use_of_spoiled(*race, "the host" + user_site()));
  }

  // A thread that runs no Python is one of a pool, and works for a thread that may have queried.
  Clock clock = thread_clock();
  if (!has_python_frames()) clock.join(queried_clock());
  if (const auto conflict = history_of(*allocation).find_conflict({offset, offset + 1}, writes, clock)) {
    report(*conflict, writes);
    history_of(*allocation) = {};
    apply_history(*allocation, 0, allocation->size);
  } else if (history_of(*allocation).find_conflict({offset, offset + 1}, writes, host_clock())) {
    history_of(*allocation).forget(clock);
    apply_history(*allocation, 0, allocation->size);
  } else {
    allow(*allocation, offset, offset + 1, writes ? PROT_READ | PROT_WRITE : PROT_READ);
    t_opened.readable = address;
    t_opened.changes = global<Protected>().changes;
  }
  if (t_opened.count < t_opened.addresses.size()) t_opened.addresses[t_opened.count++] = address;
  return true;
}

bool close_pinned_pages() {
  const Opened opened = std::exchange(t_opened, {});
  for (const void* address : c10::ArrayRef(opened.addresses.data(), opened.count)) {
    const auto allocation = find_pinned(address);
    if (!allocation) continue;
    const auto held = lock();
    const size_t offset = reinterpret_cast<uintptr_t>(address) - allocation->address;
    apply_history(*allocation, offset, offset + 1);
  }
  return opened.count != 0;
}

}  // namespace npusim::check
