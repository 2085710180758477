#include "sim/ascendc/global_memory.h"

#include <cstring>
#include <mutex>

#include "sim/base/global.h"

namespace npusim::ascendc {
namespace {

// An access this far outside a tensor is no overrun, but a wild address.
constexpr int64_t kFarthestOverrun = int64_t{16} << 20;

constexpr int64_t kLargestCount = sizeof(int64_t);

// Observers are told of at most this many ranges in each tensor, or else of one that spans them.
constexpr size_t kMostRanges = 1024;

std::atomic<Ranges (*)(const Span&)> g_unwritten_finder{nullptr};

class ClientBlocks final : public Observer {
 public:
  // What a client's history tells may be out of date.
  void block_allocated(const BlockEvent& block) override {
    if (block.location) return;
    const std::lock_guard lock(mutex_);
    sizes_[static_cast<const char*>(block.address)] = block.size;
  }

  void block_freed(const BlockEvent& block) override {
    const std::lock_guard lock(mutex_);
    sizes_.erase(static_cast<const char*>(block.address));
  }

  // The bytes from the pointer to the end of its block.
  std::optional<size_t> rest_of(const void* pointer) {
    const std::lock_guard lock(mutex_);
    const auto above = sizes_.upper_bound(static_cast<const char*>(pointer));
    if (above == sizes_.begin()) return std::nullopt;
    const auto [start, size] = *std::prev(above);
    const auto offset = static_cast<size_t>(static_cast<const char*>(pointer) - start);
    return offset < size ? std::optional(size - offset) : std::nullopt;
  }

 private:
  std::mutex mutex_;
  std::map<const char*, size_t> sizes_;
};

// The part of [offset, offset + bytes) that lies in [low, high).
GlobalMemory::Inside clip(int64_t offset, int64_t bytes, int64_t low, int64_t high) {
  const int64_t begin = std::clamp<int64_t>(low - offset, 0, bytes);
  return {begin, std::clamp<int64_t>(high - offset, begin, bytes)};
}

int64_t distance_outside(int64_t offset, int64_t bytes, int64_t size) {
  return std::max({-offset, offset + bytes - size, int64_t{0}});
}

}  // namespace

void check_kernels(Ranges (*finder)(const Span&)) {
  g_unwritten_finder = finder;
}

bool is_checking() {
  return g_unwritten_finder.load() != nullptr;
}

void follow_blocks() {
  add_observer(global<ClientBlocks>());
}

Extent extent_of(const Argument& argument, std::string name, int device) {
  Extent extent{std::move(name), argument.kind, find_reachable(argument.pointer, 1, device)};
  if (!extent.span.allocation) return extent;
  const size_t offset = extent.span.offset(), rest = extent.span.allocation->size - offset;
  extent.is_exact = argument.size != kUnknownSize;
  if (extent.is_exact) {
    extent.span.size = std::min(rest, argument.size);
    extent.before = std::min(offset, argument.before);
    extent.after = std::min(rest - extent.span.size, argument.after);
  } else {
    extent.span.size = std::min(rest, global<ClientBlocks>().rest_of(argument.pointer).value_or(rest));
    extent.before = offset;
    extent.after = rest - extent.span.size;
  }
  return extent;
}

void GlobalMemory::add(const Extent& extent) {
  Region& region = regions_.emplace_back(Region{extent});
  const auto finder = g_unwritten_finder.load();
  if (!finder) return;
  if (extent.span.allocation) {
    region.unwritten = finder(extent.span);
  } else if (extent.kind == Argument::kOutput || extent.kind == Argument::kScratch) {
    region.unwritten.add(0, region.size());
  }
  region.unwritten_before = region.unwritten;
}

// The nearest tensor. Of those that hold the address: the one that goes on longest, or else the one that starts last.
Global GlobalMemory::find(const void* pointer) {
  char* address = static_cast<char*>(const_cast<void*>(pointer));
  const bool is_untranslated = is_device_address(pointer);
  const Span reached = is_untranslated ? find_reachable(pointer, 1, device_) : Span();
  if (reached.allocation) address = reached.bytes;

  Global place{address};
  std::tuple<int64_t, bool, int64_t> best{is_untranslated ? 1 : kFarthestOverrun, false, INT64_MIN};
  for (size_t i = 0; i < regions_.size(); ++i) {
    const Region& region = regions_[i];
    if (!region.span.bytes) continue;
    const int64_t offset = address - region.span.bytes;
    const std::tuple rank{distance_outside(offset, 1, region.size()), !region.is_exact,
                          region.is_exact ? offset - region.size() : offset};
    if (rank >= best) continue;
    best = rank;
    place.region = static_cast<int>(i);
  }
  if (place.region < 0 && reached.allocation) {
    place.region = static_cast<int>(regions_.size());
    add(extent_of({Argument::kPointer, pointer}, c10::str("the tensor at ", pointer), device_));
  }
  if (place.region >= 0) regions_[place.region].is_bound = true;
  return place;
}

GlobalMemory::Region& GlobalMemory::region_for(Global place, int64_t bytes, const char* verb) {
  const auto refuse = [&](const std::string& where) {
    reporter_.fatal({"invalid access",
                     "a kernel uses global memory that is in none of its tensors",
                     {c10::str(reporter_.statement.describe(), " ", verb, " ", bytes_text(bytes), " ", where)},
                     "check the offset, and that SetGlobalBuffer was given a tensor's address."});
  };
  if (place.region < 0) refuse(c10::str("at address ", static_cast<const void*>(place.address)));
  Region& region = regions_[place.region];
  const int64_t offset = place.address - region.span.bytes;
  if (offset < -region.before - kFarthestOverrun || offset > region.size() + region.after + kFarthestOverrun - bytes)
    refuse(c10::str("at offset ", offset, " of ", region.name, ", which has ", bytes_text(region.size())));
  return region;
}

char* GlobalMemory::expose(Global place, int64_t bytes) {
  if (place.region >= 0) regions_[place.region].is_exposed = true;
  if (!bytes) return place.address;
  const Region& region = region_for(place, bytes, "uses");
  const Inside real = clip(place.address - region.span.bytes, bytes, -region.before, region.size() + region.after);
  return real.end - real.begin == bytes ? place.address : nowhere_;
}

void GlobalMemory::read(char* to, Doubt* doubt, Global from, int64_t bytes) {
  if (!bytes) return;
  Region& region = region_for(from, bytes, "reads");
  const int64_t offset = from.address - region.span.bytes;
  const Inside real = clip(offset, bytes, -region.before, region.size() + region.after);
  if (real.end - real.begin != bytes) std::memset(to, 0, bytes);
  std::memcpy(to + real.begin, from.address + real.begin, real.end - real.begin);
  region.was_read = true;
  if (!is_checking()) return;

  const Inside own = clip(offset, bytes, 0, region.size());
  region.read.add(offset + own.begin, offset + own.end);
  if (doubt) {
    const Inside known = region.is_exact ? own : real;
    if (known.end - known.begin != bytes) std::memset(doubt, kDoubtful, bytes);
    std::memset(doubt + known.begin, 0, known.end - known.begin);
    if (!region.is_exposed) {
      region.unwritten.within(offset, offset + bytes, [&](int64_t begin, int64_t end) {
        std::memset(doubt + begin - offset, kDoubtful, end - begin);
      });
    }
  }
  constexpr std::string_view kSummary = "a kernel reads outside a tensor";
  const int64_t outside = distance_outside(offset, bytes, region.size());
  if (outside <= kBlockBytes || (offset < 0 && !region.is_exact) || !reporter_.is_new(kSummary)) return;
  reporter_.warn(
      {"invalid access",
       kSummary,
       {c10::str(reporter_.statement.describe(), " reads ", bytes_text(outside), offset < 0 ? " before " : " past ",
                 region.name)},
       "copy only what is there, with DataCopyPad. A card faults if the tensor is at the end of its memory."});
}

GlobalMemory::Inside GlobalMemory::write(Global to, const char* from, int64_t bytes, int64_t settled, Atomic atomic) {
  if (!bytes) return {0, 0};
  Region& region = region_for(to, bytes, "writes");
  const int64_t offset = to.address - region.span.bytes;
  const Inside real = clip(offset, bytes, -region.before, region.size() + region.after);
  if (atomic) {
    atomic(to.address + real.begin, from + real.begin, real.end - real.begin);
  } else {
    std::memcpy(to.address + real.begin, from + real.begin, real.end - real.begin);
  }
  region.was_written = true;
  region.writer = reporter_.statement;
  const Inside own = clip(offset, bytes, 0, region.size());
  if (own.end - own.begin != bytes) note_overrun(region, offset, bytes);
  if (!is_checking()) return own;

  if (!region.is_exact && to.declared_end) expect_within_declared(region, to, bytes);
  if (atomic && !region.is_exposed && region.kind != Argument::kScratch) {
    region.unwritten.within(offset, offset + bytes, [&](int64_t begin, int64_t) {
      const Problem problem{
          "uninitialized",
          "a kernel accumulates into values that nothing has written",
          {c10::str(reporter_.statement.describe(), " is atomic, from byte ", begin, " of ", region.name)},
          "make the tensor with torch.zeros(), or clear it in the kernel first."};
      // Where the size is not known, these may be the allocator's padding.
      if (region.is_exact) reporter_.error(problem);
    });
  }
  const int64_t end = offset + std::min(own.end, settled);
  region.written.add(offset + own.begin, end);
  region.unwritten.remove(offset + own.begin, end);
  return own;
}

void GlobalMemory::expect_within_declared(const Region& region, Global place, int64_t bytes) {
  constexpr std::string_view kSummary = "a kernel writes past the size that it gave SetGlobalBuffer";
  const int64_t outside = place.address + bytes - place.declared_end;
  if (outside <= kBlockBytes || !reporter_.is_new(kSummary)) return;
  reporter_.warn(
      {"invalid access",
       kSummary,
       {c10::str(reporter_.statement.describe(), " writes ", bytes_text(outside), " past it, in ", region.name)},
       "store only the elements that the tensor has, or give SetGlobalBuffer the tensor's real size."});
}

void GlobalMemory::note_overrun(Region& region, int64_t offset, int64_t bytes) {
  const int64_t outside = distance_outside(offset, bytes, region.size());
  if (outside <= region.overrun || (offset < 0 && !region.is_exact)) return;
  region.overrun = outside;
  region.is_underrun = outside == -offset;
  region.overrunner = reporter_.statement;
  region.overrunning_block = reporter_.block;
}

char* GlobalMemory::workspace() const {
  const auto found = std::ranges::find(regions_.rbegin(), regions_.rend(), Argument::kScratch, &Region::kind);
  return found == regions_.rend() ? nullptr : found->span.bytes;
}

const std::string* GlobalMemory::output_name(Global place) const {
  const Region& region = regions_[place.region];
  return region.kind == Argument::kScratch ? nullptr : &region.name;
}

void GlobalMemory::judge_overrun(const Region& region) {
  if (!region.overrun) return;
  reporter_.statement = region.overrunner;
  reporter_.block = region.overrunning_block;
  const std::string detail =
      c10::str(region.overrunner.describe(), " writes ", bytes_text(region.overrun),
               region.is_underrun ? " before " : " past ", region.is_exact ? "" : "the memory that holds ", region.name,
               region.is_exact ? ", which has " + bytes_text(region.size()) : "");
  constexpr std::string_view kFix = "store only the elements that the tensor has, with DataCopyPad for the last tile.";
  if (region.overrun <= kBlockBytes) {
    reporter_.warn({"invalid access", "a kernel writes a few bytes outside a tensor", {detail}, kFix});
  } else {
    reporter_.late_error({"invalid access", "a kernel writes well outside a tensor", {detail}, kFix});
  }
}

// A pointer that may go either way is taken for an output if the kernel only writes it.
void GlobalMemory::judge_output(const Region& region) {
  if (region.unwritten.empty() || !region.is_exact || !region.is_bound || region.is_exposed) return;
  if (region.kind != Argument::kOutput && (region.kind != Argument::kPointer || region.was_read)) return;
  int64_t bytes = 0;
  for (const auto& [begin, end] : region.unwritten) bytes += end - begin;
  if (region.was_written) reporter_.statement = region.writer;
  reporter_.block = -1;
  const Problem problem{"uninitialized",
                        "a kernel leaves an output unwritten",
                        {c10::str(bytes_text(bytes), " of ", region.name, ", which has ", bytes_text(region.size()),
                                  ", from byte ", region.unwritten.begin()->first),
                         region.was_written ? "its last write is " + region.writer.describe()
                                            : "nothing writes it, after " + reporter_.statement.describe()},
                        "write every element, the last tile's too, or make the tensor with torch.zeros()."};
  // A result whose size depends on the data fills only the start of its tensor, and comes with a count.
  const auto is_its_count = [&](const Region& other) {
    return &other != &region && other.was_written && other.size() <= kLargestCount;
  };
  if (std::ranges::any_of(regions_, is_its_count)) {
    reporter_.warn(problem);
  } else {
    reporter_.late_error(problem);
  }
}

void GlobalMemory::judge() {
  const Statement start = reporter_.statement;
  for (const Region& region : regions_) judge_overrun(region);
  for (const Region& region : regions_) {
    reporter_.statement = start;
    judge_output(region);
  }
}

Access GlobalMemory::use_of(size_t index) const {
  const Region& region = regions_[index];
  if (!region.was_written) return Access::kRead;
  return region.was_read ? Access::kUpdate : Access::kWrite;
}

// Reads of unwritten bytes are left out, since Note [Doubt] follows those. What went through a plain pointer is taken
// to have written all that was unwritten.
std::vector<std::pair<Span, Access>> GlobalMemory::accesses() const {
  std::vector<std::pair<Span, Access>> found;
  for (const Region& region : regions_) {
    if (!region.span.allocation) continue;
    const auto add = [&](int64_t begin, int64_t end, Access access) {
      found.emplace_back(Span{region.span.allocation, region.span.bytes + begin, static_cast<size_t>(end - begin)},
                         access);
    };
    const auto thinned = [](const Ranges& ranges) {
      if (ranges.size() <= kMostRanges) return ranges;
      Ranges one;
      one.add(ranges.begin()->first, std::prev(ranges.end())->second);
      return one;
    };
    Ranges read = thinned(region.read), written = region.written;
    for (const auto& [begin, end] : region.unwritten_before) {
      read.remove(begin, end);
      if ((!region.is_bound || region.is_exposed) && region.kind != Argument::kInput) written.add(begin, end);
    }
    for (const auto& [begin, end] : read) add(begin, end, Access::kRead);
    for (const auto& [begin, end] : thinned(written)) add(begin, end, Access::kWrite);
  }
  return found;
}

}  // namespace npusim::ascendc
