#include "sim/aclnn/call.h"

#include <c10/core/InferenceMode.h>

#include "sim/aclnn/formats.h"
#include "sim/aclnn/plain_aten.h"
#include "sim/base/findings.h"

namespace npusim {
namespace {

constexpr int kVectorCoreFault = 507035;
constexpr int64_t kMostElements = int64_t{1} << 56;

Error failure_of(const Operator& op, const Error& cause) {
  return {cause.status, c10::str(op.name, " failed: ", cause.what())};
}

// See Note [Failures are out of line].
[[noreturn]] C10_NOINLINE void throw_outside_storage(const TensorDescriptor& view) {
  throw Error(ACLNN_ERR_PARAM_INVALID, c10::str("the view with sizes ", c10::IntArrayRef(view.sizes), ", strides ",
                                                c10::IntArrayRef(view.strides), " and offset ", view.offset,
                                                " leaves its storage of ", view.storage_numel, " elements"));
}

// For a view that has no extent: it is empty, or else invalid.
C10_NOINLINE void expect_empty(const TensorDescriptor& view) {
  SIM_CHECK(std::ranges::min(view.sizes) >= 0 && std::ranges::min(view.strides) >= 0, ACLNN_ERR_PARAM_INVALID,
            "a size or stride is negative");
  if (std::ranges::min(view.sizes) > 0) throw_outside_storage(view);
}

[[noreturn]] C10_NOINLINE void throw_unaligned(c10::ScalarType type) {
  throw_error(ACLNN_ERR_PARAM_INVALID, "the address is not aligned for ", dtype_name(type));
}

struct Extent {
  int64_t numel = 1;
  int64_t reach = 1;  // the number of elements from the view's first to its last
};

C10_NOINLINE Extent extent_of(const TensorDescriptor& view) {
  Extent extent;
  for (size_t d = 0; d < view.sizes.size(); ++d) {
    const int64_t size = view.sizes[d];
    const int64_t stride = view.strides[d];
    int64_t step = 0;
    if (size <= 0 || stride < 0 || __builtin_mul_overflow(size, extent.numel, &extent.numel) ||
        __builtin_mul_overflow(size - 1, stride, &step) || __builtin_add_overflow(extent.reach, step, &extent.reach)) {
      expect_empty(view);
      return {0, 0};
    }
  }
  return extent;
}

C10_ALWAYS_INLINE void expect_within_storage(const TensorDescriptor& view, int64_t reach) {
  if (view.storage_numel < reach || view.storage_numel >= kMostElements) throw_outside_storage(view);
  if (view.offset < 0 || view.offset > view.storage_numel - reach) throw_outside_storage(view);
}

C10_NOINLINE void renew_wrapper(at::Tensor& tensor, caffe2::TypeMeta dtype) {
  const c10::InferenceMode ordinary_tensor(false);
  c10::Storage storage(c10::Storage::use_byte_size_t(), 0, c10::DataPtr(nullptr, c10::kCPU));
  tensor = at::detail::make_tensor<c10::TensorImpl>(std::move(storage), c10::DispatchKey::CPU, dtype);
}

C10_NOINLINE void set_dtype(c10::TensorImpl& impl, caffe2::TypeMeta dtype) {
  impl.set_storage_and_dtype(impl.storage(), dtype);
}

C10_NOINLINE void set_geometry(c10::TensorImpl& impl, const TensorDescriptor& view) {
  impl.set_sizes_and_strides(c10::IntArrayRef(view.sizes), c10::IntArrayRef(view.strides), 0);
}

C10_ALWAYS_INLINE bool has_geometry(const c10::TensorImpl& impl, const TensorDescriptor& view) {
  const c10::IntArrayRef sizes = impl.sizes();
  const c10::IntArrayRef strides = impl.strides();
  if (sizes.size() != view.sizes.size()) return false;
  for (size_t d = 0; d < sizes.size(); ++d) {
    if (sizes[d] != view.sizes[d] || strides[d] != view.strides[d]) return false;
  }
  return true;
}

// Gives a wrapper the view's dtype, sizes and strides.
C10_ALWAYS_INLINE Extent shape_like(at::Tensor& tensor, const TensorDescriptor& view, caffe2::TypeMeta dtype) {
  const c10::Storage& old = tensor.unsafeGetTensorImpl()->unsafe_storage();
  if (tensor.use_count() != 1 || old.use_count() != 1 || old.resizable()) [[unlikely]]
    renew_wrapper(tensor, dtype);
  c10::TensorImpl& impl = *tensor.unsafeGetTensorImpl();
  if (impl.dtype() != dtype) set_dtype(impl, dtype);
  const bool is_alike = has_geometry(impl, view);
  if (is_alike && impl.is_contiguous()) return {impl.numel(), impl.numel()};
  const Extent extent = extent_of(view);
  if (!is_alike) set_geometry(impl, view);
  return extent;
}

// The storage covers the view and no more, and cannot grow, so ATen cannot stray into a neighbour.
C10_ALWAYS_INLINE void point_at(const at::Tensor& wrapper, const Span& span) {
  c10::StorageImpl& storage = *wrapper.unsafeGetTensorImpl()->unsafe_storage().unsafeGetStorageImpl();
  if (storage._mutable_data_ptr_no_checks().get() != span.bytes)
    storage.set_data_ptr_noswap(c10::DataPtr(span.bytes, c10::kCPU));
  storage.set_nbytes(span.size);
}

}  // namespace

void Call::end() {
  for (size_t i = 0; i < operand_count_; ++i) operands_[i].span = {};
  argument_count_ = 0;
  operand_count_ = 0;
  workspace_bytes_ = 0;
  latest_allocation_ = nullptr;
  dtypes_ = 0;
  highest_rank_ = 0;
  is_elementwise_ = false;
  tilings_.clear();
  workspace_ = {};
  carrier_.reset();
}

C10_NOINLINE void Call::add_room_for_argument() {
  arguments_.emplace_back();
}

Argument& Call::add(Argument::Kind kind) {
  if (argument_count_ == arguments_.size()) add_room_for_argument();
  Argument& argument = arguments_[argument_count_++];
  argument.kind = kind;
  argument.flow = Flow::kComputed;
  argument.first = operand_count_;
  argument.count = 0;
  return argument;
}

// Operands often share an allocation. The first keeps it alive, and the others spare the search and the counting.
C10_ALWAYS_INLINE void Call::locate(Span& span, const char* address, size_t size) {
  if (Allocation* known = latest_allocation_) {
    const size_t offset = reinterpret_cast<uintptr_t>(address) - known->address;
    if (offset < known->size && size <= known->size - offset) {
      span.allocation = std::shared_ptr<Allocation>(std::shared_ptr<void>(), known);
      span.bytes = known->bytes + offset;
      span.size = size;
      return;
    }
  }
  span = device_span(address, size);
  if (span.allocation->kind != Allocation::Kind::kReserved) latest_allocation_ = span.allocation.get();
}

C10_NOINLINE void Call::add_room_for_operand() {
  operands_.emplace_back();
  tensors_.emplace_back();
}

C10_ALWAYS_INLINE void Call::add_operand(const aclTensor* handle, Access access, bool optional) {
  if (operand_count_ == tensors_.size()) add_room_for_operand();
  Operand& operand = operands_[operand_count_];
  at::Tensor& tensor = tensors_[operand_count_];
  ++operand_count_;
  operand.access = access;
  operand.optional = optional;
  operand.argument = static_cast<int>(argument_count_ - 1);
  operand.resizable = nullptr;
  operand.has_unaccepted_format = false;
  if (!handle) {
    tensor.reset();
    return;
  }

  const TensorDescriptor& view = read(handle);
  const c10::ScalarType type = scalar_type(view.dtype);
  dtypes_ |= bit(type);
  highest_rank_ = std::max(highest_rank_, view.sizes.size());
  operand.format = view.format;
  if (!is_plain(view.format)) [[unlikely]] {
    operand.has_unaccepted_format = true;
    if (view.format == kFractalNz && add_tiled_operand(view)) return;
  }
  const auto meta = c10::scalarTypeToTypeMeta(type);
  const size_t itemsize = meta.itemsize();
  const Extent extent = shape_like(tensor, view, meta);
  operand.numel = extent.numel;
  if (extent.reach) {
    expect_within_storage(view, extent.reach);
    locate(operand.span, view.data + view.offset * itemsize, extent.reach * itemsize);
    if (reinterpret_cast<uintptr_t>(view.data) & (itemsize - 1)) throw_unaligned(type);
  }
  point_at(tensor, operand.span);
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
  for (const TensorDescriptor* each : {&view, &tiles}) {
    if (const int64_t reach = extent_of(*each).reach) expect_within_storage(*each, reach);
  }
  operand.numel = extent_of(tiles).numel;
  operand.span = device_span(tiles.data + tiles.offset * meta.itemsize(), operand.numel * meta.itemsize());
  shape_like(tensors_[index], view, meta);
  point_at(tensors_[index], operand.span);
  tilings_.emplace_back(index, *std::move(tiling));
  return true;
}

C10_NOINLINE void Call::show_tiles() {
  for (const auto& [index, tiling] : tilings_) {
    shape_like(tensors_[index], tiling.tiles(), tensors_[index].dtype());
    point_at(tensors_[index], operands_[index].span);
  }
}

void Call::add(const aclTensor* tensor, Access access, bool optional) {
  add(tensor ? Argument::Kind::kTensor : Argument::Kind::kNull).count = 1;
  SIM_CHECK(tensor || optional, ACLNN_ERR_PARAM_INVALID, "the aclTensor is null");
  add_operand(tensor, access, optional);
}

void Call::add(const aclTensorList* list, Access access) {
  Argument& argument = add(Argument::Kind::kTensors);
  if (!list) return;
  for (const aclTensor* member : read(list)) {
    ++argument.count;
    add_operand(member, access, /*optional=*/false);
  }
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
  if (!tilings_.empty()) show_tiles();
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
  if (carrier_) {
    carrier_->run(stream);
  } else {
    compute();
  }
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
  run_kernel_on_separate_inputs();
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
