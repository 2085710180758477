// Defines the legacy operators: see sim/aclnn/legacy.h.
#pragma once

#include "sim/aclnn/legacy.h"
#include "sim/ops/kernel.h"

// Its body has the LegacyCall as `c`.
#define SIM_LEGACY(type, inputs, ...) \
  const bool type##_is_defined = LegacyCall::define(#type, inputs, [](LegacyCall& c) { __VA_ARGS__; })

// A description that no aclnn name stands for. It is used as kName.
#define SIM_UNLISTED_OP(name, parameters, results, ...)      \
  Results name##_results(Call& call, SIM_LIST_ parameters) { \
    return results;                                          \
  }                                                          \
  void name##_kernel(Call& call, SIM_LIST_ parameters) {     \
    __VA_ARGS__;                                             \
  }                                                          \
  const Operator k##name = detail::describe(#name, name##_results, name##_kernel, #parameters, false)
