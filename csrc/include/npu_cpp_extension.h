// What a C++ extension needs in order to call aclnn operators. docs/custom-operators.md describes it.
//
// The names here follow torch_npu's, so that one adapter compiles against either. Nothing under _detail/ is public.
#pragma once

#include <ATen/ATen.h>
#include <ATen/DeviceGuard.h>
#include <torch/library.h>

#include "_detail/ops/launch.h"
#include "_detail/runtime/stream.h"
#include "torch_npu/csrc/core/npu/NPUStream.h"

// EXEC_NPU_CMD(aclnnAdd, self, other, alpha, result);
#define EXEC_NPU_CMD(...) NPU_DETAIL_LAUNCH(kUnnamed, __VA_ARGS__)
#define EXEC_NPU_CMD_EXT(...) EXEC_NPU_CMD(__VA_ARGS__)
