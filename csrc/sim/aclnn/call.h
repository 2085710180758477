// One call of one operator: what an aclOpExecutor stands for.
//
// A call copies its arguments, since clients destroy descriptors while work is still queued, and presents device
// memory to the kernel as CPU tensors.
#pragma once

#include "sim/aclnn/descriptors.h"
#include "sim/aclnn/operator.h"
#include "sim/aclnn/results.h"
#include "sim/aclnn/tiles.h"
#include "sim/base/findings.h"
#include "sim/runtime/work.h"

namespace npusim {

// What becomes of an argument's elements. Checked mode lets unwritten ones be moved, and reports any other use.
enum class Flow : uint8_t {
  kComputed,   // they go into arithmetic
  kCopied,     // they are moved to the output
  kGathered,   // some are picked, and those count as used
  kScattered,  // they are moved, and count as used where two are accumulated
  kIndex,      // they are positions
};

struct Operand {
  Span span;  // from the view's first element to its last
  Access access = Access::kRead;
  bool optional = false;
  bool has_unaccepted_format = false;
  aclFormat format = ACL_FORMAT_ND;
  int argument = 0;
  const aclTensor* resizable = nullptr;  // set if the kernel decides the shape
  int64_t numel = 0;                     // of an output, to notice a kernel that resized it
};

struct Argument {
  enum class Kind : uint8_t { kNull, kTensor, kTensors, kScalar, kScalars, kInts, kText };

  Kind kind = Kind::kNull;
  Flow flow = Flow::kComputed;
  size_t first = 0;  // this argument's range of the call's tensors
  size_t count = 0;
  c10::Scalar scalar;
  c10::DimVector ints;
  std::vector<c10::Scalar> scalars;
  std::string text;
};

class Call : public Work {
 public:
  static constexpr Kind kKind = Kind::kOperator;

  // Calls are reused, tensors and all, so a steady stream of them allocates nothing.
  void begin(const Operator& op) { op_ = &op; }
  void end();

  Argument& add(Argument::Kind kind);
  void add(const aclTensor* tensor, Access access, bool optional);
  void add(const aclTensorList* list, Access access);
  void add_resizable(const aclTensor* tensor);
  void set_flow_of_last(Flow flow);

  const Operator& op() const { return *op_; }
  c10::ArrayRef<Argument> arguments() const { return {arguments_.data(), argument_count_}; }
  c10::ArrayRef<Operand> operands() const { return {operands_.data(), operand_count_}; }
  c10::ArrayRef<at::Tensor> tensors() const { return {tensors_.data(), operand_count_}; }
  at::Tensor& tensor(size_t argument) { return tensors_[arguments_[argument].first]; }
  at::TensorList list(size_t argument) const {
    return tensors().slice(arguments_[argument].first, arguments_[argument].count);
  }

  // Of all its tensors.
  DtypeSet dtypes() const { return dtypes_; }
  int64_t highest_rank() const { return static_cast<int64_t>(highest_rank_); }

  // Phase one, once the arguments are in: throws unless every output is what the shape function says.
  void validate();

  // For a shape function. The first says that this call does not depend on an input's values.
  void leave_unread(const at::Tensor& input);
  void require_workspace(size_t bytes) { workspace_bytes_ = bytes; }

  // See Note [Outputs that overlap inputs]. Each element of an output depends only on the inputs' at its position.
  void set_elementwise() { is_elementwise_ = true; }
  bool is_elementwise() const { return is_elementwise_; }

  // See Note [Private formats]. The argument may have one.
  void accept_private_format(const at::Tensor& tensor);
  bool has_private_format(const at::Tensor& tensor) const;

  // For an operator that communicates. The carrier takes the call's turn among the collectives, and calls compute().
  void carry_in(std::shared_ptr<Work> carrier) { carrier_ = std::move(carrier); }
  void compute();

  // The operator's kernel alone, on this call's tensors.
  void run_kernel();

  // How a message names the argument that a tensor came in.
  std::string describe(const at::Tensor& tensor) const;

  size_t workspace_bytes() const { return workspace_bytes_; }
  void set_workspace(Span span) { workspace_ = std::move(span); }
  const Span& workspace() const { return workspace_; }

  // For Note [Kernels run on shadows].
  Call with_tensors(std::vector<at::Tensor> tensors) const;
  void set_scalar(size_t argument, const c10::Scalar& value) { arguments_[argument].scalar = value; }

  Kind kind() const override { return kKind; }
  std::string name() const override { return op_->name; }
  Touches touches() const override;
  bool may_block() const override { return carrier_ != nullptr; }
  void admitted() override;
  void run(Stream* stream) override;
  void fail(const Error& error) override;

 private:
  void add_room_for_argument();
  void add_room_for_operand();
  void add_operand(const aclTensor* handle, Access access, bool optional);
  bool add_tiled_operand(const TensorDescriptor& view);
  void show_tiles();
  void run_kernel_on_matrices();
  void add_first_as_output();
  // See Note [Outputs that overlap inputs].
  void run_kernel_on_separate_inputs();
  size_t position_of(const at::Tensor& tensor) const;
  void locate(Span& span, const char* address, size_t size);

  const Operator* op_ = nullptr;
  std::vector<Argument> arguments_;
  std::vector<Operand> operands_;
  std::vector<at::Tensor> tensors_;                 // parallel to operands_; undefined for a null handle
  std::vector<std::pair<size_t, Tiling>> tilings_;  // by the position of the operand
  size_t argument_count_ = 0;
  size_t operand_count_ = 0;
  size_t workspace_bytes_ = 0;
  Allocation* latest_allocation_ = nullptr;  // of an operand
  DtypeSet dtypes_ = 0;
  size_t highest_rank_ = 0;
  bool is_elementwise_ = false;
  Span workspace_;
  std::shared_ptr<Work> carrier_;
};

}  // namespace npusim
