// Gives a custom aclnn operator a CPU kernel, which the simulator runs in place of the device's.
//
// The header needs neither PyTorch nor any library at link time. The structs are an ABI that later simulators keep, so
// a built package stays usable.
#pragma once

#include <dlfcn.h>

#include <cstdint>
#include <cstdio>
#include <initializer_list>
#include <span>
#include <stdexcept>
#include <string>

#include "_detail/ascend/aclnn.h"

// A simulator runs packages built with its own version or an earlier one, and refuses a later one by name.
#define NPUSIM_OP_VERSION 2

#define NPUSIM_EXPORT extern "C" __attribute__((visibility("default")))

namespace npusim::op {

inline const char* _name_of(aclDataType dtype) {
  constexpr const char* kNames[] = {"float32", "float16", "int8",  "int32",  "uint8",   "",    "int16",
                                    "uint16",  "uint32",  "int64", "uint64", "float64", "bool"};
  if (dtype == ACL_BF16) return "bfloat16";
  return dtype >= 0 && dtype <= ACL_BOOL ? kNames[dtype] : "a complex or other dtype";
}

// A tensor as a kernel sees it: contiguous, in host memory. float16 and bfloat16 elements are stored as float, and are
// rounded when the kernel returns. In the check, `data` is null.
struct Tensor {
  void* data;
  const int64_t* sizes;
  int64_t rank;
  int64_t numel;
  aclDataType dtype;

  std::span<const int64_t> shape() const { return {sizes, static_cast<size_t>(rank)}; }

  // For messages, as in "float16 [2, 3]".
  std::string describe() const {
    std::string text = std::string(_name_of(dtype)) + " [";
    for (int64_t d = 0; d < rank; ++d) text.append(d ? ", " : "").append(std::to_string(sizes[d]));
    return text + "]";
  }

  // Calls `function` with a span of the elements, in their own C++ type.
  template <class Function>
  void visit(Function&& function) const {
    const auto as = [&]<class T>(T) { function(std::span(static_cast<T*>(data), static_cast<size_t>(numel))); };
    // clang-format off
    switch (dtype) {
      case ACL_FLOAT: case ACL_FLOAT16: case ACL_BF16: return as(float());
      case ACL_DOUBLE: return as(double());
      case ACL_BOOL: return as(bool());
      case ACL_INT8: return as(int8_t());
      case ACL_INT16: return as(int16_t());
      case ACL_INT32: return as(int32_t());
      case ACL_INT64: return as(int64_t());
      case ACL_UINT8: return as(uint8_t());
      case ACL_UINT16: return as(uint16_t());
      case ACL_UINT32: return as(uint32_t());
      case ACL_UINT64: return as(uint64_t());
      default: throw std::invalid_argument("visit() takes only real dtypes");
    }
    // clang-format on
  }
};

// One argument as a kernel sees it. Which members mean something depends on its kind.
struct Value {
  const Tensor* tensor_data;
  uint64_t tensor_count;
  const int64_t* int_data;
  uint64_t int_count;
  const double* real_data;
  uint64_t real_count;
  const char* text;
  int64_t integer;  // an integer, a bool, or an aclScalar
  double real;      // a floating-point number, or an aclScalar

  // One for a tensor, none for an absent one, and any number for a list.
  std::span<const Tensor> tensors() const { return {tensor_data, tensor_count}; }
  std::span<const int64_t> ints() const { return {int_data, int_count}; }  // of an int or bool array
  std::span<const double> reals() const { return {real_data, real_count}; }

  const Tensor& tensor() const {
    if (!tensor_count) throw std::invalid_argument("a tensor is absent");
    return *tensor_data;
  }
};

using Arguments = std::span<const Value>;

// One argument as the entry point received it.
struct Argument {
  enum Kind : int32_t { kTensor, kTensors, kScalar, kInts, kFloats, kBools, kInteger, kReal, kText };
  enum Use : int32_t { kRead, kWrite, kUpdate };

  Kind kind;
  Use use = kRead;
  const void* pointer = nullptr;
  int64_t integer = 0;
  double real = 0;
};

inline Argument in(const aclTensor* tensor) {
  return {Argument::kTensor, Argument::kRead, tensor};
}
inline Argument out(const aclTensor* tensor) {
  return {Argument::kTensor, Argument::kWrite, tensor};
}
inline Argument in_out(const aclTensor* tensor) {
  return {Argument::kTensor, Argument::kUpdate, tensor};
}
inline Argument in(const aclTensorList* list) {
  return {Argument::kTensors, Argument::kRead, list};
}
inline Argument out(const aclTensorList* list) {
  return {Argument::kTensors, Argument::kWrite, list};
}
inline Argument in(const aclScalar* scalar) {
  return {Argument::kScalar, Argument::kRead, scalar};
}
inline Argument in(const aclIntArray* array) {
  return {Argument::kInts, Argument::kRead, array};
}
inline Argument in(const aclFloatArray* array) {
  return {Argument::kFloats, Argument::kRead, array};
}
inline Argument in(const aclBoolArray* array) {
  return {Argument::kBools, Argument::kRead, array};
}
inline Argument in(const char* text) {
  return {Argument::kText, Argument::kRead, text};
}
inline Argument in(int64_t value) {
  return {Argument::kInteger, Argument::kRead, nullptr, value};
}
inline Argument in(bool value) {
  return in(int64_t{value});
}
inline Argument in(double value) {
  return {Argument::kReal, Argument::kRead, nullptr, 0, value};
}

// Returns null, or a message.
using Callback = const char* (*)(const Value* values, uint64_t count);

using Accept = aclnnStatus(const char* name, uint32_t version);
using Plan = aclnnStatus(const char* name, const Argument* arguments, uint64_t count, Callback check, Callback kernel,
                         uint64_t* size, aclOpExecutor** executor);
using Name = void(Callback kernel, const char* names);
using Launch = aclnnStatus(const char* name, void* workspace, uint64_t size, aclOpExecutor* executor,
                           aclrtStream stream);

template <void (*kFunction)(Arguments)>
const char* _callback(const Value* values, uint64_t count) noexcept {
  static thread_local char message[1024];
  try {
    kFunction({values, count});
    return nullptr;
  } catch (const std::exception& error) {
    std::snprintf(message, sizeof(message), "%s", error.what());
    return message;
  }
}

template <class Function>
Function* _from_simulator(const char* symbol, const char* name) {
  static void* const runtime = dlopen("libascendcl.so", RTLD_LAZY | RTLD_NOLOAD);
  static void* const function = runtime ? dlsym(runtime, symbol) : nullptr;
  if (!function) {
    std::fprintf(stderr,
                 "%s has only a CPU reference kernel, which needs the simulator, with version %d of npusim_op.h\n",
                 name, NPUSIM_OP_VERSION);
  }
  return reinterpret_cast<Function*>(function);
}

// The body of aclnnXGetWorkspaceSize. `kCheck` runs now and sees no data; `kKernel` runs on the stream. Either throws
// a std::exception to fail.
template <void (*kCheck)(Arguments), void (*kKernel)(Arguments)>
aclnnStatus plan(const char* name, std::initializer_list<Argument> arguments, uint64_t* size,
                 aclOpExecutor** executor) {
  const auto accept = _from_simulator<Accept>("npusimAcceptCustom", name);
  if (const aclnnStatus status = accept ? accept(name, NPUSIM_OP_VERSION) : ACL_ERROR_INTERNAL_ERROR) return status;
  const auto function = _from_simulator<Plan>("npusimPlanCustom", name);
  if (!function) return ACL_ERROR_INTERNAL_ERROR;
  return function(name, arguments.begin(), arguments.size(), _callback<kCheck>, _callback<kKernel>, size, executor);
}

// The same, with the arguments' names for messages, as in "x, y, out".
template <void (*kCheck)(Arguments), void (*kKernel)(Arguments)>
aclnnStatus plan(const char* name, const char* names, std::initializer_list<Argument> arguments, uint64_t* size,
                 aclOpExecutor** executor) {
  if (const auto tell = _from_simulator<Name>("npusimNameCustomParameters", name)) tell(_callback<kKernel>, names);
  return plan<kCheck, kKernel>(name, arguments, size, executor);
}

// The body of aclnnX.
inline aclnnStatus launch(const char* name, void* workspace, uint64_t size, aclOpExecutor* executor,
                          aclrtStream stream) {
  const auto function = _from_simulator<Launch>("npusimLaunchCustom", name);
  return function ? function(name, workspace, size, executor, stream) : ACL_ERROR_INTERNAL_ERROR;
}

}  // namespace npusim::op
