#pragma once

#include <ATen/native/Resize.h>
#include <ATen/native/TensorFactories.h>

#include "ops/row.h"
#include "runtime/generator.h"

namespace npu::kernels {

using OptionalGenerator = std::optional<at::Generator>;

// The seed and offset with which to fill `out`.
Philox draw(const OptionalGenerator& generator, const Tensor& out);

// Whether ops on the tensor's device now go into a graph.
bool is_captured(const Tensor& tensor);

// One bit for each of `count` elements, set if the element is kept.
Tensor dropout_mask(const Tensor& model, int64_t count, double keep_probability, const Philox& philox);

// Uniform numbers in (0, 1), of the shape of `self` and at least float32.
Tensor open_uniform(const Tensor& self, const OptionalGenerator& generator);

}  // namespace npu::kernels
