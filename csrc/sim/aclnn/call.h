// One call of one operator: what an aclOpExecutor stands for.
//
// A call copies its arguments, since clients destroy descriptors while work is still queued, and presents device
// memory to the kernel as CPU tensors.
#pragma once

#include <ATen/core/Tensor.h>

#include "sim/aclnn/descriptors.h"
#include "sim/runtime/memory.h"

namespace npusim {

class Call;

enum class Access : uint8_t { kRead, kWrite, kUpdate };

// Shapes are short, and ArrayRef's own comparison calls memcmp.
inline bool same(c10::IntArrayRef a, c10::IntArrayRef b) {
  return std::ranges::equal(a, b, std::equal_to<int64_t>());
}

// One bit per c10::ScalarType.
using DtypeSet = uint64_t;

struct Operator {
  const char* name;
  void (*rule)(Call&);    // phase one: throws if the descriptors are unacceptable
  void (*kernel)(Call&);  // phase two
  DtypeSet refused;
  bool is_custom = false;  // from a package, whatever its name
};

// Whether a list such as "Mm Convolution*" has the operator. Its names lack "aclnn" and "aclnnInplace".
bool lists_operator(std::string_view patterns, std::string_view name);

struct Operand {
  Span span;  // from the view's first element to its last
  Access access = Access::kRead;
  int argument = 0;
  const aclTensor* resizable = nullptr;  // set if the kernel decides the shape
  int64_t numel = 0;                     // of an output, to notice a kernel that resized it
};

struct Argument {
  enum class Kind : uint8_t { kNull, kTensor, kTensors, kScalar, kScalars, kInts, kText };

  Kind kind = Kind::kNull;
  size_t first = 0;  // this argument's range of the call's tensors
  size_t count = 0;
  c10::Scalar scalar;
  c10::DimVector ints;
  std::vector<c10::Scalar> scalars;
  std::string text;
};

class Call {
 public:
  struct Recycle {
    void operator()(Call* call) const;
  };
  using Ptr = std::unique_ptr<Call, Recycle>;

  // Calls are reused, tensors and all, so a steady stream of them allocates nothing.
  static Ptr begin(const Operator& op);

  // Between the two phases the client holds the call. take() throws unless it still holds this one.
  static aclOpExecutor* give(Ptr call);
  static Ptr take(aclOpExecutor* executor);

  Argument& add(Argument::Kind kind);
  void add(const aclTensor* tensor, Access access, bool optional);
  void add(const aclTensorList* list, Access access);
  void add_resizable(const aclTensor* tensor);
  // An in-place operator is its twin with the first argument as the output.
  void add_first_as_output();

  const Operator& op() const { return *op_; }
  c10::ArrayRef<Argument> arguments() const { return {arguments_.data(), argument_count_}; }
  c10::ArrayRef<Operand> operands() const { return {operands_.data(), operand_count_}; }
  c10::ArrayRef<at::Tensor> tensors() const { return {tensors_.data(), operand_count_}; }
  at::Tensor& tensor(size_t argument) { return tensors_[arguments_[argument].first]; }
  at::TensorList list(size_t argument) const {
    return tensors().slice(arguments_[argument].first, arguments_[argument].count);
  }

  // A rule asks for a workspace, and the kernel receives the client's.
  void require_workspace(size_t bytes) { workspace_bytes_ = bytes; }
  size_t workspace_bytes() const { return workspace_bytes_; }
  void set_workspace(Span span) { workspace_ = std::move(span); }
  const Span& workspace() const { return workspace_; }

  // For Note [Kernels run on shadows].
  Call with_tensors(std::vector<at::Tensor> tensors) const;
  void set_scalar(size_t argument, const c10::Scalar& value) { arguments_[argument].scalar = value; }

  void validate();
  void run();

 private:
  void add_operand(const aclTensor* handle, Access access);
  Span locate(const char* address, size_t size) const;

  const Operator* op_ = nullptr;
  aclOpExecutor* executor_ = nullptr;
  bool given_ = false;
  std::vector<Argument> arguments_;
  std::vector<Operand> operands_;
  std::vector<at::Tensor> tensors_;  // parallel to operands_; undefined for a null handle
  size_t argument_count_ = 0;
  size_t operand_count_ = 0;
  size_t workspace_bytes_ = 0;
  Span workspace_;
};

}  // namespace npusim
