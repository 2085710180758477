#include "ops/launch.h"

#include <c10/util/env.h>

#include "ops/core/devices.h"
#include "profiler/activity.h"
#include "runtime/allocator.h"
#include "runtime/device.h"
#include "runtime/dtype.h"
#include "runtime/error.h"
#include "runtime/stream.h"

namespace npu {
namespace {

using Run = aclnnStatus (*)(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream);

bool launches_block() {
  static const bool blocking = [] {
    const std::string value = c10::utils::get_env("ASCEND_LAUNCH_BLOCKING").value_or("");
    TORCH_CHECK(value.empty() || value == "0" || value == "1", "ASCEND_LAUNCH_BLOCKING is '", value,
                "'; it accepts 0 or 1");
    return value == "1";
  }();
  return blocking;
}

aclFormat format_of(int64_t rank) {
  return rank == 3 ? ACL_FORMAT_NCL : rank == 4 ? ACL_FORMAT_NCHW : rank == 5 ? ACL_FORMAT_NCDHW : ACL_FORMAT_ND;
}

template <class T>
aclScalar* create_scalar(T value) {
  return ASCEND_FUNCTION(aclCreateScalar)(&value, acl_dtype(c10::CppTypeToScalarType<T>::value));
}

// A scalar keeps its own type: the operator decides how far to narrow it.
aclScalar* create_scalar(const at::Scalar& scalar) {
  if (scalar.isFloatingPoint()) return create_scalar(scalar.toDouble());
  if (scalar.isBoolean()) return create_scalar(scalar.toBool());
  if (scalar.isComplex()) return create_scalar(scalar.toComplexDouble());
  return scalar.type() == at::kUInt64 ? create_scalar(scalar.toUInt64()) : create_scalar(scalar.toLong());
}

void check_created(const void* descriptor) {
  if (!descriptor) throw LaunchError(describe_failure("creating a descriptor", ACL_ERROR_INVALID_PARAM), false);
}

}  // namespace

LaunchError::LaunchError(const std::string& message, bool refused)
    : c10::Error({__func__, __FILE__, __LINE__}, message), refused_(refused) {}

void refuse(const std::string& reason) {
  throw LaunchError(reason, /*refused=*/true);
}

Operator::Operator(const char* name)
    : name(name),
      plan(ascend::find_operator_symbol(c10::str(name, "GetWorkspaceSize").c_str())),
      run(ascend::find_operator_symbol(name)) {}

Launch::Launch(const Operator& op) : op_(op) {
  if (!op.plan || !op.run) refuse(ascend::explain_missing_operator(op.name));
}

Launch::~Launch() {
  for (const Owned& owned : owned_) owned.destroy(owned.descriptor);
}

void Launch::note(const at::Tensor& tensor) {
  if (!tensor.defined()) return;
  if (!first_) first_ = &tensor;
  last_ = &tensor;
  if (device_ < 0 && tensor.is_privateuseone()) bind(device_ = tensor.device().index());
}

void Launch::note(at::TensorList tensors) {
  for (const at::Tensor& tensor : tensors) note(tensor);
}

// A CPU scalar is uploaded and a lazy conjugate resolved, but only for an input: a write to the copy would be lost.
// By the interface's convention an operator writes its last tensor, and an in-place one its first.
const at::Tensor& Launch::usable(const at::Tensor& tensor) {
  const bool here = tensor.is_privateuseone() && tensor.device().index() == device_;
  if (here && !tensor.is_conj() && !tensor.is_neg()) [[likely]]
    return tensor;

  const bool written = &tensor == (std::string_view(op_.name).starts_with("aclnnInplace") ? first_ : last_);
  TORCH_CHECK(device_ >= 0, op_.name, " needs tensors on an npu device, but got one on ", tensor.device());
  const c10::Device device(kNPU, device_);
  if (!here && (written || !is_host_scalar(tensor))) throw_mixed_devices(device, tensor.device(), op_.name);
  if (written) refuse(c10::str(op_.name, " cannot write to a conjugate or negative view"));
  return temporaries_.emplace_back(here ? tensor.resolve_conj().resolve_neg() : tensor.to(device));
}

aclTensor* Launch::describe(const at::Tensor& argument) {
  if (!argument.defined()) return nullptr;
  const at::Tensor& tensor = usable(argument);
  TORCH_CHECK(tensor.layout() == at::kStrided, op_.name, " needs dense tensors, but got layout ", tensor.layout());
  const aclDataType dtype = convert(tensor.scalar_type());
  const c10::Storage& storage = tensor.storage();
  const auto storage_numel = static_cast<int64_t>(storage.nbytes() >> std::countr_zero(tensor.itemsize()));
  aclTensor* descriptor = ASCEND_FUNCTION(aclCreateTensor)(
      tensor.sizes().data(), tensor.dim(), dtype, tensor.strides().data(), tensor.storage_offset(),
      format_of(tensor.dim()), &storage_numel, 1, storage.mutable_data());
  check_created(descriptor);
  return descriptor;
}

template <class Descriptor>
Descriptor* Launch::own(Descriptor* descriptor, aclnnStatus (*destroy)(const Descriptor*)) {
  check_created(descriptor);
  owned_.push_back({descriptor, reinterpret_cast<aclnnStatus (*)(const void*)>(destroy)});
  return descriptor;
}

aclTensor* Launch::convert(const at::Tensor& tensor) {
  return tensor.defined() ? own(describe(tensor), ASCEND_FUNCTION(aclDestroyTensor)) : nullptr;
}

aclTensor* Launch::convert(Resizable output) {
  return resizable_.emplace_back(output.tensor, convert(output.tensor)).second;
}

// The members are ours to destroy only until the list takes them over.
aclTensorList* Launch::convert(at::TensorList tensors) {
  if (tensors.empty()) return nullptr;
  const size_t owned_before = owned_.size();
  c10::SmallVector<const aclTensor*, 16> members;
  for (const at::Tensor& tensor : tensors) members.push_back(convert(tensor));
  aclTensorList* list = ASCEND_FUNCTION(aclCreateTensorList)(members.data(), members.size());
  if (list) owned_.resize(owned_before);
  return own(list, ASCEND_FUNCTION(aclDestroyTensorList));
}

aclScalar* Launch::convert(const at::Scalar& scalar) {
  return own(create_scalar(scalar), ASCEND_FUNCTION(aclDestroyScalar));
}

aclScalarList* Launch::convert(c10::ArrayRef<at::Scalar> scalars) {
  c10::SmallVector<const aclScalar*, 16> members;
  for (const at::Scalar& scalar : scalars) members.push_back(create_scalar(scalar));
  return own(ASCEND_FUNCTION(aclCreateScalarList)(members.data(), members.size()),
             ASCEND_FUNCTION(aclDestroyScalarList));
}

aclIntArray* Launch::convert(c10::IntArrayRef values) {
  return own(ASCEND_FUNCTION(aclCreateIntArray)(values.data(), values.size()), ASCEND_FUNCTION(aclDestroyIntArray));
}

aclIntArray* Launch::convert(c10::SymIntArrayRef values) {
  return convert(C10_AS_INTARRAYREF_SLOW(values));
}

aclFloatArray* Launch::convert(c10::ArrayRef<float> values) {
  return own(ASCEND_FUNCTION(aclCreateFloatArray)(values.data(), values.size()), ASCEND_FUNCTION(aclDestroyFloatArray));
}

aclFloatArray* Launch::convert(c10::ArrayRef<double> values) {
  return convert(c10::ArrayRef<float>(std::vector<float>(values.begin(), values.end())));
}

aclBoolArray* Launch::convert(c10::ArrayRef<bool> values) {
  return own(ASCEND_FUNCTION(aclCreateBoolArray)(values.data(), values.size()), ASCEND_FUNCTION(aclDestroyBoolArray));
}

aclDataType Launch::convert(c10::ScalarType type) {
  if (!has_acl_dtype(type)) refuse(c10::str("aclnn has no dtype for ", type));
  return acl_dtype(type);
}

const char* Launch::convert(std::string_view text) {
  return texts_.emplace_back(std::make_unique<std::string>(text))->c_str();
}

void Launch::finish(aclnnStatus planned) {
  if (planned != ACL_SUCCESS) {
    const std::string call = c10::str(op_.name, "GetWorkspaceSize");
    throw LaunchError(describe_failure(call.c_str(), planned), /*refused=*/planned == ACLNN_ERR_PARAM_INVALID);
  }
  const c10::Stream stream = current_stream(device_);
  // The workspace goes back to the cache at once: see Note [Blocks belong to a stream].
  const c10::DataPtr workspace = workspace_size ? allocate(workspace_size, stream) : c10::DataPtr();
  const aclrtStream handle = native_handle(stream);
  const aclnnStatus status = [&] {
    const profiler::Timed timed(profiler::Kind::kKernel, op_.name, stream);
    return reinterpret_cast<Run>(op_.run)(workspace.get(), workspace_size, executor, handle);
  }();
  if (status != ACL_SUCCESS) {
    std::string message = describe_failure(op_.name, status);
    // The stream repeats the failure at its next synchronisation. Take it now, so that the error is raised once.
    if (query(stream) && ASCEND_FUNCTION(aclrtSynchronizeStream)(handle) != ACL_SUCCESS) {
      const std::string repeated = describe_failure("aclrtSynchronizeStream", status);
      const std::string cause = repeated.substr(repeated.find(": ") + 2);
      if (!message.ends_with(cause)) message += "\nEarlier work on the stream had failed too: " + cause;
    }
    throw LaunchError(message, /*refused=*/false);
  }
  if (!resizable_.empty() || launches_block()) [[unlikely]]
    wait_and_shrink_outputs(stream);
}

void Launch::wait_and_shrink_outputs(c10::Stream stream) {
  try {
    synchronize(stream);
  } catch (const c10::Error& error) {
    throw LaunchError(c10::str("waiting for ", op_.name, ": ", error.what_without_backtrace()), /*refused=*/false);
  }
  for (const auto& [tensor, descriptor] : resizable_) {
    int64_t* sizes = nullptr;
    uint64_t rank = 0;
    NPU_CALL(aclGetViewShape, descriptor, &sizes, &rank);
    const std::unique_ptr<int64_t[]> owner(sizes);
    tensor.unsafeGetTensorImpl()->set_sizes_contiguous({sizes, rank});
  }
}

}  // namespace npu
