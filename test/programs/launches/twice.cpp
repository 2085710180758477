// Another file has a class of this name too.
#include "kernel_operator.h"

struct Worker {
  __attribute__((noinline)) __aicore__ static float Apply(float value) { return value * 2; }
};

extern "C" __global__ __aicore__ void twice_kernel(GM_ADDR x, uint32_t count) {
  AscendC::GlobalTensor<float> values;
  values.SetGlobalBuffer((__gm__ float*)x, count);
  for (uint32_t i = AscendC::GetBlockIdx(); i < count; i += AscendC::GetBlockNum()) {
    values.SetValue(i, Worker::Apply(values.GetValue(i)));
  }
}
