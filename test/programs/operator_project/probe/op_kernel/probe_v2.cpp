#include "kernel_operator.h"

extern "C" __global__ __aicore__ void probe_v2(GM_ADDR x, GM_ADDR extra, GM_ADDR seen, GM_ADDR workspace,
                                               GM_ADDR tiling) {
  GET_TILING_DATA(data, tiling);
  AscendC::GlobalTensor<float> scratch, out;
  scratch.SetGlobalBuffer((__gm__ float*)AscendC::GetUserWorkspace(workspace));
  out.SetGlobalBuffer((__gm__ float*)seen);
  scratch.SetValue(15, TILING_KEY_IS(11) ? *(__gm__ float*)extra : -1);
  const float values[] = {float(data.shape.rank),
                          float(data.shape.sizes[0]),
                          float(data.shape.sizes[1]),
                          float(data.quotient),
                          data.real,
                          float(data.flag),
                          float(data.letter),
                          data.items[0],
                          data.items[1],
                          data.items[2],
                          scratch.GetValue(15)};
  for (int i = 0; i < 11; ++i) out.SetValue(i, values[i]);
}

// A package's build leaves out host code, so shipped kernels have such mistakes in it.
// clang-format off
void probe_v2_do(uint32_t blocks, void* stream) {
  probe_v2<<<blocks, nullptr, stream>>>(undeclared);
}
