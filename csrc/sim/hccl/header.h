// Note [Ranks compare headers]
// Given ranks that disagree, Gloo aborts the process or returns wrong numbers. So before any payload moves, ranks
// exchange a fixed-size description of what each has called.
#pragma once

#include <ATen/core/Tensor.h>

#include "ascend/hccl.h"

namespace npusim::hccl {

enum class Kind : int64_t {
  kAllReduce,
  kReduce,
  kReduceScatter,
  kBroadcast,
  kAllGather,
  kScatter,
  kAlltoAll,
  kAlltoAllV,
  kBarrier,
  kSend,
  kRecv,
  kFused,  // an operator that communicates, whose name and shapes are the purpose
};

struct Header {
  static constexpr int64_t kNone = -1;
  static constexpr size_t kPurposeBytes = 128;

  Kind kind;
  int64_t dtype = kNone;
  int64_t count = kNone;
  int64_t op = kNone;
  int64_t root = kNone;                       // or the peer
  std::array<char, kPurposeBytes> purpose{};  // see npusimDescribeNextCollective

  const char* name() const;
  const char* reduction() const;

  // "HcclAllReduce(4 x float32, sum)"
  std::string describe() const;

  at::Tensor pack() const;
  static Header unpack(const at::Tensor& words);
};

// Throws for a number that is no HcclDataType.
at::ScalarType scalar_type(int64_t dtype);

}  // namespace npusim::hccl
