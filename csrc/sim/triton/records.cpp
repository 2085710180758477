#include "sim/triton/records.h"

#include <algorithm>
#include <bit>

#include "sim/runtime/work.h"

namespace npusim::triton {
namespace {

// Addresses that are closer than this are in one allocation.
constexpr int64_t kSmallestGap = 4096;

// Takes stretches in ascending order.
class RangeJoiner {
 public:
  RangeJoiner(std::vector<npusimRange>& ranges, Access access) : ranges_(ranges), access_(static_cast<int>(access)) {}

  void add(int64_t address, int64_t size) {
    if (address != address_ + size_) {
      finish();
      address_ = address;
    }
    size_ += size;
  }

  void finish() {
    const int64_t size = std::exchange(size_, 0);
    if (!size) return;
    if (!ranges_.empty() && ranges_.back().access == access_ && ranges_.back().size == size) {
      npusimRange& last = ranges_.back();
      const int64_t stride = address_ - (last.address + (last.count - 1) * last.stride);
      if (stride - size < kSmallestGap && (last.count == 1 || stride == last.stride)) {
        last.stride = stride;
        ++last.count;
        return;
      }
    }
    ranges_.push_back(
        {.address = address_, .size = size, .count = 1, .stride = 0, .access = access_, .host_address = 0});
  }

 private:
  std::vector<npusimRange>& ranges_;
  const int64_t access_;
  int64_t address_ = 0, size_ = 0;
};

}  // namespace

template <class Visit>
void Stamps::for_each_page(int64_t address, int64_t size, Visit&& visit) {
  const int64_t end = ((address + size - 1) >> shift_) + 1;
  for (int64_t cell = address >> shift_; cell < end;) {
    const int64_t first = cell % kCells, count = std::min(end - cell, kCells - first);
    Page& page = pages_[cell / kCells];
    visit(&page.reader[first], &page.writer[first], count);
    cell += count;
  }
}

bool Stamps::fit_cells_to(int64_t itemsize) {
  const int shift = std::countr_zero(static_cast<uint64_t>(itemsize));
  if (shift >= shift_) return true;
  shift_ = shift;
  return pages_.all().empty();
}

bool Stamps::read(int64_t address, int64_t size, uint16_t first_program, uint16_t last_program) {
  uint16_t is_late = 0;
  for_each_page(address, size, [&](uint16_t* __restrict reader, const uint16_t* __restrict writer, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      is_late |= writer[i] > first_program;
      reader[i] = std::max(reader[i], last_program);
    }
  });
  return !is_late;
}

bool Stamps::write(int64_t address, int64_t size, uint16_t program) {
  uint16_t is_late = 0;
  for_each_page(address, size, [&](const uint16_t* __restrict reader, uint16_t* __restrict writer, int64_t count) {
    for (int64_t i = 0; i < count; ++i) {
      is_late |= (writer[i] > program) | (reader[i] > program);
      writer[i] = program;
    }
  });
  return !is_late;
}

void UsedBytes::add(int64_t address, int64_t size, bool writes) {
  for (const int64_t end = address + size; address < end;) {
    const int64_t first = address % 64, count = std::min(end - address, 64 - first);
    const uint64_t bits = ~uint64_t{0} >> (64 - count) << first;
    Page& page = pages_[address / kPageBytes];
    const int64_t word = address % kPageBytes / 64;
    if (writes) {
      page.written[word] |= bits;
    } else {
      page.read[word] |= bits & ~page.written[word];
    }
    address += count;
  }
}

std::vector<npusimRange> UsedBytes::ranges() const {
  std::vector<std::pair<int64_t, const Page*>> sorted;
  for (const auto& [number, page] : pages_.all()) sorted.emplace_back(number, &page);
  std::ranges::sort(sorted);
  std::vector<npusimRange> ranges;
  for (const Access access : {Access::kRead, Access::kWrite}) {
    RangeJoiner joiner(ranges, access);
    for (const auto& [number, page] : sorted) {
      int64_t address = number * kPageBytes;
      for (uint64_t bits : access == Access::kRead ? page->read : page->written) {
        while (bits) {
          const int first = std::countr_zero(bits), count = std::countr_one(bits >> first);
          joiner.add(address + first, count);
          bits &= ~(~uint64_t{0} >> (64 - count) << first);
        }
        address += 64;
      }
    }
    joiner.finish();
  }
  return ranges;
}

}  // namespace npusim::triton
