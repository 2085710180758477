#include "sim/aclnn/call.h"

#include <c10/core/InferenceMode.h>

#include "sim/aclnn/formats.h"
#include "sim/aclnn/plain_aten.h"
#include "sim/base/findings.h"

namespace npusim {
namespace {

constexpr int kVectorCoreFault = 507035;

Error failure_of(const Operator& op, const Error& cause) {
  return {cause.status, c10::str(op.name, " failed: ", cause.what())};
}

// See Note [Failures are out of line].
[[noreturn]] C10_NOINLINE void throw_outside_storage(const TensorDescriptor& view) {
  throw Error(ACLNN_ERR_PARAM_INVALID, c10::str("the view with sizes ", c10::IntArrayRef(view.sizes), ", strides ",
                                                c10::IntArrayRef(view.strides), " and offset ", view.offset,
                                                " leaves its storage of ", view.storage_numel, " elements"));
}

[[noreturn]] C10_NOINLINE void throw_invalid(const char* problem) {
  throw Error(ACLNN_ERR_PARAM_INVALID, problem);
}

[[noreturn]] C10_NOINLINE void throw_unaligned(c10::ScalarType type) {
  throw Error(ACLNN_ERR_PARAM_INVALID, c10::str("the address is not aligned for ", dtype_name(type)));
}

struct Extent {
  int64_t numel = 1;
  int64_t reach = 1;  // the number of elements from the view's first to its last
};

Extent extent_of(const TensorDescriptor& view) {
  Extent extent;
  bool overflow = false;
  bool is_empty = false;
  for (size_t d = 0; d < view.sizes.size(); ++d) {
    const int64_t size = view.sizes[d];
    const int64_t stride = view.strides[d];
    if (size < 0 || stride < 0) throw_invalid("a size or stride is negative");
    if (size == 0) is_empty = true;
    int64_t step = 0;
    if (__builtin_mul_overflow(size, extent.numel, &extent.numel) || __builtin_mul_overflow(size - 1, stride, &step) ||
        __builtin_add_overflow(extent.reach, step, &extent.reach)) [[unlikely]] {
      overflow = true;
    }
  }
  if (is_empty) return {0, 0};
  const bool fits = !overflow && view.offset >= 0 && view.storage_numel >= extent.reach &&
                    view.offset <= view.storage_numel - extent.reach && view.storage_numel < int64_t{1} << 56;
  if (!fits) throw_outside_storage(view);
  return extent;
}

C10_NOINLINE at::Tensor empty_wrapper(caffe2::TypeMeta dtype) {
  const c10::InferenceMode ordinary_tensor(false);
  c10::Storage storage(c10::Storage::use_byte_size_t(), 0, c10::DataPtr(nullptr, c10::kCPU));
  return at::detail::make_tensor<c10::TensorImpl>(std::move(storage), c10::DispatchKey::CPU, dtype);
}

// The storage covers the view and no more, and cannot grow, so ATen cannot stray into a neighbour.
void wrap(at::Tensor& tensor, const TensorDescriptor& view, caffe2::TypeMeta dtype, const Span& span) {
  const c10::Storage& old = tensor.unsafeGetTensorImpl()->unsafe_storage();
  if (!tensor.defined() || tensor.use_count() != 1 || old.use_count() != 1 || old.resizable()) [[unlikely]] {
    tensor = empty_wrapper(dtype);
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

void Call::end() {
  for (size_t i = 0; i < operand_count_; ++i) operands_[i].span = {};
  argument_count_ = operand_count_ = workspace_bytes_ = 0;
  is_elementwise_ = false;
  tilings_.clear();
  workspace_ = {};
  carrier_.reset();
}

Argument& Call::add(Argument::Kind kind) {
  if (argument_count_ == arguments_.size()) arguments_.emplace_back();
  Argument& argument = arguments_[argument_count_++];
  argument.kind = kind;
  argument.flow = Flow::kComputed;
  argument.first = operand_count_;
  argument.count = 0;
  return argument;
}

// Operands often share an allocation. The first keeps it alive, and the others spare the search and the counting.
Span Call::locate(const char* address, size_t size) const {
  for (size_t i = operand_count_ - 1; i > 0 && operand_count_ - i <= 3; --i) {
    Allocation* known = operands_[i - 1].span.allocation.get();
    const size_t offset = known ? reinterpret_cast<uintptr_t>(address) - known->address : 0;
    if (known && known->kind != Allocation::Kind::kReserved && offset < known->size && size <= known->size - offset) {
      return {std::shared_ptr<Allocation>(std::shared_ptr<void>(), known), known->bytes + offset, size};
    }
  }
  return device_span(address, size);
}

void Call::add_operand(const aclTensor* handle, Access access, bool optional) {
  if (operand_count_ == operands_.size()) {
    operands_.emplace_back();
    tensors_.emplace_back();
  }
  const size_t index = operand_count_++;
  ++arguments_[argument_count_ - 1].count;
  Operand& operand = operands_[index];
  operand.access = access;
  operand.optional = optional;
  operand.argument = static_cast<int>(argument_count_ - 1);
  operand.resizable = nullptr;
  operand.has_unaccepted_format = false;
  if (!handle) {
    tensors_[index].reset();
    return;
  }

  const TensorDescriptor& view = read(handle);
  operand.has_unaccepted_format = !is_plain(view.format);
  operand.format = view.format;
  if (view.format == kFractalNz && add_tiled_operand(view)) [[unlikely]] {
    return;
  }
  const c10::ScalarType type = scalar_type(view.dtype);
  const auto meta = c10::scalarTypeToTypeMeta(type);
  const size_t itemsize = meta.itemsize();
  const Extent extent = extent_of(view);
  if (extent.reach) {
    operand.span = locate(view.data + view.offset * itemsize, extent.reach * itemsize);
    if (reinterpret_cast<uintptr_t>(view.data) & (itemsize - 1)) throw_unaligned(type);
  }
  operand.numel = extent.numel;
  wrap(tensors_[index], view, meta, operand.span);
}

// Until show_tiles(), the tensor has the view's shape. Phase one reads no data, so it does not matter that they are
// tiles.
C10_NOINLINE bool Call::add_tiled_operand(const TensorDescriptor& view) {
  const size_t index = operand_count_ - 1;
  Operand& operand = operands_[index];
  operand.has_unaccepted_format = view.matrices.empty();
  std::optional<Tiling> tiling = Tiling::of(view);
  if (!tiling) return false;
  const auto meta = c10::scalarTypeToTypeMeta(scalar_type(view.dtype));
  const TensorDescriptor& tiles = tiling->tiles();
  extent_of(view);
  operand.numel = extent_of(tiles).numel;
  operand.span = locate(tiles.data + tiles.offset * meta.itemsize(), operand.numel * meta.itemsize());
  wrap(tensors_[index], view, meta, operand.span);
  tilings_.emplace_back(index, *std::move(tiling));
  return true;
}

void Call::show_tiles() {
  for (const auto& [index, tiling] : tilings_) {
    wrap(tensors_[index], tiling.tiles(), tensors_[index].dtype(), operands_[index].span);
  }
}

void Call::add(const aclTensor* tensor, Access access, bool optional) {
  add(tensor ? Argument::Kind::kTensor : Argument::Kind::kNull);
  if (!tensor && !optional) throw_invalid("the aclTensor is null");
  add_operand(tensor, access, optional);
}

void Call::add(const aclTensorList* list, Access access) {
  add(Argument::Kind::kTensors);
  if (!list) return;
  for (const aclTensor* member : read(list)) add_operand(member, access, /*optional=*/false);
}

void Call::add_resizable(const aclTensor* tensor) {
  add(tensor, Access::kWrite, /*optional=*/false);
  operands_[operand_count_ - 1].resizable = tensor;
}

void Call::set_flow_of_last(Flow flow) {
  Argument& argument = arguments_[argument_count_ - 1];
  argument.flow = flow;
  if (flow != Flow::kIndex || argument.kind != Argument::Kind::kTensor) return;
  const at::Tensor& index = tensors_[argument.first];
  SIM_CHECK(index.numel() == 0 || index.dtype() == at::kLong || index.dtype() == at::kInt, ACLNN_ERR_PARAM_INVALID,
            "it is ", dtype_name(index.scalar_type()), ", but indices are int32 or int64");
}

void Call::add_first_as_output() {
  operands_[0].access = Access::kUpdate;
  add(Argument::Kind::kNull).first = 0;
}

Call Call::with_tensors(std::vector<at::Tensor> tensors) const {
  Call twin = *this;
  twin.tensors_ = std::move(tensors);
  twin.workspace_ = {};
  return twin;
}

size_t Call::position_of(const at::Tensor& tensor) const {
  const auto all = tensors();
  return std::ranges::find_if(all, [&](const at::Tensor& own) { return own.is_same(tensor); }) - all.begin();
}

std::string Call::describe(const at::Tensor& tensor) const {
  const size_t i = position_of(tensor);
  return i < operand_count_ ? op_->describe_argument(operands_[i].argument) : "a tensor";
}

void Call::leave_unread(const at::Tensor& input) {
  if (!input.defined()) return;
  Access& access = operands_[position_of(input)].access;
  access = writes(access) ? Access::kWrite : Access::kNone;
}

void Call::accept_private_format(const at::Tensor& tensor) {
  if (tensor.defined()) operands_[position_of(tensor)].has_unaccepted_format = false;
}

bool Call::has_private_format(const at::Tensor& tensor) const {
  return !is_plain(operands_[position_of(tensor)].format);
}

void Call::validate() {
  if (op_->in_place) add_first_as_output();
  const PlainAten plain;
  const Results results = op_->results(*this);
  size_t outputs = 0;
  for (size_t i = 0; i < operand_count_; ++i) {
    SIM_CHECK(!operands_[i].has_unaccepted_format, ACLNN_ERR_PARAM_INVALID,
              note_gap(describe(tensors_[i]), ": format ", static_cast<int>(operands_[i].format),
                       " is not simulated for it; only ND, NCL, NCHW and NCDHW are"));
    if (!writes(operands_[i].access) || ++outputs > results.size()) continue;
    if (results[outputs - 1].fit == Result::Fit::kUnwritten && operands_[i].access == Access::kWrite)
      operands_[i].access = Access::kNone;
    // Clients pass an empty tensor, as well as null, for an optional output that they do not want.
    if (!tensors_[i].defined() || (operands_[i].optional && operands_[i].numel == 0)) continue;
    try {
      results[outputs - 1].check(tensors_[i]);
    } catch (const c10::Error& error) {
      throw Error(ACLNN_ERR_PARAM_INVALID, c10::str(describe(tensors_[i]), ": ", error.what_without_backtrace()));
    }
  }
  TORCH_CHECK(outputs == results.size(), "there are ", outputs, " outputs for ", results.size(), " results");
  show_tiles();
}

Work::Touches Call::touches() const {
  Touches all{{workspace_, Access::kWrite}};
  for (size_t i = 0; i < operand_count_; ++i) {
    const Operand& operand = operands_[i];
    if (operand.span.size && operand.access != Access::kNone)
      all.push_back({operand.span, operand.access, &tensors_[i]});
  }
  return all;
}

void Call::admitted() {
  if (carrier_) carrier_->admitted();
}

void Call::run(Stream* stream) {
  if (carrier_) return carrier_->run(stream);
  compute();
}

void Call::run_kernel() {
  if (tilings_.empty()) [[likely]] {
    op_->kernel(*this);
  } else {
    run_kernel_on_matrices();
  }
}

// An output is copied too, since the kernel may write only a part of it.
C10_NOINLINE void Call::run_kernel_on_matrices() {
  Call twin = with_tensors(tensors().vec());
  std::vector<at::Tensor> copies;
  for (const auto& [index, tiling] : tilings_) {
    twin.tensors_[index] = tiling.view_in(copies.emplace_back(tiling.matrices_in(tensors_[index])));
  }
  op_->kernel(twin);
  for (size_t i = 0; i < tilings_.size(); ++i) {
    const auto& [index, tiling] = tilings_[i];
    if (writes(operands_[index].access)) tiling.store(tensors_[index], copies[i]);
  }
}

void Call::compute() try {
  const PlainAten plain;
  if (std::vector<at::Tensor> separate = separate_inputs(); separate.empty()) [[likely]] {
    run_kernel();
  } else {
    Call twin = with_tensors(std::move(separate));
    twin.run_kernel();
  }
  for (size_t i = 0; i < operand_count_; ++i) {
    const Operand& operand = operands_[i];
    const at::Tensor& tensor = tensors_[i];
    if (operand.resizable) {
      set_view_shape(operand.resizable, tensor.sizes());
    } else if (writes(operand.access) && tensor.defined()) {
      TORCH_INTERNAL_ASSERT(tensor.numel() == operand.numel, "the kernel resized ", describe(tensor));
    }
  }
} catch (...) {
  // An index that is out of range stops a card's vector core: vllm-project/vllm-ascend issue 6359.
  const bool takes_indices = std::ranges::any_of(operands(), [&](const Operand& operand) {
    return operand.access == Access::kRead && arguments_[operand.argument].flow == Flow::kIndex;
  });
  throw failure_of(*op_, current_error(takes_indices ? kVectorCoreFault : ACL_ERROR_RT_AICORE_EXCEPTION));
}

void Call::fail(const Error& error) {
  if (carrier_) carrier_->fail(error);
  throw failure_of(*op_, error);
}

}  // namespace npusim
