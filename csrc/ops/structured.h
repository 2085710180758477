// The base of generated kernels whose shapes, dtypes and errors come from one of ATen's meta functions.
#pragma once

#include <ATen/TensorIterator.h>
#include <ATen/TensorMeta.h>

#include <array>
#include <forward_list>

#include "ops/devices.h"
#include "ops/empty.h"
#include "ops/shortcut.h"
#include "ops/wheel_results.h"
#include "torch_version.h"

namespace npu {

enum class Form { kFunctional, kInPlace, kOut };

// Checks an output that the caller gave, and resizes it if its form allows.
void prepare_output(Form form, const at::Tensor& out, c10::IntArrayRef sizes, c10::IntArrayRef strides,
                    const at::TensorOptions& options);

// The out= or in-place form of an op that has only a functional kernel.
void write_output(Form form, const at::Tensor& out, const at::Tensor& result);

// The out= form of one of the few such ops whose result ATen casts to the dtype of `out`.
void write_cast(const at::Tensor& out, const at::Tensor& result);

// A host scalar as a 0-dim tensor of `dtype` on `device`, without a wait.
at::Tensor upload_scalar(const at::Tensor& scalar, at::ScalarType dtype, c10::Device device);

// Whether `other` can go to an operator as a number without changing `dtype`, in which it computes.
bool goes_as_number(const at::Tensor& other, const at::Tensor& beside, at::ScalarType dtype);

template <class Meta, size_t kOutputs>
class Structured : public Meta {
 public:
  Structured(const char* op, Form form, std::array<const at::Tensor*, kOutputs> given)
      : op_(op), form_(form), given_(given) {}

  const at::Tensor& maybe_get_output(int64_t i) final { return given_[i] ? *given_[i] : created_[i]; }

  // aclnn writes through any strides, so an output that ATen wants in one exact layout needs no stand-in.
  void set_output_strided(int64_t i, c10::IntArrayRef sizes, c10::IntArrayRef strides,
                          at::TensorOptions options NPU_NAMES_PARAMETER) final {
    set_output_raw_strided(i, sizes, strides, options NPU_NO_NAMES);
  }

  void set_output_raw_strided(int64_t i, c10::IntArrayRef sizes, c10::IntArrayRef strides,
                              at::TensorOptions options NPU_NAMES_PARAMETER) final {
    if (given_[i]) {
      prepare_output(form_, *given_[i], sizes, strides, options);
    } else if (has_contiguous_result(op_)) {
      created_[i] = new_tensor(sizes, {}, options.memory_format(std::nullopt));
    } else {
      created_[i] = new_tensor(sizes, strides, options);
      judge_new_tensor(op_, created_[i], options.memory_format_opt(), /*own_depth=*/1, as_iterator());
    }
    if constexpr (kIsIterator) at::TensorIteratorBase::set_output_raw_strided(i, sizes, strides, options NPU_NO_NAMES);
  }

  at::Tensor take(size_t i) { return std::move(created_[i]); }

 protected:
  static constexpr bool kIsIterator = std::is_base_of_v<at::TensorIteratorBase, Meta>;

  bool in_place() const { return form_ == Form::kInPlace; }

  // Runs `meta`, or stands in for it: see Note [The pointwise shortcut].
  void with_shortcut(std::array<ResultDtypes, 3>& by_form, c10::function_ref<void()> meta, const auto&... arguments) {
    const Alike alike(given_[0], arguments...);
    const at::Tensor* model = alike.model();
    ResultDtypes& known = by_form[static_cast<size_t>(form_)];
    const auto dtype = model ? known.find(model->scalar_type()) : std::nullopt;
    if (!dtype) {
      meta();
      if (model) known.learn(model->scalar_type(), maybe_get_output(0).scalar_type());
      return;
    }
    if constexpr (kIsIterator) this->common_dtype_ = model->scalar_type();
    may_have_host_scalars_ = alike.has_number();
    if (!given_[0]) created_[0] = new_tensor_like(*model, *dtype);
  }

  bool is_number(const at::Tensor& other, const at::Tensor& beside) const {
    return may_have_host_scalars_ && goes_as_number(other, beside, this->common_dtype_);
  }

  // An input of a pointwise op, where a host scalar is allowed.
  const at::Tensor& operand(const at::Tensor& input) {
    if constexpr (kIsIterator) {
      if (may_have_host_scalars_) return on_device(input);
    }
    return input;
  }

  // An input in the dtype in which the op computes, for a row that is composed of other ops.
  at::Tensor promoted(const at::Tensor& input) { return operand(input).to(this->common_dtype_); }

 private:
  const at::TensorIteratorBase* as_iterator() const {
    if constexpr (kIsIterator) return this;
    return nullptr;
  }

  C10_NOINLINE const at::Tensor& on_device(const at::Tensor& input) {
    if (!is_host_scalar(input) || this->common_dtype_ == at::ScalarType::Undefined) return input;
    return uploaded_.emplace_front(upload_scalar(input, this->common_dtype_, maybe_get_output(0).device()));
  }

  const char* const op_;
  const Form form_;
  bool may_have_host_scalars_ = true;
  const std::array<const at::Tensor*, kOutputs> given_;
  std::array<at::Tensor, kOutputs> created_;
  std::forward_list<at::Tensor> uploaded_;
};

// The meta function of a pointwise op for which ATen has none. A row picks the result's dtype by the one it calls.
class PointwiseMeta : public at::TensorIteratorBase {
 protected:
  using Inputs = std::initializer_list<std::reference_wrapper<const at::Tensor>>;

  void pointwise(const auto&... inputs) { configure({inputs...}, Result::kPromoted); }
  void pointwise_float(const auto&... inputs) { configure({inputs...}, Result::kFloating); }
  void pointwise_real(const at::Tensor& input) {
    configure({input}, input.is_complex() ? Result::kReal : Result::kPromoted);
  }
  void pointwise_bool(const auto&... inputs) { configure({inputs...}, Result::kBool); }

 private:
  enum class Result { kPromoted, kFloating, kReal, kBool };
  void configure(Inputs inputs, Result result);
};

// ATen's meta functions take optional arguments by reference types of their own.
inline at::OptionalTensorRef by_reference(const std::optional<at::Tensor>& tensor) {
  return tensor && tensor->defined() ? at::OptionalTensorRef(*tensor) : at::OptionalTensorRef();
}

inline at::OptionalScalarRef by_reference(const std::optional<at::Scalar>& scalar) {
  return scalar ? at::OptionalScalarRef(&*scalar) : at::OptionalScalarRef();
}

}  // namespace npu
