// The arithmetic of all the attention operators, on tensors laid out as [batch, heads, sequence, features].
#pragma once

#include "sim/ops/fused/define.h"

namespace npusim {

constexpr int64_t kCompressedMaskSize = 2048;

// Which keys each query sees. Modes are the interface's `sparseMode`.
struct Visibility {
  enum Mode : int64_t {
    kMaskAndBand = 0,
    kMask = 1,
    kCausalTopLeft = 2,
    kCausalBottomRight = 3,
    kBand = 4,
    kMaskAndPrefix = 5,
    kPrefix = 6
  };

  at::Tensor mask;  // true hides a key
  int64_t mode = kMaskAndBand;
  int64_t before = INT32_MAX;  // the band, in keys on either side of the diagonal
  int64_t after = INT32_MAX;
  Ints prefix = {};  // how many keys, in each sequence, all queries see

  // Whether the mask is a fixed triangle, which stands for one of any size.
  bool is_compressed() const { return mode >= kCausalTopLeft && mode != kMaskAndPrefix; }

  void check(int64_t queries, int64_t keys) const;

  // In phase two. Reads no more of the mask than there are scores.
  void check_triangle(int64_t queries, int64_t keys) const;

  // For `count` queries from `first`. Undefined if every key is seen.
  at::Tensor hidden(int64_t first, int64_t count, int64_t queries, int64_t keys) const;
};

struct Attention {
  at::Tensor query, key, value;
  at::Tensor bias;  // added before scaling
  Visibility visibility;
  double scale = 1;
  at::Tensor kept = {};  // the dropout mask as bool, of the scores' shape
  double keep_probability = 1;
  at::Tensor sink = {};  // one more score for each head, which has no value. It needs the statistics

  void check() const;

  // `max` and `sum` are each row's softmax statistics, repeated along a last dimension. They may be undefined.
  // A query that sees no key gives zeros.
  void forward(const at::Tensor& out, const at::Tensor& max, const at::Tensor& sum) const;

  void backward(const at::Tensor& dy, const at::Tensor& out, const at::Tensor& max, const at::Tensor& sum,
                const at::Tensor& dquery, const at::Tensor& dkey, const at::Tensor& dvalue, const at::Tensor& dbias,
                const at::Tensor& dsink) const;
};

// A view as [batch, heads, sequence, features] of a tensor in the layout BNSD, BSND, BSH or SBH.
at::Tensor heads_first(const at::Tensor& tensor, std::string_view layout, int64_t heads);

// The shape of attention's result, in the query's layout.
Shape attended_sizes(const at::Tensor& query, const at::Tensor& key, const at::Tensor& value);

// How many heads the keys have, given the queries'.
int64_t key_heads(const at::Tensor& query, const at::Tensor& key, std::string_view layout, int64_t heads);

}  // namespace npusim
