// Note [Borrowed kernels]
// Sparse and quantized tensors have dispatch keys of their own. Many of ATen's CPU kernels for them never touch an
// element: they arrange dense tensors and call dense ops, and so work on any device. Those are borrowed as they are.
#pragma once

#include <torch/library.h>

namespace npu {

// Gives `library` every op that has a kernel for `cpu_key` and that it lacks. Pointwise ops if `with_pointwise`, and
// those in `portable`, are borrowed, and the others fall back. Each list has names such as "add" or "add.out", between
// spaces.
void register_remaining_ops(torch::Library& library, c10::DispatchKey cpu_key, bool with_pointwise,
                            std::string_view portable, std::string_view not_portable = {});

// Registers the kernel that an op has for dense CPU tensors.
void borrow_dense(torch::Library& library, const char* op);

}  // namespace npu
