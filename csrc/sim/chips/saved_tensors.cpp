// What torch_npu keeps for a backward pass and this project's backend does not. A client that keeps it too runs out of
// memory where a card does. The facts are from op-plugin's derivatives.yaml and its scaled_dot_product_attention.
#include <ATen/TensorSubclassLikeUtils.h>
#include <ATen/ops/empty.h>
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/graph_task.h>
#include <torch/csrc/autograd/saved_variable.h>

#include "ascend/npusim.h"
#include "sim/base/entry.h"
#include "sim/chips/in_front.h"

namespace npusim::chips {
namespace {

using torch::autograd::variable_list;

// Holds tensors as a node holds its own: through the hooks of checkpointing and offloading, and until it has run.
class SavedTensors final : public torch::autograd::FunctionPostHook {
 public:
  explicit SavedTensors(at::TensorList tensors) {
    for (const at::Tensor& tensor : tensors) saved_.emplace_back(tensor.detach(), /*is_output=*/false);
  }

  variable_list operator()(const variable_list& outputs, const variable_list&) override {
    if (!torch::autograd::get_current_graph_task_keep_graph()) saved_.clear();
    return outputs;
  }

  void compiled_args(torch::dynamo::autograd::CompiledNodeArgs&) const override {}

 private:
  std::vector<torch::autograd::SavedVariable> saved_;
};

// A tensor that is traced, sharded, sparse or nested takes another way under torch_npu too.
bool is_ordinary(const at::Tensor& tensor) {
  return tensor.is_privateuseone() && tensor.layout() == at::kStrided && !tensor.is_nested() &&
         !at::isTensorSubclassLike(tensor);
}

void save_with(const at::Tensor& result, at::TensorList tensors) {
  if (const auto& node = result.grad_fn()) node->add_post_hook(std::make_unique<SavedTensors>(tensors));
}

// One formula gives both gradients, so the input of a frozen layer is kept too.
class SaveBothOperands final : public c10::OperatorKernel {
 public:
  explicit SaveBothOperands(c10::SafeKernelFunction kernel) : kernel_(std::move(kernel)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
    const auto given = torch::jit::last(*stack, 2);
    const at::Tensor left = given[0].toTensor(), right = given[1].toTensor();
    kernel_.callBoxed(op, keys, stack);
    if (left.requires_grad() == right.requires_grad() || !is_ordinary(left) || !is_ordinary(right)) return;
    save_with(stack->back().toTensor(), {left.requires_grad() ? left : right});
  }

 private:
  const c10::SafeKernelFunction kernel_;
};

// Each causal call makes a triangle out of a square of a fixed size, and keeps the triangle.
class SaveCausalMask final : public c10::OperatorKernel {
 public:
  explicit SaveCausalMask(c10::SafeKernelFunction kernel) : kernel_(std::move(kernel)) {}

  void operator()(const c10::OperatorHandle& op, c10::DispatchKeySet keys, torch::jit::Stack* stack) {
    constexpr int64_t kSide = 2048, kIsCausal = 5;
    const auto given = torch::jit::last(*stack, op.schema().arguments().size());
    const at::Tensor query = given[0].toTensor();
    if (!given[kIsCausal].toBool() || !is_ordinary(query)) return kernel_.callBoxed(op, keys, stack);
    at::Tensor square = at::empty({kSide, kSide}, query.options().dtype(at::kBool));
    const at::Tensor triangle = at::empty({kSide, kSide}, square.options());
    square.reset();
    kernel_.callBoxed(op, keys, stack);
    save_with(stack->back().toTensor(), {triangle});
  }

 private:
  const c10::SafeKernelFunction kernel_;
};

}  // namespace
}  // namespace npusim::chips

aclError npusimSaveAsTorchNpu() {
  using namespace npusim;
  return entry(__func__, [] {
    static std::atomic<bool> is_done{false};
    if (is_done.exchange(true)) return;
    constexpr auto kKey = c10::DispatchKey::AutogradPrivateUse1;
    chips::put_in_front<chips::SaveBothOperands>(chips::find_torch_op("aten::matmul").value(), kKey);
    chips::put_in_front<chips::SaveCausalMask>(chips::find_torch_op("aten::scaled_dot_product_attention").value(),
                                               kKey);
  });
}
