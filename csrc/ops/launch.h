// The one way to call an aclnn operator:
//
//   NPU_LAUNCH(aclnnAdd, self, other, alpha, Out(out));
//
// Tensors, scalars, arrays and dtypes become descriptors. Anything else is passed as it is, so the C++ type of a number
// must be the C parameter's. The operator runs on the current stream of its tensors' device.
//
// Note [What an extension's binary holds]
// This header is installed for extensions, with those that it includes, hence the relative paths. An extension compiles
// in the templates below and the signatures that they call, but no layout of ours: Operator and Launch are opaque. To
// change or remove a signature, raise the number in the library's name, so that older extensions fail to load.
// torch 2.10 compiles extensions as C++17, so these headers use nothing later.
#pragma once

#include <ATen/core/List.h>
#include <ATen/core/Tensor.h>
#include <c10/util/FunctionRef.h>
#include <c10/util/SmallVector.h>

#include <array>
#include <string>
#include <vector>

#include "../ascend/aclnn.h"

#define NPU_LAUNCH(name, ...) NPU_DETAIL_LAUNCH(kNamed, name, __VA_ARGS__)

#define NPU_DETAIL_LAUNCH(outputs, name, ...)                                           \
  do {                                                                                  \
    static const auto& npu_operator_ = ::npu::detail::find_operator(#name);             \
    ::npu::detail::launch<::npu::detail::Outputs::outputs>(npu_operator_, __VA_ARGS__); \
  } while (false)

#pragma GCC visibility push(default)
namespace npu {

class LaunchError : public c10::Error {
 public:
  LaunchError(const std::string& message, bool refused);

  // The runtime lacks the operator or turned its arguments down. Nothing ran, and another way may be tried.
  bool refused() const;

 private:
  bool refused_;
};

[[noreturn]] void refuse(const std::string& reason);

// A tensor, optional tensor or list that the operator writes, whether or not it also reads it. An input may be replaced
// by a copy that the operator can read; an output never is.
template <class T>
struct Out {
  explicit Out(const T& value) : value(value) {}
  const T& value;
};

// An output whose shape depends on data. Allocate `tensor` for the worst case; the launch waits, and shrinks it.
struct Resizable {
  const at::Tensor& tensor;
};

namespace detail {

struct Operator;
class Launch;

// The source of an extension, which also compiles against torch_npu, has no way to name its outputs.
enum class Outputs { kNamed, kUnnamed };

const Operator& find_operator(const char* name);

// Runs both phases. `plan` notes and converts the arguments, and calls the first phase, which it is given.
void run(const Operator& op, Outputs outputs,
         c10::function_ref<aclnnStatus(Launch&, void* first_phase, uint64_t*, aclOpExecutor**)> plan);

// First pass: finds the device. True once the launch needs to see no more tensors.
bool note_tensors(Launch& launch, at::TensorList tensors);

// Second pass.
aclTensor* describe(Launch& launch, const at::Tensor& tensor, bool written = false);
aclTensor* describe(Launch& launch, Resizable output);
aclTensorList* describe(Launch& launch, at::TensorList tensors, bool written = false);
aclScalar* describe(Launch& launch, const at::Scalar& scalar);
aclScalarList* describe(Launch& launch, c10::ArrayRef<at::Scalar> scalars);
aclIntArray* describe(Launch& launch, c10::IntArrayRef values);
aclIntArray* describe(Launch& launch, c10::SymIntArrayRef values);
aclFloatArray* describe(Launch& launch, c10::ArrayRef<float> values);
aclFloatArray* describe(Launch& launch, c10::ArrayRef<double> values);
aclBoolArray* describe(Launch& launch, c10::ArrayRef<bool> values);
aclDataType describe(Launch& launch, c10::ScalarType type);
const char* describe(Launch& launch, std::string_view text);

inline aclIntArray* describe(Launch& launch, c10::OptionalIntArrayRef values) {
  return values ? describe(launch, *values) : nullptr;
}

inline aclIntArray* describe(Launch& launch, c10::OptionalArrayRef<c10::SymInt> values) {
  return values ? describe(launch, *values) : nullptr;
}

inline aclBoolArray* describe(Launch& launch, const std::vector<bool>& values) {
  return describe(launch, c10::ArrayRef<bool>(c10::SmallVector<bool, 8>(values.begin(), values.end())));
}

inline aclBoolArray* describe(Launch& launch, const c10::List<bool>& values) {
  return describe(launch, values.vec());
}

template <class T>
constexpr bool kIsPlain = std::is_arithmetic_v<T> || std::is_pointer_v<T> || std::is_null_pointer_v<T> ||
                          (std::is_enum_v<T> && !std::is_same_v<T, c10::ScalarType>);

template <class T, class = void>
constexpr bool kIsSequence = false;
template <class T>
constexpr bool kIsSequence<T, std::void_t<decltype(c10::ArrayRef<typename T::value_type>(
                                  std::declval<const T&>().data(), std::declval<const T&>().size()))>> =
    !std::is_same_v<typename T::value_type, char>;

template <class T>
constexpr bool kIsOutput = std::is_same_v<T, Resizable>;
template <class T>
constexpr bool kIsOutput<Out<T>> = true;

template <class T>
bool note(Launch& launch, const T& argument) {
  if constexpr (std::is_same_v<T, at::Tensor> || (kIsSequence<T> && std::is_convertible_v<T, at::TensorList>)) {
    return note_tensors(launch, argument);
  } else if constexpr (std::is_same_v<T, std::optional<at::Tensor>>) {
    return argument && note(launch, *argument);
  } else if constexpr (std::is_same_v<T, Resizable>) {
    return note(launch, argument.tensor);
  } else if constexpr (kIsOutput<T>) {
    return note(launch, argument.value);
  } else {
    return false;
  }
}

template <class T>
auto convert(Launch& launch, const T& argument) {
  if constexpr (kIsPlain<std::decay_t<T>>) {
    return argument;
  } else if constexpr (std::is_same_v<T, c10::SymInt>) {
    return argument.expect_int();
  } else if constexpr (std::is_same_v<T, std::string>) {
    return argument.c_str();
  } else if constexpr (kIsSequence<T>) {
    return describe(launch, c10::ArrayRef<typename T::value_type>(argument.data(), argument.size()));
  } else {
    return describe(launch, argument);
  }
}

template <class T>
auto convert(Launch& launch, const std::optional<T>& argument) {
  using Converted = decltype(convert(launch, *argument));
  static_assert(std::is_pointer_v<Converted>, "an optional number has no C form: pass value_or(default)");
  return argument ? convert(launch, *argument) : Converted();
}

template <class T>
auto convert(Launch& launch, const Out<T>& output) {
  if constexpr (std::is_same_v<T, std::optional<at::Tensor>>) {
    return output.value ? describe(launch, *output.value, /*written=*/true) : nullptr;
  } else {
    return describe(launch, output.value, /*written=*/true);
  }
}

template <Outputs kOutputs, class... Arguments>
void launch(const Operator& op, const Arguments&... arguments) {
  static_assert(kOutputs == Outputs::kUnnamed || (kIsOutput<Arguments> || ...),
                "wrap each argument that the operator writes in Out()");
  run(op, kOutputs, [&](Launch& call, void* first_phase, uint64_t* workspace_size, aclOpExecutor** executor) {
    static_cast<void>((note(call, arguments) || ...));
    using Plan = aclnnStatus (*)(decltype(convert(call, arguments))..., uint64_t*, aclOpExecutor**);
    return reinterpret_cast<Plan>(first_phase)(convert(call, arguments)..., workspace_size, executor);
  });
}

}  // namespace detail
}  // namespace npu
#pragma GCC visibility pop
