#include "sim/chips/value.h"

#include <numeric>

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

std::string Value::describe() const {
  switch (kind) {
    case Kind::kTensor:
      if (ints.empty() || tensor->is_contiguous()) return c10::str(dtype(), ints);
      return c10::str(dtype(), ints, " with strides ", tensor->strides());
    case Kind::kNumber:
      return c10::str(number);
    case Kind::kInts:
      return ints.size() > 16 ? c10::str("a list of ", ints.size()) : c10::str(ints);
    default:
      return std::string(text);
  }
}

}  // namespace npusim::chips
