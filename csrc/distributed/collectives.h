// HCCL's collectives on tensors of any strides and dtype. Each runs on the current stream.
//
// Note [What is handled above the interface]
// HCCL takes dense buffers and a few dtypes. Other tensors are packed and unpacked around the call. A dtype that HCCL
// lacks travels as bytes. For a reduction, bool and uint8 are widened to int32, complex numbers are pairs of reals, the
// sum of bools is their maximum, and an average or premultiplied sum is a sum with a scaling. A product of
// int16 or bfloat16, which an Atlas A2 lacks, is taken in int32 or float32.
//
// Note [Ranks compare what was asked]
// Several of c10d's calls become one of HCCL's: a barrier is an all-reduce, and an average a sum. Ranks that mix them
// would get wrong numbers and no error. So the simulator is told the call behind each collective, and compares that
// too.
#pragma once

#include <ATen/core/Tensor.h>

#include <torch/csrc/distributed/c10d/Types.hpp>

#include "ascend/hccl.h"

namespace npu::hccl {

struct Group {
  HcclComm comm;
  int rank;
  int size;
  std::string_view call = {};  // c10d's name for what was asked, without regard to how its tensors are passed
};

// Throws for what a card cannot reduce. Ranks call this before they look for each other, so that all fail alike.
void check_reducible(const at::Tensor& tensor, const c10d::ReduceOp& op);
void check_all_reducible(const at::Tensor& tensor, const c10d::ReduceOp& op);

void all_reduce(Group group, const at::Tensor& tensor, const c10d::ReduceOp& op);
void reduce(Group group, const at::Tensor& tensor, const c10d::ReduceOp& op, int root);
void reduce_scatter(Group group, const at::Tensor& out, const at::Tensor& in, const c10d::ReduceOp& op);
void broadcast(Group group, const at::Tensor& tensor, int root);
void all_gather(Group group, const at::Tensor& out, const at::Tensor& in);
void scatter(Group group, const at::Tensor& out, const at::Tensor& in, int root);

// The counts are of elements, for each rank.
void all_to_all(Group group, const at::Tensor& out, const at::Tensor& in, c10::IntArrayRef out_counts,
                c10::IntArrayRef in_counts);

struct Transfer {
  at::Tensor tensor;
  int peer;
  bool sends;
};

void transfer(Group group, const Transfer& one);
void transfer_batch(Group group, const std::vector<Transfer>& batch);

// Tensors end to end in one, and back.
at::Tensor flatten(at::TensorList tensors);
void unflatten(at::TensorList tensors, const at::Tensor& flat);

}  // namespace npu::hccl
