// Host memory for a kernel's temporaries. malloc gives large blocks back to the system as they are freed, so each
// kernel would fault its pages in afresh. A few blocks, of a bounded total, are kept instead.
#pragma once

#include <ATen/core/Tensor.h>

namespace npusim {

// As at::empty_like.
at::Tensor scratch_like(const at::Tensor& tensor, at::ScalarType dtype);

// The same, contiguous.
at::Tensor scratch(c10::IntArrayRef sizes, at::ScalarType dtype);

}  // namespace npusim
