// Kernels with no bug.
#include "kernel_operator.h"

using namespace AscendC;

constexpr uint32_t kTile = 2048;

// The host's headers have one of these names, and the simulator's the other.
constexpr float FLT_MAX = 1;
constexpr int ONE_BLK_FLOAT_NUM = 8;
static_assert(FLT_MAX + ONE_BLK_FLOAT_NUM == 9);

template <class T>
__global__ __aicore__ void add(GM_ADDR x, GM_ADDR y, GM_ADDR z, uint32_t n) {
  GlobalTensor<T> left, right, sum;
  left.SetGlobalBuffer((__gm__ T*)x, n);
  right.SetGlobalBuffer((__gm__ T*)y, n);
  sum.SetGlobalBuffer((__gm__ T*)z, n);
  TPipe pipe;
  TQue<TPosition::VECIN, 2> lefts, rights;
  TQue<TPosition::VECOUT, 2> sums;
  pipe.InitBuffer(lefts, 2, kTile * sizeof(T));
  pipe.InitBuffer(rights, 2, kTile * sizeof(T));
  pipe.InitBuffer(sums, 2, kTile * sizeof(T));

  for (uint32_t at = GetBlockIdx() * kTile; at < n; at += GetBlockNum() * kTile) {
    const uint32_t count = min(n - at, kTile);
    const DataCopyExtParams span{1, static_cast<uint32_t>(count * sizeof(T)), 0, 0, 0};
    LocalTensor<T> a = lefts.AllocTensor<T>(), b = rights.AllocTensor<T>();
    DataCopyPad(a, left[at], span, {});
    DataCopyPad(b, right[at], span, {});
    lefts.EnQue(a);
    rights.EnQue(b);

    a = lefts.DeQue<T>();
    b = rights.DeQue<T>();
    LocalTensor<T> c = sums.AllocTensor<T>();
    Add(c, a, b, kTile);
    sums.EnQue(c);
    lefts.FreeTensor(a);
    rights.FreeTensor(b);

    c = sums.DeQue<T>();
    DataCopyPad(sum[at], c, span);
    sums.FreeTensor(c);
  }
}

extern "C" __global__ __aicore__ void add_floats(GM_ADDR x, GM_ADDR y, GM_ADDR z, uint32_t n) {
  add<float>(x, y, z, n);
}

struct Pair {
  int32_t first;
  float second;
};

namespace inner::most {

// The C library has this name too.
extern "C" __global__ __aicore__ void hypot(__gm__ double* out, int8_t a, uint64_t b, bool c, half d, bfloat16_t e,
                                            float f, Pair pair, GM_ADDR tiling, GM_ADDR absent) {
  GET_TILING_DATA_WITH_STRUCT(Pair, data, tiling);
  const double values[] = {double(a),          double(b),   double(c),          double(d),
                           float(e),           f,           double(pair.first), pair.second,
                           double(data.first), data.second, double(!absent),    double(TILING_KEY_IS(010))};
  for (const double value : values) *out++ = value;
}

}  // namespace inner::most

// Each block takes its neighbour's number, in each of the ways to wait for it.
extern "C" __global__ __aicore__ void rotate(GM_ADDR out, GM_ADDR workspace, int way) {
  GlobalTensor<int32_t> results, shared;
  results.SetGlobalBuffer((__gm__ int32_t*)out);
  shared.SetGlobalBuffer((__gm__ int32_t*)GetUserWorkspace(GetSysWorkSpacePtr()));
  const int64_t next = (GetBlockIdx() + 1) % GetBlockNum();
  shared.SetValue(GetBlockIdx(), GetBlockIdx() + 1);
  if (way == 0) {
    SyncAll();
  } else if (way == 1) {
    IBSet(shared, LocalTensor<int32_t>(), GetBlockIdx(), 0);
    IBWait(shared, LocalTensor<int32_t>(), next, 0);
  } else if (way == 2) {
    CrossCoreSetFlag<0, PIPE_MTE3>(3);
    CrossCoreWaitFlag(3);
  } else if (way == 3) {
    while (shared.GetValue(next) == 0) continue;
  } else {
    while (((volatile __gm__ int32_t*)workspace)[next] == 0) continue;
  }
  results.SetValue(GetBlockIdx(), shared.GetValue(next));
}

// A block's cube core adds up what its two vector cores leave, and they both take the sum.
extern "C" __global__ __aicore__ void mixed(__gm__ int32_t* out, __gm__ int32_t* workspace) {
  KERNEL_TASK_TYPE_DEFAULT(KERNEL_TYPE_MIX_AIC_1_2);
  if ASCEND_IS_AIV {
    out[GetBlockIdx()] = 10 * GetBlockIdx() + GetSubBlockIdx();
    CrossCoreSetFlag<2, PIPE_MTE3>(1);
    CrossCoreWaitFlag(2);
    out[GetBlockIdx()] = workspace[GetBlockIdx() / GetTaskRation()];
  } else {
    CrossCoreWaitFlag(1);
    workspace[GetBlockIdx()] = out[2 * GetBlockIdx()] + out[2 * GetBlockIdx() + 1];
    CrossCoreSetFlag<2, PIPE_MTE3>(2);
  }
}

extern "C" __global__ __aicore__ void accumulate(GM_ADDR out, int way) {
  GlobalTensor<float> total;
  total.SetGlobalBuffer((__gm__ float*)out);
  TPipe pipe;
  TBuf<> buffer;
  pipe.InitBuffer(buffer, 32);
  Duplicate(buffer.Get<float>(), block_idx - 1.0f, 8);
  const TEventID event = GetTPipePtr()->FetchEventID(HardEvent::V_MTE3);
  SetFlag<HardEvent::V_MTE3>(event);
  WaitFlag<HardEvent::V_MTE3>(event);
  if (way == 0) SetAtomicAdd<float>();
  if (way == 1) SetAtomicMax<float>();
  if (way == 2) SetAtomicMin<float>();
  DataCopy(total, buffer.Get<float>(), 8);
}

extern "C" __global__ __aicore__ void follow_table(__gm__ uint64_t* table) {
  GlobalTensor<float> first, second;
  first.SetGlobalBuffer((__gm__ float*)table[0]);
  second.SetGlobalBuffer((__gm__ float*)table[1]);
  second.SetValue(1, first.GetValue(2));
}

extern "C" __global__ __aicore__ void speak(GM_ADDR x) {
  GlobalTensor<half> values;
  values.SetGlobalBuffer((__gm__ half*)x);
  printf("block %d has %.2f\n", GetBlockIdx(), values.GetValue(GetBlockIdx()));
  if (GetBlockIdx() == 1) DumpTensor(values, 7, 2);
}

#ifndef ASCENDC_CPU_DEBUG
void launch_add(uint32_t blocks, void* stream, uint8_t* x) {
  add_floats<<<blocks, nullptr, stream>>>(x, x, x, 8);
}
#endif
