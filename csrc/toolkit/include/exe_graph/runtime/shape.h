#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <stdexcept>

namespace gert {

class Shape {
 public:
  static constexpr size_t kMaxDimNum = 25;
  static constexpr int64_t kInvalidDimValue = std::numeric_limits<int64_t>::min();

  Shape() = default;
  Shape(std::initializer_list<int64_t> sizes) {
    for (const int64_t size : sizes) AppendDim(size);
  }

  size_t GetDimNum() const { return rank_; }
  bool IsScalar() const { return rank_ == 0; }

  // What a card's toolkit gives for a dimension past the last is not known. Here it is 0.
  int64_t GetDim(size_t index) const { return index < kMaxDimNum ? sizes_[index] : kInvalidDimValue; }
  const int64_t& operator[](size_t index) const { return sizes_[checked(index)]; }
  int64_t& operator[](size_t index) { return sizes_[checked(index)]; }

  int64_t GetShapeSize() const {
    int64_t product = 1;
    for (size_t d = 0; d < rank_; ++d) product *= sizes_[d];
    return product;
  }

  void SetScalar() { rank_ = 0; }
  void SetDimNum(size_t rank) { rank_ = rank == 0 ? 0 : checked(rank - 1) + 1; }

  void SetDim(size_t index, int64_t size) {
    sizes_[checked(index)] = size;
    rank_ = std::max(rank_, index + 1);
  }

  Shape& AppendDim(int64_t size) {
    SetDim(rank_, size);
    return *this;
  }

  bool operator==(const Shape& other) const {
    return std::equal(sizes_, sizes_ + rank_, other.sizes_, other.sizes_ + other.rank_);
  }
  bool operator!=(const Shape& other) const { return !(*this == other); }

 private:
  static size_t checked(size_t index) {
    if (index >= kMaxDimNum) throw std::out_of_range("a gert::Shape has at most 25 dimensions");
    return index;
  }

  size_t rank_ = 0;
  int64_t sizes_[kMaxDimNum] = {};
};

// The two shapes differ only in private formats, which a kernel does not get here.
class StorageShape {
 public:
  StorageShape() = default;
  StorageShape(std::initializer_list<int64_t> origin, std::initializer_list<int64_t> storage)
      : origin_(origin), storage_(storage) {}

  const Shape& GetOriginShape() const { return origin_; }
  const Shape& GetStorageShape() const { return storage_; }
  const Shape& GetShape() const { return origin_; }
  Shape& MutableOriginShape() { return origin_; }
  Shape& MutableStorageShape() { return storage_; }

  bool operator==(const StorageShape& other) const { return origin_ == other.origin_ && storage_ == other.storage_; }
  bool operator!=(const StorageShape& other) const { return !(*this == other); }

 private:
  Shape origin_, storage_;
};

}  // namespace gert
