#include "sim/aclnn/dtypes.h"

#include "sim/runtime/entry.h"

namespace npusim {
namespace {

using enum c10::ScalarType;

constexpr DtypeSet kComplex = bit(ComplexHalf) | bit(ComplexFloat) | bit(ComplexDouble);

struct Refusal {
  DtypeSet dtypes;
  std::string_view operators;
};

// Only what a source shows is refused. Every other dtype is accepted, whatever a card may do with it.
constexpr Refusal kRefusals[] = {
    // The calls for which torch_npu's documentation lists neither float64 nor complex on Atlas A2
    // (Ascend/pytorch, docs/zh/api/native_api), and their backward operators.
    {bit(Double) | kComplex,
     "Mm BatchMatMul Addmm Matmul Convolution* AvgPool2d* MaxPool2d* AdaptiveAvgPool2d* AdaptiveMaxPool2d* LayerNorm* "
     "BatchNorm* GroupNorm* Gelu* Silu* LogSoftmax* Var* Norm LinalgVectorNorm NLLLoss* MseLoss* FlashAttention* "
     "Normal* Multinomial"},
    // huggingface/diffusers issue 10428.
    {bit(Double), "RepeatInterleave*"},
    // vllm-project/vllm-omni pull request 6571.
    {bit(ComplexDouble), "Gather"},
};

std::string not_refused(DtypeSet refused) {
  std::vector<std::string> names;
  for (auto type : {Float, Half, BFloat16, Double, ComplexFloat, ComplexDouble}) {
    if (!(refused & bit(type))) names.push_back(dtype_name(type));
  }
  return c10::Join(", ", names);
}

bool lists_operator(std::string_view patterns, std::string_view name) {
  if (name.starts_with("aclnn")) name.remove_prefix(name.starts_with("aclnnInplace") ? 12 : 5);
  return std::ranges::any_of(c10::split(patterns, ' '), [&](std::string_view pattern) {
    return pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern;
  });
}

DtypeSet refused_dtypes(std::string_view op) {
  DtypeSet refused = 0;
  for (const Refusal& row : kRefusals) {
    if (lists_operator(row.operators, op)) refused |= row.dtypes;
  }
  return refused;
}

}  // namespace

void check_dtypes(const Call& call) {
  static const auto& by_index = *new std::vector([] {
    std::vector<DtypeSet> sets;
    for (const Operator* op : built_in_operators()) sets.push_back(refused_dtypes(op->name));
    return sets;
  }());
  const DtypeSet refused = call.op().index < 0 ? 0 : by_index[call.op().index];
  if (!refused) return;
  for (size_t i = 0; i < call.tensors().size(); ++i) {
    const at::Tensor& tensor = call.tensors()[i];
    if (!tensor.defined() || (tensor.dim() == 0 && tensor.scalar_type() == Double)) continue;
    SIM_CHECK(!(refused & bit(tensor.scalar_type())), ACLNN_ERR_PARAM_INVALID, "EZ1001: argument ",
              call.operands()[i].argument + 1, " is ", dtype_name(tensor.scalar_type()),
              ", which this operator does not support; the floating-point dtypes accepted are ", not_refused(refused));
  }
}

}  // namespace npusim
