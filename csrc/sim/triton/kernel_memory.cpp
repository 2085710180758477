#include "sim/triton/kernel_memory.h"

#include <c10/util/Exception.h>

#include <algorithm>
#include <cstring>

#include "sim/runtime/work.h"

namespace npusim::triton {
namespace {

constexpr int64_t kAddressMask = (int64_t{1} << NPUSIM_TAG_SHIFT) - 1;
constexpr size_t kMostLoggedBytes = 64 << 20;

uint64_t tag_of(int64_t pointer) {
  return static_cast<uint64_t>(pointer) >> NPUSIM_TAG_SHIFT;
}

// From a run's lowest byte to its highest.
struct Extent {
  Extent(const Run& run, int64_t itemsize)
      : before(std::max<int64_t>(0, -run.step * (run.count - 1))),
        low((run.address & kAddressMask) - before),
        size(std::abs(run.step) * (run.count - 1) + itemsize) {}

  int64_t before;  // the bytes from there to the first element
  int64_t low, size;
};

void fill_masked(const npusimAccess& access, std::span<const npusimDimension> dimensions, const Lanes& lanes,
                 const std::vector<Run>& runs) {
  int64_t count = 1, next = 0;
  for (const npusimDimension& dimension : dimensions) count *= dimension.size;
  const bool has_other = access.action == NPUSIM_LOAD && lanes.values;
  const auto fill_up_to = [&](int64_t lane) {
    if (lane == next) return;
    char* const results = lanes.results + next * access.itemsize;
    if (has_other) {
      gather({0, 0, lane - next, 0, 0, const_cast<char*>(lanes.values)}, access.itemsize, results);
    } else {
      std::memset(results, 0, (lane - next) * access.itemsize);
    }
  };
  for (const Run& run : runs) {
    fill_up_to(run.lane);
    next = run.lane + run.count;
  }
  fill_up_to(count);
}

}  // namespace

KernelMemory::KernelMemory(std::span<const npusimRange> arguments, int device, bool tracks_accesses)
    : device_(device), keeps_to_arguments_(tracks_accesses) {
  const auto is_written = [](const npusimRange& range) { return writes(static_cast<Access>(range.access)); };
  for (const npusimRange& range : arguments) {
    const bool is_stamped = std::ranges::any_of(arguments, [&](const npusimRange& other) {
      return is_written(other) && other.address < range.address + range.size &&
             range.address < other.address + other.size;
    });
    auto* const host = reinterpret_cast<char*>(range.host_address);
    arguments_.push_back({range.address, range.size, host, is_written(range), is_stamped});
  }
  if (tracks_accesses) used_.emplace();
}

void KernelMemory::begin(std::span<const uint16_t> order) {
  order_.assign(order.begin(), order.end());
  group_start_ = log_.size();
  has_forgotten_ = false;
}

bool KernelMemory::end(npusimEnding ending) {
  if (ending == NPUSIM_UNDO_GROUP) {
    if (!has_forgotten_) undo(group_start_);
    return !has_forgotten_;
  }
  if (ending == NPUSIM_UNDO_BATCH) undo(0);
  keep();
  return true;
}

std::optional<std::vector<npusimRange>> KernelMemory::used() {
  keep();
  if (!used_) return std::nullopt;
  return used_->ranges();
}

const KernelMemory::Argument* KernelMemory::argument_around(const Run& run, int64_t itemsize) const {
  const uint64_t index = tag_of(run.address) - 1;
  if (index >= arguments_.size()) return nullptr;
  const Argument& argument = arguments_[index];
  const Extent extent(run, itemsize);
  const bool is_inside = extent.low >= argument.address && extent.low + extent.size <= argument.address + argument.size;
  return is_inside ? &argument : nullptr;
}

// Where the host finds the run's first element, or null unless the kernel may touch all of the run.
char* KernelMemory::reach(const Run& run, int64_t itemsize, bool may_leave_argument) {
  if (const Argument* argument = argument_around(run, itemsize))
    return argument->host + ((run.address & kAddressMask) - argument->address);
  const uint64_t tag = tag_of(run.address);
  if (tag > arguments_.size() || (tag && !may_leave_argument)) return nullptr;
  const Extent extent(run, itemsize);
  Span span = find_reachable(reinterpret_cast<const void*>(extent.low), extent.size, device_);
  if (!span.allocation) return nullptr;
  char* const host = span.bytes + extent.before;
  if (std::ranges::find(held_, span.allocation, &Span::allocation) == held_.end()) held_.push_back(std::move(span));
  return host;
}

// Finds the runs on the host. Gives the lowest pointer that leads nowhere, if there is one.
std::optional<int64_t> KernelMemory::translate(int64_t itemsize) {
  bool are_all_whole = true;
  for (Run& run : runs_) {
    run.host = reach(run, itemsize, !keeps_to_arguments_);
    are_all_whole &= run.host != nullptr;
  }
  if (are_all_whole) return std::nullopt;

  // Pointers from a table may be evenly spaced by chance, and lead to several allocations.
  std::optional<int64_t> lowest;
  pieces_.clear();
  for (const Run& run : runs_) {
    if (run.host) {
      pieces_.push_back(run);
      continue;
    }
    for (int64_t i = 0; i < run.count; ++i) {
      const auto address = static_cast<int64_t>(static_cast<uint64_t>(run.address) + i * run.step);
      Run piece{address, itemsize, 1, run.lane + i, run.program};
      piece.host = reach(piece, itemsize, !keeps_to_arguments_);
      if (!piece.host) lowest = std::min(address, lowest.value_or(address));
      pieces_.push_back(piece);
    }
  }
  runs_.swap(pieces_);
  return lowest;
}

// `is_shared` is for a load that is made once for the whole group.
npusimOutcome KernelMemory::stamp(const npusimAccess& access, bool is_shared) {
  const bool is_load = access.action == NPUSIM_LOAD;
  bool is_in_order = true;
  for (const Run& run : runs_) {
    const Argument* argument = argument_around(run, access.itemsize);
    if (!stamps_everything_) {
      if (is_load && argument && !argument->is_stamped) continue;
      if (!is_load && !(argument && argument->is_written)) {
        stamps_everything_ = true;
        return NPUSIM_START_AGAIN;
      }
    }
    if (!stamps_.fit_cells_to(access.itemsize)) return NPUSIM_START_AGAIN;
    const uint16_t first = order_[run.program], last = is_shared ? order_.back() : first;
    for_each_stretch(run, access.itemsize, [&](int64_t pointer, int64_t size) {
      const int64_t address = pointer & kAddressMask;
      is_in_order &= is_load ? stamps_.read(address, size, first, last) : stamps_.write(address, size, first);
    });
    if (!is_in_order) return NPUSIM_OUT_OF_ORDER;
    if (stamps_.bytes() > kMostLoggedBytes) return NPUSIM_TOO_MANY;
  }
  return NPUSIM_DONE;
}

npusimOutcome KernelMemory::access(const npusimAccess& access, std::span<const npusimDimension> dimensions,
                                   const Lanes& lanes, npusimFault& fault) {
  const int64_t itemsize = access.itemsize;
  TORCH_INTERNAL_ASSERT(dimensions[0].size == 1 || dimensions[0].size == std::ssize(order_));
  runs_.clear();
  find_runs(access, dimensions, lanes, runs_);
  if (const std::optional<int64_t> invalid = translate(itemsize)) {
    fault = {*invalid, reach({*invalid, itemsize, 1, 0, 0}, itemsize, /*may_leave_argument=*/true) != nullptr};
    // If the kernel goes on after the report, it may touch what lies beside its tensors, as it would on a card.
    if (order_.empty()) keeps_to_arguments_ = false;
    return NPUSIM_INVALID;
  }
  if (logged_bytes() > kMostLoggedBytes) {
    if (!order_.empty()) return NPUSIM_TOO_MANY;
    keep();
    has_forgotten_ = true;
  }
  if (!order_.empty()) {
    if (const npusimOutcome outcome = stamp(access, dimensions[0].size == 1); outcome != NPUSIM_DONE) return outcome;
  }
  if (access.action != NPUSIM_STORE && lanes.mask) fill_masked(access, dimensions, lanes, runs_);
  for (const Run& run : runs_) {
    if (used_ && access.action != NPUSIM_STORE) log(run, itemsize, /*writes=*/false);
    if (access.action == NPUSIM_LOAD) {
      gather(run, itemsize, lanes.results + run.lane * itemsize);
      continue;
    }
    log(run, itemsize, /*writes=*/true);
    if (access.action == NPUSIM_STORE) {
      scatter(run, itemsize, lanes.values + run.lane * itemsize);
    } else {
      update(run, access, lanes);
    }
  }
  return NPUSIM_DONE;
}

void KernelMemory::log(const Run& run, int64_t itemsize, bool writes) {
  if (writes && run.step == itemsize) {
    overwritten_.insert(overwritten_.end(), run.host, run.host + run.count * itemsize);
  } else if (writes) {
    overwritten_.resize(overwritten_.size() + run.count * itemsize);
    gather(run, itemsize, &overwritten_[overwritten_.size() - run.count * itemsize]);
  }
  log_.push_back({run, itemsize, writes});
}

void KernelMemory::undo(size_t kept) {
  for (; log_.size() > kept; log_.pop_back()) {
    const auto& [run, itemsize, writes] = log_.back();
    if (!writes) continue;
    const size_t start = overwritten_.size() - run.count * itemsize;
    scatter(run, itemsize, &overwritten_[start]);
    overwritten_.resize(start);
  }
}

void KernelMemory::keep() {
  if (used_) {
    for (const Logged& logged : log_) {
      for_each_stretch(logged.run, logged.itemsize,
                       [&](int64_t pointer, int64_t size) { used_->add(pointer & kAddressMask, size, logged.writes); });
    }
  }
  log_.clear();
  overwritten_.clear();
  stamps_.clear();
  group_start_ = 0;
}

size_t KernelMemory::logged_bytes() const {
  return log_.size() * sizeof(Logged) + overwritten_.size() + stamps_.bytes();
}

}  // namespace npusim::triton
