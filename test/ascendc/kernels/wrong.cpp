// Kernels with a bug each. A comment marks the line that its finding has to name.
#include "kernel_operator.h"

using namespace AscendC;

// One tile of 64 floats has come on chip.
struct Tile {
  Tile(GM_ADDR x, GM_ADDR y) {
    source.SetGlobalBuffer((__gm__ float*)x);
    target.SetGlobalBuffer((__gm__ float*)y);
    pipe.InitBuffer(arriving, 2, 256);
    pipe.InitBuffer(spare, 1024);
    in = arriving.AllocTensor<float>();  // oldest
    DataCopy(in, source, 64);
    arriving.EnQue(in);
    in = arriving.DeQue<float>();
    out = spare.Get<float>();
  }

  GlobalTensor<float> source, target;
  TPipe pipe;
  TQue<TPosition::VECIN, 2> arriving;
  TBuf<> spare;
  LocalTensor<float> in, out;
};

#define KERNEL(name) extern "C" __global__ __aicore__ void name(GM_ADDR x, GM_ADDR y)

KERNEL(overflow) {
  Tile tile(x, y);
  TBuf<> large;
  tile.pipe.InitBuffer(large, 200 * 1024);
  Duplicate(large.Get<float>(), 0.0f, 50 * 1024);  // overflow
}

KERNEL(misaligned) {
  Tile tile(x, y);
  Abs(tile.out, tile.in[3], 8);  // misaligned
}

KERNEL(leak) {
  Tile tile(x, y);
  for (int i = 0; i < 2; ++i) tile.arriving.AllocTensor<float>();  // leak
}

KERNEL(empty_queue) {
  Tile(x, y).arriving.DeQue<float>();  // empty_queue
}

KERNEL(unset_flag) {
  SetFlag<HardEvent::MTE2_V>(0);
  WaitFlag<HardEvent::MTE2_V>(1);  // unset_flag
}

KERNEL(lonely) {
  if (GetBlockIdx() == 1) SyncAll();  // lonely
}

KERNEL(spin) {
  Tile tile(x, y);
  while (GetBlockIdx() == 1 && tile.source.GetValue(0) != -1) continue;  // spin
}

KERNEL(spin_with_no_call) {  // spin_with_no_call
  while (GetBlockIdx() == 1 && *(volatile __gm__ float*)x != -1) continue;
}

KERNEL(null_pointer) {  // null_pointer
  if (GetBlockIdx() == 1) *(volatile __gm__ float*)nullptr = 1;
}

int descend(volatile char* above) {
  volatile char frame[4096] = {above[0]};
  return descend(frame) + frame[1];
}

KERNEL(recursion) {  // recursion
  if (GetBlockIdx() == 1) descend((char*)x);
}

KERNEL(aborting) {  // aborting
  if (GetBlockIdx() == 1) abort();
}

KERNEL(wild) {
  Tile(x, y).target.SetValue(uint64_t{1} << 40, 0);  // wild
}

KERNEL(overrun) {
  Tile tile(x, y);
  PipeBarrier<PIPE_ALL>();
  DataCopy(tile.target, tile.in, 64);  // overrun
}

extern "C" __global__ __aicore__ void counted(GM_ADDR x, GM_ADDR y, GM_ADDR count) {
  overrun(x, y);
  GlobalTensor<float> results;
  results.SetGlobalBuffer((__gm__ float*)count);
  results.SetValue(0, 64);
}

KERNEL(race) {
  Tile tile(x, y);
  Abs(tile.out, tile.in, 64);           // racer
  DataCopy(tile.target, tile.out, 64);  // race
}

KERNEL(refill) {
  Tile tile(x, y);
  Abs(tile.out, tile.in, 64);
  DataCopy(tile.in, tile.source, 64);  // refill
}

KERNEL(stale) {
  Tile tile(x, y);
  Add(tile.out, tile.in, tile.out[64], 64);  // origin
  PipeBarrier<PIPE_ALL>();
  DataCopy(tile.target, tile.out, 64);  // stale
}

KERNEL(stale_scalar) {
  Tile tile(x, y);
  tile.out.GetValue(5);  // stale_scalar
}

KERNEL(partial_block) {
  Tile tile(x, y);
  PipeBarrier<PIPE_ALL>();
  DataCopy(tile.target, tile.in, 61);  // partial_block
}

KERNEL(unsettled_mask) {
  Tile tile(x, y);
  SetVectorMask<float>(8);
  Abs(tile.out, tile.in, 64);
  Abs<float, false>(tile.out, tile.in, MASK_PLACEHOLDER, 1, {});
  tile.out.GetValue(0);  // unsettled_mask
}

KERNEL(overread) {
  Tile tile(x, y);
  DataCopy(tile.out, tile.source, 256);  // overread
}

KERNEL(undeclared) {
  Tile tile(x, y);
  tile.target.SetGlobalBuffer((__gm__ float*)y, 10);
  tile.target.SetValue(63, 0);  // undeclared
}

KERNEL(reserve) {
  TPipe pipe;
  TBuf<> large;
  pipe.InitBuffer(large, 200 * 1024);  // reserve
}

KERNEL(divide) {  // divide
  volatile int64_t zero = 0;
  volatile uint32_t seven = 7;
  ((__gm__ float*)y)[0] = seven % static_cast<uint32_t>(zero) + seven / zero;
}

// Garbage lanes that are selected away, ordered by a read of the scalar unit's.
KERNEL(harmless) {
  Tile tile(x, y);
  const LocalTensor<uint8_t> bits = tile.out[128].ReinterpretCast<uint8_t>();
  CompareScalar(bits, tile.in, -1e9f, CMPMODE::GT, 64);
  Select(tile.out, bits, tile.in, tile.out[64], SELMODE::VSEL_TENSOR_TENSOR_MODE, 64);
  if (tile.out.GetValue(0) > -1e9f) DataCopy(tile.target, tile.out, 64);
}
