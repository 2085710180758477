// Note [The pointwise shortcut]
// For most calls of a pointwise op, ATen's meta function builds a TensorIterator only to find that the result is like
// the inputs. That is so if all tensors are contiguous and of one device, shape and floating-point dtype, and any other
// argument is at its default. Then the result's dtype depends on theirs alone. Each kernel learns it from the meta
// function on the first such call, and from then on skips that function.
#pragma once

#include <ATen/core/Tensor.h>

#include <array>
#include <atomic>

namespace npu {

// Whether a call's arguments are of that kind.
class Alike {
 public:
  template <class... Arguments>
  explicit Alike(const at::Tensor* out, const Arguments&... arguments) : out_(out) {
    if (!(admits(arguments) && ...) || !model_ || (out && !admits(*out))) model_ = nullptr;
  }

  // One of the tensors, or null if the shortcut does not apply.
  const at::Tensor* model() const { return model_; }

  // If it applies: whether one of them stands for a Python number.
  bool has_number() const { return has_number_; }

 private:
  bool admits(const at::Tensor& tensor);
  bool admits(const at::Scalar& number) const;
  bool admits(const auto&) const { return false; }

  const at::Tensor* const out_;
  const at::Tensor* model_ = nullptr;
  bool has_number_ = false;
};

// For one form of one op, the result dtype for each input dtype.
class ResultDtypes {
 public:
  std::optional<at::ScalarType> find(at::ScalarType input) const {
    const int known = results_[static_cast<size_t>(input)].load(std::memory_order_relaxed);
    return known ? std::optional(static_cast<at::ScalarType>(known - 1)) : std::nullopt;
  }

  void learn(at::ScalarType input, at::ScalarType result) {
    results_[static_cast<size_t>(input)].store(static_cast<int>(result) + 1, std::memory_order_relaxed);
  }

 private:
  std::array<std::atomic<int8_t>, c10::NumScalarTypes> results_{};
};

}  // namespace npu
