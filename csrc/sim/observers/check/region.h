// Exactly the bytes of an allocation that a view touches.
#pragma once

#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>

#include "sim/runtime/work.h"

namespace npusim::check {

// A run of bytes, repeated along each of some dimensions.
struct Region {
  struct Repeat {
    int64_t stride;
    int64_t count;
    auto operator<=>(const Repeat&) const = default;
  };

  Region(size_t begin, size_t end) : begin(static_cast<int64_t>(begin)), run(static_cast<int64_t>(end - begin)) {}
  explicit Region(const Span& span) : Region(span.offset(), span.offset() + span.size) {}
  Region(const Span& span, const at::Tensor& view);
  explicit Region(const Touch& touch) : Region(touch.view ? Region(touch.span, *touch.view) : Region(touch.span)) {}

  bool is_dense() const { return repeats.empty(); }
  int64_t end() const;
  bool overlaps(const Region& other) const;

  // Calls visit(offset) on the start of each run, until one returns true.
  bool any_run(c10::function_ref<bool(int64_t)> visit) const;

  auto operator<=>(const Region&) const = default;

  int64_t begin;
  int64_t run;
  std::vector<Repeat> repeats;  // by rising stride
};

}  // namespace npusim::check
