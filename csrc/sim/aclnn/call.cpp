#include "sim/aclnn/call.h"

#include <c10/core/InferenceMode.h>
#include <c10/util/safe_numerics.h>

#include "sim/aclnn/dtypes.h"
#include "sim/aclnn/plain_aten.h"
#include "sim/runtime/entry.h"
#include "sim/runtime/handles.h"

namespace npusim {
namespace {

using Calls = HandleTable<Call, HandleKind::kExecutor>;

// The number of elements from the view's first to its last.
int64_t extent_of(const TensorDescriptor& view) {
  int64_t extent = 1;
  int64_t numel = 1;
  bool overflow = false;
  bool is_empty = false;
  for (size_t d = 0; d < view.sizes.size(); ++d) {
    SIM_CHECK(view.sizes[d] >= 0 && view.strides[d] >= 0, ACLNN_ERR_PARAM_INVALID, "a size or stride is negative");
    is_empty |= view.sizes[d] == 0;
    int64_t reach = 0;
    overflow |= c10::mul_overflows(view.sizes[d], numel, &numel);
    overflow |= c10::mul_overflows(view.sizes[d] - 1, view.strides[d], &reach);
    overflow |= __builtin_add_overflow(extent, reach, &extent);
  }
  if (is_empty) return 0;
  SIM_CHECK(!overflow && view.offset >= 0 && view.storage_numel >= extent &&
                view.offset <= view.storage_numel - extent && view.storage_numel < int64_t{1} << 56,
            ACLNN_ERR_PARAM_INVALID, "the view with sizes ", c10::IntArrayRef(view.sizes), ", strides ",
            c10::IntArrayRef(view.strides), " and offset ", view.offset, " leaves its storage of ", view.storage_numel,
            " elements");
  return extent;
}

bool is_plain(aclFormat format) {
  return format == ACL_FORMAT_ND || format == ACL_FORMAT_NCL || format == ACL_FORMAT_NCHW || format == ACL_FORMAT_NCDHW;
}

// The storage covers the view and no more, and cannot grow, so ATen cannot stray into a neighbour.
void wrap(at::Tensor& tensor, const TensorDescriptor& view, c10::ScalarType type, const Span& span) {
  const auto dtype = c10::scalarTypeToTypeMeta(type);
  const c10::Storage& old = tensor.unsafeGetTensorImpl()->unsafe_storage();
  if (!tensor.defined() || tensor.use_count() != 1 || old.use_count() != 1 || old.resizable()) [[unlikely]] {
    const c10::InferenceMode ordinary_tensor(false);
    c10::Storage storage(c10::Storage::use_byte_size_t(), 0, c10::DataPtr(nullptr, c10::kCPU));
    tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), c10::DispatchKey::CPU, dtype);
  }
  c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  c10::StorageImpl& storage = *impl.unsafe_storage().unsafeGetStorageImpl();
  if (storage._mutable_data_ptr_no_checks().get() != span.bytes)
    storage.set_data_ptr_noswap(c10::DataPtr(span.bytes, c10::kCPU));
  storage.set_nbytes(span.size);
  if (impl.dtype() != dtype) impl.set_storage_and_dtype(impl.storage(), dtype);
  if (!same(impl.sizes(), view.sizes) || !same(impl.strides(), view.strides)) {
    impl.set_sizes_and_strides(c10::IntArrayRef(view.sizes), c10::IntArrayRef(view.strides), 0);
  }
}

}  // namespace

bool lists_operator(std::string_view patterns, std::string_view name) {
  if (name.starts_with("aclnn")) name.remove_prefix(name.starts_with("aclnnInplace") ? 12 : 5);
  while (!patterns.empty()) {
    const std::string_view pattern = patterns.substr(0, patterns.find(' '));
    if (pattern.ends_with('*') ? name.starts_with(pattern.substr(0, pattern.size() - 1)) : name == pattern) return true;
    patterns.remove_prefix(std::min(pattern.size() + 1, patterns.size()));
  }
  return false;
}

Call::Ptr Call::begin(const Operator& op) {
  Call* call = nullptr;
  void* handle = global<Calls>().create([&](Call& slot) { call = &slot; });
  call->executor_ = static_cast<aclOpExecutor*>(handle);
  call->op_ = &op;
  return Ptr(call);
}

aclOpExecutor* Call::give(Ptr call) {
  call->given_ = true;
  return call.release()->executor_;
}

Call::Ptr Call::take(aclOpExecutor* executor) {
  Call* call = global<Calls>().peek(executor);
  SIM_CHECK(call && std::exchange(call->given_, false), ACLNN_ERR_PARAM_INVALID, executor,
            " is not a live executor; each is launched once");
  return Ptr(call);
}

void Call::Recycle::operator()(Call* call) const {
  for (size_t i = 0; i < call->operand_count_; ++i) call->operands_[i].span = {};
  call->argument_count_ = call->operand_count_ = call->workspace_bytes_ = 0;
  call->workspace_ = {};
  global<Calls>().destroy(call->executor_, [](Call&) {});
}

Argument& Call::add(Argument::Kind kind) {
  if (argument_count_ == arguments_.size()) arguments_.emplace_back();
  Argument& argument = arguments_[argument_count_++];
  argument.kind = kind;
  argument.first = operand_count_;
  argument.count = 0;
  return argument;
}

// Operands often share an allocation. The first keeps it alive, and the others spare the search and the counting.
Span Call::locate(const char* address, size_t size) const {
  for (size_t i = operand_count_ - 1; i > 0 && operand_count_ - i <= 3; --i) {
    Allocation* known = operands_[i - 1].span.allocation.get();
    const size_t offset = known ? reinterpret_cast<uintptr_t>(address) - known->address : 0;
    if (known && offset < known->size && size <= known->size - offset) {
      return {std::shared_ptr<Allocation>(std::shared_ptr<void>(), known), known->bytes + offset, size};
    }
  }
  return device_span(address, size);
}

void Call::add_operand(const aclTensor* handle, Access access) {
  if (operand_count_ == operands_.size()) {
    operands_.emplace_back();
    tensors_.emplace_back();
  }
  const size_t index = operand_count_++;
  ++arguments_[argument_count_ - 1].count;
  Operand& operand = operands_[index];
  operand.access = access;
  operand.argument = static_cast<int>(argument_count_ - 1);
  operand.resizable = nullptr;
  if (!handle) {
    tensors_[index].reset();
    return;
  }

  const TensorDescriptor& view = read(handle);
  SIM_CHECK(is_plain(view.format), ACLNN_ERR_PARAM_INVALID, "format ", static_cast<int>(view.format),
            " is not simulated; only ND, NCL, NCHW and NCDHW are");
  const c10::ScalarType type = scalar_type(view.dtype);
  const size_t itemsize = c10::elementSize(type);
  if (const int64_t extent = extent_of(view)) {
    operand.span = locate(view.data + view.offset * itemsize, extent * itemsize);
    SIM_CHECK((reinterpret_cast<uintptr_t>(view.data) & (itemsize - 1)) == 0, ACLNN_ERR_PARAM_INVALID,
              "the address is not aligned for ", dtype_name(type));
  }
  if (access != Access::kRead) operand.numel = c10::multiply_integers(view.sizes);
  wrap(tensors_[index], view, type, operand.span);
}

void Call::add(const aclTensor* tensor, Access access, bool optional) {
  add(tensor ? Argument::Kind::kTensor : Argument::Kind::kNull);
  SIM_CHECK(tensor || optional, ACLNN_ERR_PARAM_INVALID, "the aclTensor is null");
  add_operand(tensor, access);
}

void Call::add(const aclTensorList* list, Access access) {
  add(Argument::Kind::kTensors);
  if (!list) return;
  for (const aclTensor* member : read(list)) add_operand(member, access);
}

void Call::add_resizable(const aclTensor* tensor) {
  add(tensor, Access::kWrite, /*optional=*/false);
  operands_[operand_count_ - 1].resizable = tensor;
}

void Call::add_first_as_output() {
  operands_[0].access = Access::kUpdate;
  operands_[0].numel = tensors_[0].numel();
  add(Argument::Kind::kNull).first = 0;
}

Call Call::with_tensors(std::vector<at::Tensor> tensors) const {
  Call twin = *this;
  twin.tensors_ = std::move(tensors);
  twin.workspace_ = {};
  return twin;
}

void Call::validate() {
  check_dtypes(*this);
  op_->rule(*this);
}

void Call::run() {
  const PlainAten plain;
  op_->kernel(*this);
  for (size_t i = 0; i < operand_count_; ++i) {
    const Operand& operand = operands_[i];
    const at::Tensor& tensor = tensors_[i];
    if (operand.resizable) {
      set_view_shape(operand.resizable, tensor.sizes());
    } else if (operand.access != Access::kRead && tensor.defined() && tensor.numel() + operand.span.size != 0) {
      TORCH_CHECK(tensor.numel() == operand.numel, "argument ", operand.argument + 1, " has ", operand.numel,
                  " elements, but the result has shape ", tensor.sizes());
    }
  }
}

}  // namespace npusim
