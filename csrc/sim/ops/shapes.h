// The pieces of which shape functions are made.
//
// Where ATen has a meta function for an operator, the shape function calls it. The exceptions are the operators that a
// model calls all the time, for which making a meta tensor would cost as much as a small kernel.
#pragma once

#include "sim/aclnn/define.h"

namespace npusim {

using Shape = c10::DimVector;

// These sizes, in a dtype that can hold the model's values; or in any dtype.
Result shaped(Ints sizes, In model);
Result shaped(Ints sizes, DtypeSet dtypes = kAnyDtype);

// The same for a result that has fractions, whatever its inputs are.
Result fractional(Ints sizes);

// For an output whose size depends on data, or whose layout is a card's secret.
Result room_for(Ints sizes, DtypeSet dtypes = kAnyDtype);

Result unwritten();
Result if_wanted(bool wanted, Result result);

// For where clients differ on an output's shape, and so show that a card takes both.
Result either(In out, Result first, Result second);

template <class... Each>
Results several(Each&&... each) {
  Results results;
  (results.emplace_back(std::forward<Each>(each)), ...);
  return results;
}

// Each output has the shape that the client gave it, as for a fill.
Results as_given(Call& call);

// The shape to which the inputs broadcast: in any dtype, in one that holds every input, or in one with fractions too.
// The last two, like lists_alike, also say that the kernel works element by element.
Result broadcast(Call& call);
Result pointwise(Call& call);
Result pointwise_float(Call& call);

// The target's own shape, to which the inputs must broadcast.
Result broadcast_to(Call& call, In target);

// Every input has the shape of the first, and so has the result.
Result alike(Call& call);

// Lists have one length, their members at one position one shape, and so have the outputs there.
Results lists_alike(Call& call);

// The gradient of `self`, given that of a result with these sizes.
Result gradient(Call& call, In self, In grad, Ints result_sizes);

// An empty list of dimensions means all of them.
Shape reduced(In self, Ints dims, bool keep);

// The same for a reduction, such as max, that has no value for no elements.
Shape reduced_nonempty(In self, Ints dims, bool keep);

// Like `self`, of which `dim` must be a dimension.
Result along(In self, int64_t dim);

Shape concat(Ints first, Ints second);
Shape with_size(Ints sizes, int64_t dim, int64_t size);

// For a gate, which takes the two halves of a dimension.
Shape halved(In self, int64_t dim);

// The sizes before the last `count` dimensions.
Ints leading(In self, int64_t count);

// An absent tensor passes each of these.
void expect_shape(Call& call, In tensor, Ints sizes);
void expect_numel(Call& call, In tensor, int64_t count);
void expect_rank(Call& call, In tensor, int64_t lowest, int64_t highest);
void expect_broadcasts(Call& call, In tensor, Ints sizes);

}  // namespace npusim
