#include "ops/launch.h"

#include <ATen/ops/_copy_from.h>
#include <ATen/ops/allclose.h>
#include <c10/util/env.h>

#include <forward_list>
#include <map>
#include <mutex>

#include "ops/devices.h"
#include "ops/workspace.h"
#include "profiler/activity.h"
#include "runtime/allocator.h"
#include "runtime/capture.h"
#include "runtime/determinism.h"
#include "runtime/device.h"
#include "runtime/dtype.h"
#include "runtime/error.h"
#include "runtime/interrupt.h"
#include "runtime/storage.h"
#include "runtime/stream.h"

namespace npu {
namespace {

using Run = aclnnStatus (*)(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream);

constexpr c10::DispatchKeySet kLazyKeys({c10::DispatchKey::Conjugate, c10::DispatchKey::Negative});

bool launches_block() {
  static const bool blocking = [] {
    const std::string value = c10::utils::get_env("ASCEND_LAUNCH_BLOCKING").value_or("");
    TORCH_CHECK(value.empty() || value == "0" || value == "1", "ASCEND_LAUNCH_BLOCKING is '", value,
                "'; it accepts 0 or 1");
    return value == "1";
  }();
  return blocking;
}

// The argument check gives the first status. The others come from a shape that passes it but that no kernel can tile.
bool is_refusal(aclnnStatus status) {
  return status == ACLNN_ERR_PARAM_INVALID || status == 561103 || status == 561002;
}

// For a user who wants to see what a card refuses, and not have it worked around.
bool refusals_are_errors() {
  const std::string value = c10::utils::get_env("NPU_BACKEND_REFUSALS").value_or("");
  TORCH_CHECK(value.empty() || value == "error" || value == "avoid", "NPU_BACKEND_REFUSALS is '", value,
              "'; it accepts avoid or error");
  return value == "error";
}

aclFormat format_of(size_t rank) {
  static constexpr std::array kByRank{ACL_FORMAT_ND,  ACL_FORMAT_ND,   ACL_FORMAT_ND,
                                      ACL_FORMAT_NCL, ACL_FORMAT_NCHW, ACL_FORMAT_NCDHW};
  return rank < kByRank.size() ? kByRank[rank] : ACL_FORMAT_ND;
}

struct Element {
  aclDataType dtype = ACL_DT_UNDEFINED;
  int log2_size = 0;
};

// By c10::ScalarType.
const auto kElements = [] {
  std::array<Element, c10::NumScalarTypes> elements;
  for (size_t i = 0; i < elements.size(); ++i) {
    const auto type = static_cast<c10::ScalarType>(i);
    if (has_acl_dtype(type)) elements[i] = {acl_dtype(type), std::countr_zero(c10::elementSize(type))};
  }
  return elements;
}();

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

[[noreturn]] C10_NOINLINE void refuse_dtype(c10::ScalarType type) {
  refuse(c10::str("aclnn has no dtype for ", type));
}

[[noreturn]] C10_NOINLINE void throw_not_dense(const char* op, c10::Layout layout) {
  TORCH_CHECK(false, op, " needs dense tensors, but got layout ", layout);
}

[[noreturn]] C10_NOINLINE void throw_not_created() {
  throw LaunchError(describe_failure("creating a descriptor", ACL_ERROR_INVALID_PARAM), /*refused=*/false);
}

[[noreturn]] C10_NOINLINE void throw_first_phase_failure(const char* op, aclnnStatus status) {
  const std::string call = c10::str(op, "GetWorkspaceSize");
  throw LaunchError(describe_failure(call.c_str(), status), is_refusal(status) && !refusals_are_errors());
}

// The stream repeats the failure at its next synchronisation. It is taken now, so that the error is raised once.
[[noreturn]] C10_NOINLINE void throw_second_phase_failure(const char* op, aclnnStatus status, c10::Stream stream) {
  std::string message = describe_failure(op, status);
  rethrow_interrupt();
  if (!capture_of(stream) && query(stream) &&
      ASCEND_FUNCTION(aclrtSynchronizeStream)(native_handle(stream)) != ACL_SUCCESS) {
    const std::string repeated = describe_failure("aclrtSynchronizeStream", status);
    const std::string cause = repeated.substr(repeated.find(": ") + 2);
    if (!message.ends_with(cause)) message += "\nEarlier work on the stream had failed too: " + cause;
  }
  throw LaunchError(message, /*refused=*/false);
}

}  // namespace

LaunchError::LaunchError(const std::string& message, bool refused)
    : c10::Error({__func__, __FILE__, __LINE__}, message), refused_(refused) {}

bool LaunchError::refused() const {
  return refused_;
}

void refuse(const std::string& reason) {
  throw LaunchError(reason, /*refused=*/true);
}

namespace detail {

struct Operator {
  const char* name;
  void* plan;  // null, like `run`, if the runtime lacks the operator
  void* run;
};

// What one call owns until it has been launched.
class Launch {
 public:
  Launch(const Operator& op, Outputs outputs) : op_(op), outputs_(outputs) {}
  Launch(const Launch&) = delete;

  ~Launch() {
    for (const Owned& owned : owned_) owned.destroy(owned.descriptor);
  }

  bool note(at::TensorList tensors);
  aclTensor* tensor(const at::Tensor& argument, bool written);
  aclTensorList* list(at::TensorList tensors, bool written);
  aclTensor* resizable(const at::Tensor& out) { return resizable_.emplace_front(out, tensor(out, true)).second; }
  void lend(const at::Tensor& workspace) { lent_ = &workspace; }
  const char* text(std::string_view text) { return texts_.emplace_front(text).c_str(); }

  template <class Descriptor>
  Descriptor* own(Descriptor* descriptor, aclnnStatus (*destroy)(const Descriptor*)) {
    if (!descriptor) throw_not_created();
    owned_.push_back({descriptor, reinterpret_cast<aclnnStatus (*)(const void*)>(destroy)});
    return descriptor;
  }

  // The second phase.
  void finish(uint64_t workspace_size, aclOpExecutor* executor);

 private:
  struct Owned {
    const void* descriptor;
    aclnnStatus (*destroy)(const void*);
  };

  // A copy that the operator is given in place of a tensor that it cannot take.
  struct StandIn {
    at::Tensor original, copy;
    bool written;
  };

  const at::Tensor& stand_in(const at::Tensor& tensor, bool written);
  c10::DataPtr take_workspace(uint64_t size, c10::Stream stream) const;
  void wait(c10::Stream stream) const;
  void shrink_outputs() const;
  void write_back() const;

  const Operator& op_;
  const Outputs outputs_;
  c10::DeviceIndex device_ = -1;
  const at::Tensor* surely_written_ = nullptr;
  const at::Tensor* lent_ = nullptr;
  c10::SmallVector<Owned, 12> owned_;
  std::forward_list<StandIn> stand_ins_;
  std::forward_list<std::pair<at::Tensor, aclTensor*>> resizable_;
  std::forward_list<std::string> texts_;
};

// Note [Unnamed outputs]
// By the interface's convention an operator writes its last tensor, and an in-place one its first. It may write others
// too, so a launch that names none looks afterwards at which stand-ins have changed.
bool Launch::note(at::TensorList tensors) {
  for (const at::Tensor& tensor : tensors) {
    if (!tensor.defined()) continue;
    if (device_ < 0 && tensor.is_privateuseone()) {
      device_ = tensor.device().index();
      bind(device_);
      pass_on_determinism(device_);
    }
    if (outputs_ == Outputs::kNamed) {
      if (device_ >= 0) return true;
    } else if (!surely_written_ || !std::string_view(op_.name).starts_with("aclnnInplace")) {
      surely_written_ = &tensor;
    }
  }
  return false;
}

// A lazy conjugate or negation is resolved. As with CUDA, a CPU scalar is uploaded only if it is an input.
C10_NOINLINE const at::Tensor& Launch::stand_in(const at::Tensor& tensor, bool written) {
  TORCH_CHECK(device_ >= 0, op_.name, " needs tensors on an npu device, but got one on ", tensor.device());
  const c10::Device device(kNPU, device_);
  const bool here = tensor.device() == device;
  if (!here && (written || !is_host_scalar(tensor))) throw_mixed_devices(device, tensor.device(), op_.name);
  return stand_ins_.emplace_front(StandIn{tensor, tensor.resolve_conj().resolve_neg().to(device), written}).copy;
}

aclTensor* Launch::tensor(const at::Tensor& argument, bool written) {
  if (!argument.defined()) return nullptr;
  const c10::TensorImpl* impl = argument.unsafeGetTensorImpl();
  if (impl->device() != c10::Device(kNPU, device_) || impl->key_set().has_any(kLazyKeys)) [[unlikely]] {
    impl = stand_in(argument, written || &argument == surely_written_).unsafeGetTensorImpl();
  }
  if (impl->layout() != at::kStrided) throw_not_dense(op_.name, impl->layout());
  const c10::ScalarType type = impl->dtype().toScalarType();
  const auto [dtype, log2_size] = kElements[static_cast<size_t>(type)];
  if (dtype == ACL_DT_UNDEFINED) refuse_dtype(type);
  const c10::IntArrayRef sizes = impl->sizes();
  const c10::Storage& storage = impl->storage();
  const auto storage_numel = static_cast<int64_t>(storage.nbytes() >> log2_size);
  return own(ASCEND_FUNCTION(aclCreateTensor)(sizes.data(), sizes.size(), dtype, impl->strides().data(),
                                              impl->storage_offset(), format_of(sizes.size()), &storage_numel, 1,
                                              storage.mutable_data()),
             ASCEND_FUNCTION(aclDestroyTensor));
}

// The members are ours to destroy only until the list takes them over.
aclTensorList* Launch::list(at::TensorList tensors, bool written) {
  if (tensors.empty()) return nullptr;
  const size_t owned_before = owned_.size();
  c10::SmallVector<const aclTensor*, 16> members;
  for (const at::Tensor& member : tensors) members.push_back(tensor(member, written));
  aclTensorList* list = ASCEND_FUNCTION(aclCreateTensorList)(members.data(), members.size());
  if (list) owned_.resize(owned_before);
  return own(list, ASCEND_FUNCTION(aclDestroyTensorList));
}

// One that is not lent goes back to the cache at once: see Note [Blocks belong to a stream].
C10_NOINLINE c10::DataPtr Launch::take_workspace(uint64_t size, c10::Stream stream) const {
  if (!lent_) return allocate(size, stream);
  TORCH_CHECK(lent_->device() == stream.device() && lent_->is_contiguous() && lent_->nbytes() >= size, op_.name,
              " needs a contiguous workspace of ", size, " bytes on ", stream.device(), ", but was given ",
              lent_->nbytes(), " on ", lent_->device());
  return {lent_->mutable_data_ptr(), lent_->device()};
}

[[gnu::flatten]] void Launch::finish(uint64_t workspace_size, aclOpExecutor* executor) {
  const c10::Stream stream = current_stream(device_);
  const c10::DataPtr workspace = workspace_size ? take_workspace(workspace_size, stream) : c10::DataPtr();
  const aclrtStream handle = native_handle(stream);
  const aclnnStatus status = [&] {
    const profiler::Timed timed(profiler::Kind::kKernel, op_.name, stream);
    return reinterpret_cast<Run>(op_.run)(workspace.get(), workspace_size, executor, handle);
  }();
  if (status != ACL_SUCCESS) throw_second_phase_failure(op_.name, status, stream);
  if (!resizable_.empty() || (launches_block() && !capture_of(stream))) [[unlikely]] {
    wait(stream);
    shrink_outputs();
  }
  if (!stand_ins_.empty()) write_back();
}

C10_NOINLINE void Launch::wait(c10::Stream stream) const {
  try {
    synchronize(stream);
  } catch (const c10::Error& error) {
    throw LaunchError(c10::str("waiting for ", op_.name, ": ", error.what_without_backtrace()), /*refused=*/false);
  }
}

C10_NOINLINE void Launch::shrink_outputs() const {
  for (const auto& [tensor, descriptor] : resizable_) {
    int64_t* sizes = nullptr;
    uint64_t rank = 0;
    NPU_CALL(aclGetViewShape, descriptor, &sizes, &rank);
    const std::unique_ptr<int64_t[]> owner(sizes);
    tensor.unsafeGetTensorImpl()->set_sizes_contiguous({sizes, rank});
    // The result would otherwise hold the worst case's memory for as long as it lives.
    const size_t needed = tensor.storage_offset() * tensor.itemsize() + tensor.nbytes();
    if (needed < tensor.storage().nbytes()) resize_storage(tensor.storage(), needed);
  }
}

C10_NOINLINE void Launch::write_back() const {
  for (const auto& [original, copy, written] : stand_ins_) {
    if (!written && (outputs_ == Outputs::kNamed || at::allclose(original.cpu(), copy.cpu(), 0, 0, true))) continue;
    if (original.is_cpu()) throw_mixed_devices(copy.device(), original.device(), op_.name);
    at::_copy_from(copy, original);
  }
}

const Operator& find_operator(const char* name) {
  static std::mutex mutex;
  static auto& operators = *new std::map<std::string, Operator>();
  void* const plan = ascend::find_operator_symbol(c10::str(name, "GetWorkspaceSize").c_str());
  void* const run = ascend::find_operator_symbol(name);
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = operators.try_emplace(name);
  if (is_new) entry->second = {entry->first.c_str(), plan, run};
  return entry->second;
}

void run(const Operator& op, Outputs outputs,
         c10::function_ref<aclnnStatus(Launch&, void*, uint64_t*, aclOpExecutor**)> plan) {
  if (!op.plan || !op.run) refuse(ascend::explain_missing_operator(op.name));
  Launch launch(op, outputs);
  uint64_t workspace_size = 0;
  aclOpExecutor* executor = nullptr;
  const aclnnStatus status = plan(launch, op.plan, &workspace_size, &executor);
  if (status != ACL_SUCCESS) throw_first_phase_failure(op.name, status);
  launch.finish(workspace_size, executor);
}

void lend_workspace(Launch& launch, const at::Tensor& workspace) {
  launch.lend(workspace);
}

// As in torch_npu, the executor that comes with the size is not used.
uint64_t ask_max_workspace(const Operator& op, Plan plan) {
  const std::string call = c10::str(op.name, "GetMaxWorkspaceSize");
  void* const first_phase = ascend::find_operator_symbol(call.c_str());
  if (!first_phase) refuse(ascend::explain_missing_operator(call.c_str()));
  Launch launch(op, Outputs::kNamed);
  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  if (const aclnnStatus status = plan(launch, first_phase, &size, &executor); status != ACL_SUCCESS)
    throw LaunchError(describe_failure(call.c_str(), status), /*refused=*/false);
  return size;
}

bool note_tensors(Launch& launch, at::TensorList tensors) {
  return launch.note(tensors);
}

aclTensor* describe(Launch& launch, const at::Tensor& tensor, bool written) {
  return launch.tensor(tensor, written);
}

aclTensor* describe(Launch& launch, Resizable output) {
  return launch.resizable(output.tensor);
}

aclTensorList* describe(Launch& launch, at::TensorList tensors, bool written) {
  return launch.list(tensors, written);
}

aclScalar* describe(Launch& launch, const at::Scalar& scalar) {
  return launch.own(create_scalar(scalar), ASCEND_FUNCTION(aclDestroyScalar));
}

aclScalarList* describe(Launch& launch, c10::ArrayRef<at::Scalar> scalars) {
  c10::SmallVector<const aclScalar*, 16> members;
  for (const at::Scalar& scalar : scalars) members.push_back(create_scalar(scalar));
  return launch.own(ASCEND_FUNCTION(aclCreateScalarList)(members.data(), members.size()),
                    ASCEND_FUNCTION(aclDestroyScalarList));
}

aclIntArray* describe(Launch& launch, c10::IntArrayRef values) {
  return launch.own(ASCEND_FUNCTION(aclCreateIntArray)(values.data(), values.size()),
                    ASCEND_FUNCTION(aclDestroyIntArray));
}

aclIntArray* describe(Launch& launch, c10::SymIntArrayRef values) {
  return describe(launch, C10_AS_INTARRAYREF_SLOW(values));
}

aclFloatArray* describe(Launch& launch, c10::ArrayRef<float> values) {
  return launch.own(ASCEND_FUNCTION(aclCreateFloatArray)(values.data(), values.size()),
                    ASCEND_FUNCTION(aclDestroyFloatArray));
}

aclFloatArray* describe(Launch& launch, c10::ArrayRef<double> values) {
  return describe(launch, c10::ArrayRef<float>(std::vector<float>(values.begin(), values.end())));
}

aclBoolArray* describe(Launch& launch, c10::ArrayRef<bool> values) {
  return launch.own(ASCEND_FUNCTION(aclCreateBoolArray)(values.data(), values.size()),
                    ASCEND_FUNCTION(aclDestroyBoolArray));
}

aclDataType describe(Launch&, c10::ScalarType type) {
  if (!has_acl_dtype(type)) refuse_dtype(type);
  return acl_dtype(type);
}

const char* describe(Launch& launch, std::string_view text) {
  return launch.text(text);
}

}  // namespace detail
}  // namespace npu
