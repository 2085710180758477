// The one way to call an aclnn operator:
//
//   NPU_LAUNCH(aclnnAdd, self, other, alpha, out);
//
// Tensors, scalars, arrays and dtypes become descriptors. Anything else is passed as it is, so the C++ type of a number
// must be the C parameter's. The operator runs on the current stream of its tensors' device.
//
// This header is installed for extensions, with those that it includes, hence the relative paths.
#pragma once

#include <ATen/core/List.h>
#include <ATen/core/Tensor.h>
#include <c10/util/SmallVector.h>

#include <array>
#include <string>
#include <vector>

#include "../ascend/aclnn.h"

#define NPU_LAUNCH(name, ...)                          \
  do {                                                 \
    static const ::npu::Operator npu_operator_(#name); \
    ::npu::launch(npu_operator_, __VA_ARGS__);         \
  } while (false)

#pragma GCC visibility push(default)
namespace npu {

class LaunchError : public c10::Error {
 public:
  LaunchError(const std::string& message, bool refused);

  // The runtime lacks the operator or turned its arguments down. Nothing ran, so the CPU may be tried instead.
  bool refused() const { return refused_; }

 private:
  bool refused_;
};

[[noreturn]] void refuse(const std::string& reason);

struct Operator {
  explicit Operator(const char* name);

  const char* name;
  void* plan;  // null, like `run`, if the runtime lacks the operator
  void* run;
};

// An output whose shape depends on data. Allocate `tensor` for the worst case; the launch waits, and shrinks it.
struct Resizable {
  const at::Tensor& tensor;
};

class Launch {
 public:
  explicit Launch(const Operator& op);
  Launch(const Launch&) = delete;
  ~Launch();

  // First pass: finds the device, and which tensors are written.
  void note(const at::Tensor& tensor);
  void note(at::TensorList tensors);
  void note(Resizable output) { note(output.tensor); }
  void note(const std::optional<at::Tensor>& tensor) { tensor ? note(*tensor) : void(); }

  // Second pass.
  aclTensor* convert(const at::Tensor& tensor);
  aclTensor* convert(Resizable output);
  aclTensorList* convert(at::TensorList tensors);
  aclScalar* convert(const at::Scalar& scalar);
  aclScalarList* convert(c10::ArrayRef<at::Scalar> scalars);
  aclIntArray* convert(c10::IntArrayRef values);
  aclIntArray* convert(c10::SymIntArrayRef values);
  aclIntArray* convert(c10::OptionalIntArrayRef values) { return values ? convert(*values) : nullptr; }
  aclIntArray* convert(c10::OptionalArrayRef<c10::SymInt> values) { return values ? convert(*values) : nullptr; }
  aclFloatArray* convert(c10::ArrayRef<float> values);
  aclFloatArray* convert(c10::ArrayRef<double> values);
  aclBoolArray* convert(c10::ArrayRef<bool> values);
  aclBoolArray* convert(const c10::List<bool>& values) { return convert(values.vec()); }
  aclBoolArray* convert(const std::vector<bool>& values) {
    return convert(c10::ArrayRef<bool>(c10::SmallVector<bool, 8>(values.begin(), values.end())));
  }
  aclDataType convert(c10::ScalarType type);
  const char* convert(std::string_view text);

  // Takes the status of the first phase, and runs the second.
  void finish(aclnnStatus planned);

  uint64_t workspace_size = 0;
  aclOpExecutor* executor = nullptr;

 private:
  struct Owned {
    const void* descriptor;
    aclnnStatus (*destroy)(const void*);
  };

  template <class Descriptor>
  Descriptor* own(Descriptor* descriptor, aclnnStatus (*destroy)(const Descriptor*));
  aclTensor* describe(const at::Tensor& tensor);
  const at::Tensor& usable(const at::Tensor& tensor);
  void wait_and_shrink_outputs(c10::Stream stream);

  const Operator& op_;
  c10::DeviceIndex device_ = -1;
  const at::Tensor* first_ = nullptr;
  const at::Tensor* last_ = nullptr;
  c10::SmallVector<Owned, 12> owned_;
  c10::SmallVector<at::Tensor, 2> temporaries_;
  std::vector<std::pair<at::Tensor, aclTensor*>> resizable_;
  std::vector<std::unique_ptr<std::string>> texts_;
};

namespace detail {

template <class T>
concept Plain = std::is_arithmetic_v<T> || std::is_pointer_v<T> || std::is_null_pointer_v<T> ||
                (std::is_enum_v<T> && !std::is_same_v<T, c10::ScalarType>);

template <class T>
concept Sequence = requires(const T& items) { c10::ArrayRef<typename T::value_type>(items.data(), items.size()); } &&
                   !std::is_same_v<typename T::value_type, char>;

template <class T>
void note(Launch& launch, const T& argument) {
  if constexpr (std::is_same_v<T, at::Tensor> || std::is_same_v<T, std::optional<at::Tensor>> ||
                std::is_same_v<T, Resizable>) {
    launch.note(argument);
  } else if constexpr (Sequence<T> && std::is_convertible_v<T, at::TensorList>) {
    launch.note(at::TensorList(argument));
  }
}

template <class T>
auto convert(Launch& launch, const T& argument) {
  if constexpr (Plain<std::decay_t<T>>) {
    return argument;
  } else if constexpr (std::is_same_v<T, c10::SymInt>) {
    return argument.expect_int();
  } else if constexpr (std::is_same_v<T, std::string>) {
    return argument.c_str();
  } else if constexpr (Sequence<T>) {
    return launch.convert(c10::ArrayRef<typename T::value_type>(argument.data(), argument.size()));
  } else {
    return launch.convert(argument);
  }
}

template <class T>
auto convert(Launch& launch, const std::optional<T>& argument) {
  using Converted = decltype(convert(launch, *argument));
  static_assert(std::is_pointer_v<Converted>, "an optional number has no C form: pass value_or(default)");
  return argument ? convert(launch, *argument) : Converted();
}

}  // namespace detail

template <class... Arguments>
void launch(const Operator& op, const Arguments&... arguments) {
  Launch call(op);
  (detail::note(call, arguments), ...);
  using Plan = aclnnStatus (*)(decltype(detail::convert(call, arguments))..., uint64_t*, aclOpExecutor**);
  call.finish(
      reinterpret_cast<Plan>(op.plan)(detail::convert(call, arguments)..., &call.workspace_size, &call.executor));
}

}  // namespace npu
#pragma GCC visibility pop
