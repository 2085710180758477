// The host's tensors that a dry run has made up: see Note [Unknown values]. All other memory of the host's is known.
#pragma once

#include <ATen/core/Tensor.h>

#include "sim/runtime/memory.h"

namespace npusim::dry {

// Whether any tensor has ever been followed.
bool follows_host_tensors();

// These give a span for `Unknowns`, which has no allocation if the bytes are in no storage that is followed.
Span find_on_host(const void* bytes, size_t size);
Span find_on_host(const at::Tensor& tensor);

// Follows the tensor's storage for as long as it lives.
Span follow_on_host(const at::Tensor& tensor);

// Gives the tensor a stand-in, which costs memory only if the tensor is small.
void make_unknown_on_host(const at::Tensor& tensor);

}  // namespace npusim::dry
