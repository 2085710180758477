// A package's arguments, on their way into a call and back out to the package's code.
#pragma once

#include <deque>

#include "include/npusim_op.h"
#include "sim/aclnn/call.h"

namespace npusim::custom {

void add_argument(Call& call, const op::Argument& argument);

class PackageValues {
 public:
  // `buffers` is parallel to the call's tensors, or empty for code that sees no data.
  PackageValues(const Call& call, const std::vector<at::Tensor>& buffers);
  PackageValues(const PackageValues&) = delete;

  std::vector<op::Value> all;

 private:
  std::deque<std::vector<op::Tensor>> tensors_;
  std::deque<std::vector<double>> reals_;
};

}  // namespace npusim::custom
