// A custom operator that doubles its input, and writes `extra` elements too many.
#include <npusim_op.h>

namespace op = npusim::op;

void check(op::Arguments) {}

void compute(op::Arguments arguments) {
  const op::Tensor &x = arguments[0].tensor(), &out = arguments[2].tensor();
  for (int64_t i = 0; i < out.numel + arguments[1].integer; ++i) {
    static_cast<float*>(out.data)[i] = 2 * static_cast<float*>(x.data)[i % x.numel];
  }
}

NPUSIM_EXPORT aclnnStatus aclnnDoubleGetWorkspaceSize(const aclTensor* x, int64_t extra, const aclTensor* out,
                                                      uint64_t* size, aclOpExecutor** executor) {
  return op::plan<check, compute>("aclnnDouble", "x, extra, out", {op::in(x), op::in(extra), op::out(out)}, size,
                                  executor);
}

NPUSIM_EXPORT aclnnStatus aclnnDouble(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream) {
  return op::launch("aclnnDouble", workspace, size, executor, stream);
}
