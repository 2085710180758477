// The parameter types of a simulated operator. Each stands for one C type, and for how the kernel uses it.
#pragma once

#include "sim/aclnn/call.h"

namespace npusim {

// A tensor or list whose role the type alone has to tell. Optional tensors are undefined when the client passes null.
template <class Base, Access kAccess, bool kOptional = false>
struct Role : Base {};

using In = const at::Tensor&;
using Out = at::Tensor&;
using InOut = Role<at::Tensor, Access::kUpdate>;
using OptionalIn = Role<at::Tensor, Access::kRead, true>;
using OptionalOut = Role<at::Tensor, Access::kWrite, true>;
using OptionalInOut = Role<at::Tensor, Access::kUpdate, true>;
using Ins = at::TensorList;
using Outs = Role<at::TensorList, Access::kWrite>;
using InOuts = Role<at::TensorList, Access::kUpdate>;
using Value = const at::Scalar&;
using OptionalValue = std::optional<at::Scalar>;
using Values = c10::ArrayRef<at::Scalar>;
using Ints = c10::IntArrayRef;  // empty when the client passes null
using Dtype = c10::ScalarType;
using Text = std::string_view;

// Any of those, with the Flow that checked mode needs to know of.
template <class Base, Flow kFlow>
struct Flowing : std::remove_cvref_t<Base> {};

template <class Base>
using Copied = Flowing<Base, Flow::kCopied>;
template <class Base>
using Gathered = Flowing<Base, Flow::kGathered>;
template <class Base>
using Scattered = Flowing<Base, Flow::kScattered>;

// int32 or int64. A list may hold masks and placeholders too.
using Index = Flowing<In, Flow::kIndex>;
using IndexOut = Flowing<Out, Flow::kIndex>;
using Indices = Flowing<Ins, Flow::kIndex>;

// An aclBoolArray that says which outputs are wanted.
struct Mask : c10::IntArrayRef {
  bool operator[](size_t i) const { return at(i) != 0; }
};

// An output whose shape depends on data. The client allocates for the worst case, and asks aclGetViewShape afterwards.
struct Resizable {
  at::Tensor& tensor;

  void assign(const at::Tensor& result) const {
    TORCH_INTERNAL_ASSERT(result.numel() * tensor.itemsize() <= tensor.storage().nbytes());
    tensor.unsafeGetTensorImpl()->set_sizes_contiguous(result.sizes());
    tensor.copy_(result);
  }
};

// Numbers and flags, passed by value.
template <class T>
struct Parameter {
  static_assert(std::is_arithmetic_v<T>, "not a parameter type of a simulated operator");
  using C = T;
  static void add(Call& call, T value) { call.add(Argument::Kind::kScalar).scalar = value; }
  static T get(Call& call, size_t i) { return call.arguments()[i].scalar.template to<T>(); }
};

template <Access kAccess, bool kOptional>
struct TensorParameter {
  using C = const aclTensor*;
  static void add(Call& call, C tensor) { call.add(tensor, kAccess, kOptional); }
  static at::Tensor& get(Call& call, size_t i) { return call.tensor(i); }
};

template <>
struct Parameter<In> : TensorParameter<Access::kRead, false> {};

template <>
struct Parameter<Out> : TensorParameter<Access::kWrite, false> {};

template <Access kAccess, bool kOptional>
struct Parameter<Role<at::Tensor, kAccess, kOptional>> : TensorParameter<kAccess, kOptional> {
  static Role<at::Tensor, kAccess, kOptional> get(Call& call, size_t i) { return {call.tensor(i)}; }
};

template <class Base, Flow kFlow>
struct Parameter<Flowing<Base, kFlow>> {
  using C = typename Parameter<Base>::C;
  static void add(Call& call, C value) {
    Parameter<Base>::add(call, value);
    call.set_flow_of_last(kFlow);
  }
  static Flowing<Base, kFlow> get(Call& call, size_t i) { return {Parameter<Base>::get(call, i)}; }
};

template <>
struct Parameter<Resizable> {
  using C = const aclTensor*;
  static void add(Call& call, C tensor) { call.add_resizable(tensor); }
  static Resizable get(Call& call, size_t i) { return {call.tensor(i)}; }
};

template <Access kAccess>
struct Parameter<Role<at::TensorList, kAccess>> {
  using C = const aclTensorList*;
  static void add(Call& call, C list) { call.add(list, kAccess); }
  static Role<at::TensorList, kAccess> get(Call& call, size_t i) { return {call.list(i)}; }
};

template <>
struct Parameter<Ins> : Parameter<Role<at::TensorList, Access::kRead>> {};

template <>
struct Parameter<Value> {
  using C = const aclScalar*;
  static void add(Call& call, C scalar) {
    Argument& argument = call.add(Argument::Kind::kScalar);
    argument.scalar = read(scalar);
  }
  static Value get(Call& call, size_t i) { return call.arguments()[i].scalar; }
};

template <>
struct Parameter<OptionalValue> {
  using C = const aclScalar*;
  static void add(Call& call, C scalar) {
    if (scalar) {
      Parameter<Value>::add(call, scalar);
    } else {
      call.add(Argument::Kind::kNull);
    }
  }
  static OptionalValue get(Call& call, size_t i) {
    const Argument& argument = call.arguments()[i];
    return argument.kind == Argument::Kind::kNull ? std::nullopt : OptionalValue(argument.scalar);
  }
};

template <>
struct Parameter<Values> {
  using C = const aclScalarList*;
  static void add(Call& call, C list) {
    Argument& argument = call.add(Argument::Kind::kScalars);
    argument.scalars = read(list);
  }
  static Values get(Call& call, size_t i) { return call.arguments()[i].scalars; }
};

template <class Array, class Result>
struct ArrayParameter {
  using C = const Array*;
  static void add(Call& call, C array) {
    Argument& argument = call.add(Argument::Kind::kInts);
    argument.ints.clear();
    if (array) argument.ints = read(array);
  }
  static Result get(Call& call, size_t i) { return {c10::IntArrayRef(call.arguments()[i].ints)}; }
};

template <>
struct Parameter<Ints> : ArrayParameter<aclIntArray, Ints> {};

template <>
struct Parameter<Mask> : ArrayParameter<aclBoolArray, Mask> {};

template <>
struct Parameter<Dtype> {
  using C = aclDataType;
  static void add(Call& call, C dtype) {
    call.add(Argument::Kind::kScalar).scalar = static_cast<int>(dtype);
    if (dtype != ACL_DT_UNDEFINED) scalar_type(dtype);
  }
  static Dtype get(Call& call, size_t i) {
    const auto dtype = static_cast<aclDataType>(call.arguments()[i].scalar.toInt());
    return dtype == ACL_DT_UNDEFINED ? Dtype::Undefined : scalar_type(dtype);
  }
};

template <>
struct Parameter<Text> {
  using C = const char*;
  static void add(Call& call, C text) { call.add(Argument::Kind::kText).text = text ? text : ""; }
  static Text get(Call& call, size_t i) { return call.arguments()[i].text; }
};

}  // namespace npusim
