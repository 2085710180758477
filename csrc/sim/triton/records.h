// What is remembered of the bytes that a kernel touches. Each record grows with those bytes, a page at a time.
#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "ascend/npusim.h"

namespace npusim::triton {

// Pages that start as zeros.
template <class Page>
class Pages {
 public:
  Page& operator[](int64_t number) {
    if (!last_ || number != last_number_) {
      last_ = &pages_[number];
      last_number_ = number;
    }
    return *last_;
  }

  const std::unordered_map<int64_t, Page>& all() const { return pages_; }

  void clear() {
    if (!pages_.empty()) pages_.clear();
    last_ = nullptr;
  }

 private:
  std::unordered_map<int64_t, Page> pages_;
  Page* last_ = nullptr;
  int64_t last_number_ = 0;
};

// The latest program of a batch to have read each element, and to have written it: see Note [Programs run together].
// `read` and `write` say whether the access still comes in the order of the programs.
class Stamps {
 public:
  // A stamp covers a cell, as large as the smallest element so far. False if that has shrunk, and stamps are void.
  bool fit_cells_to(int64_t itemsize);

  bool read(int64_t address, int64_t size, uint16_t first_program, uint16_t last_program);
  bool write(int64_t address, int64_t size, uint16_t program);

  size_t bytes() const { return pages_.all().size() * sizeof(Page); }
  void clear() { pages_.clear(); }

 private:
  static constexpr int64_t kCells = 512;
  struct Page {
    std::array<uint16_t, kCells> reader, writer;
  };

  template <class Visit>
  void for_each_page(int64_t address, int64_t size, Visit&& visit);

  Pages<Page> pages_;
  int shift_ = 3;  // the logarithm of a cell's bytes
};

// For observers: all that a launch has written, and all that it read without having written it.
class UsedBytes {
 public:
  void add(int64_t address, int64_t size, bool writes);

  // Stretches that repeat at a fixed stride, as a column's do, share a range.
  std::vector<npusimRange> ranges() const;

 private:
  static constexpr int64_t kPageBytes = 4096;
  using Bits = std::array<uint64_t, kPageBytes / 64>;
  struct Page {
    Bits read, written;
  };

  Pages<Page> pages_;
};

}  // namespace npusim::triton
