#include "sim/triton/lanes.h"

#include <c10/core/ScalarType.h>

#include <array>
#include <cstring>
#include <optional>

#include "ascend/aclnn.h"
#include "sim/base/error.h"

namespace npusim::triton {
namespace {

constexpr size_t kMostDimensions = 64;  // NumPy's

// No allocation is as large, and a step below it cannot overflow when a block's length multiplies it.
constexpr int64_t kLargestStep = int64_t{1} << 40;

// A masked or mistaken pointer may be anything, so its arithmetic wraps.
int64_t offset_by(int64_t address, int64_t count, int64_t scale) {
  return static_cast<int64_t>(static_cast<uint64_t>(address) + static_cast<uint64_t>(count) * scale);
}

template <class Column>
class RunFinder {
 public:
  RunFinder(const npusimAccess& access, const npusimDimension& last, std::vector<Run>& runs)
      : access_(access), last_(last), runs_(runs) {}

  void add_row(int64_t row, const Column* columns, const char* mask, int64_t lane, int64_t program) {
    if (!mask || !last_.mask_stride) {
      if (!mask || *mask) add_segment(row, columns, last_.size, lane, program);
      return;
    }
    const char* const end = mask + last_.size;
    for (const char* first = next(mask, end, 1); first != end;) {
      const char* const past = next(first, end, 0);
      add_segment(row, columns + (first - mask) * last_.column_stride, past - first, lane + (first - mask), program);
      first = next(past, end, 1);
    }
  }

 private:
  static const char* next(const char* from, const char* end, char wanted) {
    const void* found = std::memchr(from, wanted, end - from);
    return found ? static_cast<const char*>(found) : end;
  }

  // The bytes from each lane to the next, if they are always the same.
  std::optional<int64_t> find_step(const Column* columns, int64_t count) const {
    if (count == 1) return access_.itemsize;
    if (!last_.column_stride) return 0;
    using Bits = std::make_unsigned_t<Column>;
    const Bits step = static_cast<Bits>(columns[1]) - static_cast<Bits>(columns[0]);
    Bits differences = 0;
    for (int64_t i = 2; i < count; ++i)
      differences |= (static_cast<Bits>(columns[i]) - static_cast<Bits>(columns[i - 1])) ^ step;
    const auto signed_step = static_cast<int64_t>(static_cast<Column>(step));
    if (differences || signed_step >= kLargestStep / 8 || signed_step <= -kLargestStep / 8) return std::nullopt;
    const bool wraps = offset_by(columns[0], count - 1, signed_step) != columns[count - 1];
    if (wraps) return std::nullopt;
    return signed_step * access_.scale;
  }

  void add_segment(int64_t row, const Column* columns, int64_t count, int64_t lane, int64_t program) {
    if (columns != known_columns_ || count != known_count_) {
      known_columns_ = columns;
      known_count_ = count;
      known_step_ = find_step(columns, count);
    }
    if (known_step_) return add({offset_by(row, columns[0], access_.scale), *known_step_, count, lane, program});
    for (int64_t i = 0; i < count; ++i)
      add({offset_by(row, columns[i], access_.scale), access_.itemsize, 1, lane + i, program});
  }

  void add(const Run& run) {
    if (!runs_.empty()) {
      Run& before = runs_.back();
      const bool follows = before.program == run.program && before.lane + before.count == run.lane &&
                           before.step == run.step && offset_by(before.address, before.count, run.step) == run.address;
      if (follows) {
        before.count += run.count;
        return;
      }
    }
    runs_.push_back(run);
  }

  const npusimAccess& access_;
  const npusimDimension& last_;
  std::vector<Run>& runs_;
  const Column* known_columns_ = nullptr;  // rows usually share their columns
  int64_t known_count_ = 0;
  std::optional<int64_t> known_step_;
};

template <class Column>
void find_runs_of(const npusimAccess& access, std::span<const npusimDimension> dimensions, const Lanes& lanes,
                  std::vector<Run>& runs) {
  RunFinder<Column> finder(access, dimensions.back(), runs);
  const int64_t* row = lanes.rows;
  const auto* columns = static_cast<const Column*>(lanes.columns);
  const char* mask = lanes.mask;
  std::array<int64_t, kMostDimensions> index{};
  const auto move = [&](const npusimDimension& dimension, int64_t by) {
    row += by * dimension.row_stride;
    columns += by * dimension.column_stride;
    if (mask) mask += by * dimension.mask_stride;
  };
  for (int64_t lane = 0;; lane += dimensions.back().size) {
    finder.add_row(*row, columns, mask, lane, index[0]);
    size_t axis = dimensions.size() - 2;
    while (index[axis] + 1 == dimensions[axis].size) {
      if (axis == 0) return;
      move(dimensions[axis], -std::exchange(index[axis], 0));
      --axis;
    }
    ++index[axis];
    move(dimensions[axis], 1);
  }
}

template <size_t kSize>
void copy_spaced(char* to, int64_t to_step, const char* from, int64_t from_step, int64_t count) {
  for (int64_t i = 0; i < count; ++i) std::memcpy(to + i * to_step, from + i * from_step, kSize);
}

void copy_elements(char* to, int64_t to_step, const char* from, int64_t from_step, int64_t count, int64_t itemsize) {
  if (to_step == from_step && count > 1) {
    std::memcpy(to, from, count * itemsize);
    return;
  }
  switch (itemsize) {
    case 1:
      return copy_spaced<1>(to, to_step, from, from_step, count);
    case 2:
      return copy_spaced<2>(to, to_step, from, from_step, count);
    case 4:
      return copy_spaced<4>(to, to_step, from, from_step, count);
    default:
      return copy_spaced<8>(to, to_step, from, from_step, count);
  }
}

template <class T>
T element(const void* values, int64_t offset) {
  T value;
  std::memcpy(&value, static_cast<const char*>(values) + offset, sizeof(T));
  return value;
}

template <class T>
T combined(int64_t action, T found, T value) {
  const bool is_nan = found != found;
  if (action == NPUSIM_MAX) return is_nan || found >= value ? found : value;
  if (action == NPUSIM_MIN) return is_nan || found <= value ? found : value;
  if constexpr (std::is_integral_v<T>) {
    if (action == NPUSIM_ADD) return static_cast<T>(static_cast<uint64_t>(found) + static_cast<uint64_t>(value));
    if (action == NPUSIM_AND) return static_cast<T>(found & value);
    if (action == NPUSIM_OR) return static_cast<T>(found | value);
    if (action == NPUSIM_XOR) return static_cast<T>(found ^ value);
  } else if (action == NPUSIM_ADD) {
    return found + value;
  }
  return value;
}

template <class T>
void update_as(const Run& run, int64_t action, const Lanes& lanes) {
  for (int64_t i = 0; i < run.count; ++i) {
    const int64_t offset = (run.lane + i) * sizeof(T);
    const T found = element<T>(run.host, i * run.step);
    std::memcpy(lanes.results + offset, &found, sizeof(T));
    if (action == NPUSIM_COMPARE_AND_SWAP && found != element<T>(lanes.expected, offset)) continue;
    const T result = combined(action, found, element<T>(lanes.values, offset));
    std::memcpy(run.host + i * run.step, &result, sizeof(T));
  }
}

}  // namespace

void find_runs(const npusimAccess& access, std::span<const npusimDimension> dimensions, const Lanes& lanes,
               std::vector<Run>& runs) {
  TORCH_INTERNAL_ASSERT(dimensions.size() >= 2 && dimensions.size() <= kMostDimensions);
  if (access.column_size == sizeof(int32_t)) return find_runs_of<int32_t>(access, dimensions, lanes, runs);
  find_runs_of<int64_t>(access, dimensions, lanes, runs);
}

void gather(const Run& run, int64_t itemsize, char* values) {
  copy_elements(values, itemsize, run.host, run.step, run.count, itemsize);
}

void scatter(const Run& run, int64_t itemsize, const char* values) {
  copy_elements(run.host, run.step, values, itemsize, run.count, itemsize);
}

void update(const Run& run, const npusimAccess& access, const Lanes& lanes) {
  switch (access.dtype) {
    case ACL_BOOL:
      return update_as<bool>(run, access.action, lanes);
    case ACL_INT8:
      return update_as<int8_t>(run, access.action, lanes);
    case ACL_INT16:
      return update_as<int16_t>(run, access.action, lanes);
    case ACL_INT32:
      return update_as<int32_t>(run, access.action, lanes);
    case ACL_INT64:
      return update_as<int64_t>(run, access.action, lanes);
    case ACL_UINT8:
      return update_as<uint8_t>(run, access.action, lanes);
    case ACL_UINT16:
      return update_as<uint16_t>(run, access.action, lanes);
    case ACL_UINT32:
      return update_as<uint32_t>(run, access.action, lanes);
    case ACL_UINT64:
      return update_as<uint64_t>(run, access.action, lanes);
    case ACL_FLOAT16:
      return update_as<c10::Half>(run, access.action, lanes);
    case ACL_BF16:
      return update_as<c10::BFloat16>(run, access.action, lanes);
    case ACL_FLOAT:
      return update_as<float>(run, access.action, lanes);
    case ACL_DOUBLE:
      return update_as<double>(run, access.action, lanes);
    default:
      throw Error(ACL_ERROR_INVALID_PARAM, "no atomic operation takes this dtype");
  }
}

}  // namespace npusim::triton
