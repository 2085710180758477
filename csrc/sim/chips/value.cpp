#include "sim/chips/value.h"

#include <iomanip>
#include <numeric>
#include <utility>

#include "sim/base/dtypes.h"

namespace npusim::chips {

std::string Value::dtype() const {
  return tensor ? dtype_name(tensor->scalar_type()) : "";
}

std::string_view Value::format() const {
  switch (tensor_format) {
    case ACL_FORMAT_NCL:
      return "NCL";
    case ACL_FORMAT_NCHW:
      return "NCHW";
    case ACL_FORMAT_NCDHW:
      return "NCDHW";
    default:
      return "ND";
  }
}

double Value::element_size() const {
  return tensor ? tensor->element_size() : 0;
}

bool Value::is_contiguous() const {
  using enum c10::MemoryFormat;
  return ints.empty() || !tensor || tensor->is_contiguous() || tensor->is_contiguous(ChannelsLast) ||
         tensor->is_contiguous(ChannelsLast3d);
}

bool Value::is_dense() const {
  return ints.empty() || !tensor || tensor->is_non_overlapping_and_dense();
}

bool Value::is_transposed() const {
  return tensor && dim() >= 2 && size(-1) > 1 && size(-2) > 1 && tensor->stride(-2) == 1 && tensor->stride(-1) != 1;
}

double Value::len() const {
  return ints.size();
}

double Value::item(double index) const {
  if (index < 0) index += len();
  return index >= 0 && index < len() ? ints[static_cast<size_t>(index)] : 1;
}

double Value::min() const {
  return ints.empty() ? INFINITY : static_cast<double>(std::ranges::min(ints));
}

double Value::max() const {
  return ints.empty() ? -INFINITY : static_cast<double>(std::ranges::max(ints));
}

double Value::prod() const {
  return std::accumulate(ints.begin(), ints.end(), 1.0, std::multiplies<double>());
}

double Value::above_one() const {
  return std::ranges::count_if(ints, [](int64_t item) { return item > 1; });
}

double Value::least_step() const {
  double least = INFINITY, last = 0;
  for (const double item : ints) least = std::min(least, item - std::exchange(last, item));
  return least;
}

std::string Value::describe() const {
  switch (kind) {
    case Kind::kAbsent:
      return "absent";
    case Kind::kTensor:
      if (ints.empty() || tensor->is_contiguous()) return c10::str(dtype(), ints);
      return c10::str(dtype(), ints, " with strides ", tensor->strides());
    case Kind::kNumber:
      return c10::str(std::setprecision(15), number);
    case Kind::kInts:
      return ints.size() > 16 ? c10::str("a list of ", ints.size()) : c10::str(ints);
    default:
      return std::string(text);
  }
}

}  // namespace npusim::chips
