#include "sim/custom/arguments.h"

#include "sim/aclnn/formats.h"
#include "sim/aclnn/parameters.h"

namespace npusim::custom {
namespace {

template <class Role>
void add_as(Call& call, const void* pointer) {
  Parameter<Role>::add(call, static_cast<typename Parameter<Role>::C>(pointer));
}

Access access_for(op::Argument::Use use) {
  if (use == op::Argument::kRead) return Access::kRead;
  return use == op::Argument::kWrite ? Access::kWrite : Access::kUpdate;
}

}  // namespace

void add_argument(Call& call, const op::Argument& argument) {
  using enum op::Argument::Kind;
  const Access access = access_for(argument.use);
  switch (argument.kind) {
    case kTensor:
      return call.add(static_cast<const aclTensor*>(argument.pointer), access, /*optional=*/true);
    case kTensors:
      return call.add(static_cast<const aclTensorList*>(argument.pointer), access);
    case kScalar:
      return add_as<OptionalValue>(call, argument.pointer);
    case kInts:
      return add_as<Ints>(call, argument.pointer);
    case kBools:
      return add_as<Mask>(call, argument.pointer);
    case kText:
      return add_as<Text>(call, argument.pointer);
    case kInteger:
      return Parameter<int64_t>::add(call, argument.integer);
    case kReal:
      return Parameter<double>::add(call, argument.real);
    case kFloats:
      std::vector<at::Scalar>& numbers = call.add(Argument::Kind::kScalars).scalars;
      if (argument.pointer) {
        numbers = read(static_cast<const aclFloatArray*>(argument.pointer));
      } else {
        numbers.clear();
      }
      return;
  }
  call.add(Argument::Kind::kNull);
  throw Error(ACLNN_ERR_PARAM_INVALID, "npusim_op.h has no such kind of argument");
}

PackageValues::PackageValues(const Call& call, const std::vector<at::Tensor>& buffers) {
  for (const Argument& argument : call.arguments()) {
    auto& views = tensors_.emplace_back();
    auto& numbers = reals_.emplace_back();
    for (size_t i = argument.first; i < argument.first + argument.count; ++i) {
      const at::Tensor& tensor = call.tensors()[i];
      if (!tensor.defined()) continue;
      views.push_back({buffers.empty() ? nullptr : buffers[i].mutable_data_ptr(), tensor.sizes().data(), tensor.dim(),
                       tensor.numel(), acl_dtype(tensor.scalar_type())});
    }
    op::Value value{.tensor_data = views.data(),
                    .tensor_count = views.size(),
                    .int_data = nullptr,
                    .int_count = 0,
                    .real_data = nullptr,
                    .real_count = 0,
                    .text = "",
                    .integer = 0,
                    .real = 0};
    if (argument.kind == Argument::Kind::kScalar) {
      value.real = argument.scalar.toComplexDouble().real();
      value.integer = argument.scalar.isIntegral(true) ? argument.scalar.toLong() : std::llround(value.real);
    } else if (argument.kind == Argument::Kind::kInts) {
      value.int_data = argument.ints.data();
      value.int_count = argument.ints.size();
    } else if (argument.kind == Argument::Kind::kScalars) {
      for (const at::Scalar& number : argument.scalars) numbers.push_back(number.toDouble());
      value.real_data = numbers.data();
      value.real_count = numbers.size();
    } else if (argument.kind == Argument::Kind::kText) {
      value.text = argument.text.c_str();
    }
    all.push_back(value);
  }
}

}  // namespace npusim::custom
