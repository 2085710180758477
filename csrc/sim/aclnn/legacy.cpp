#include "sim/aclnn/legacy.h"

#include <ATen/ScalarOps.h>
#include <ATen/ops/from_blob.h>

#include "ascend/npusim.h"
#include "sim/aclnn/formats.h"
#include "sim/aclnn/plain_aten.h"
#include "sim/base/entry.h"
#include "sim/base/findings.h"

using namespace npusim;

namespace {

struct TensorDesc {
  aclDataType dtype;
  aclFormat format;
  std::vector<int64_t> sizes;
  std::vector<int64_t> stored = {};  // the shape of the storage, for a private format
};

struct DataBuffer {
  void* data;
};

struct Definition {
  size_t inputs;  // it may take more, which are optional
  LegacyCall::Adapter adapter;
};

using Definitions = std::map<std::string, Definition, std::less<>>;

void check_status(aclnnStatus status) {
  if (status != ACL_SUCCESS) throw Error(status, aclGetRecentErrMsg());
}

std::vector<at::Tensor> tensors_of(LegacyCall& call, int count, const TensorDesc* const* descs,
                                   const DataBuffer* const* buffers) {
  std::vector<at::Tensor> tensors(count);
  for (int i = 0; i < count; ++i) {
    const TensorDesc& desc = *descs[i];
    if (desc.dtype == ACL_DT_UNDEFINED) continue;
    tensors[i] = at::from_blob(buffers[i]->data, desc.sizes, scalar_type(desc.dtype));
    if (desc.format == kFractalNz && desc.sizes.size() >= 2) call.note_tiles(tensors[i], desc.stored);
  }
  return tensors;
}

}  // namespace

bool LegacyCall::define(const char* type, size_t inputs, Adapter adapter) {
  return global<Definitions>().emplace(type, Definition{inputs, adapter}).second;
}

LegacyCall::~LegacyCall() {
  std::ranges::for_each(tensors_, aclDestroyTensor);
  std::ranges::for_each(scalars_, aclDestroyScalar);
}

at::Tensor LegacyCall::constant(size_t input) const {
  TORCH_CHECK(!is_device_address(in.at(input).const_data_ptr()),
              note_gap("input ", input + 1, " in device memory is not simulated"));
  return in[input];
}

double LegacyCall::attribute(const std::string& name, std::optional<double> otherwise) const {
  TORCH_CHECK(otherwise || attributes_.numbers.contains(name), "the attribute ", name, " is missing");
  return attributes_.numbers.contains(name) ? attributes_.numbers.at(name) : *otherwise;
}

const std::string& LegacyCall::text(const std::string& name) const {
  TORCH_CHECK(attributes_.texts.contains(name), "the attribute ", name, " is missing");
  return attributes_.texts.at(name);
}

void LegacyCall::note_tiles(const at::Tensor& matrices, c10::IntArrayRef stored) {
  tiled_.push_back({matrices, stored.vec()});
}

const aclTensor* LegacyCall::describe(const at::Tensor& view) {
  if (!view.defined()) return nullptr;
  const auto create = [&](aclFormat format, c10::IntArrayRef stored) {
    return tensors_.emplace_back(aclCreateTensor(view.sizes().data(), view.dim(), acl_dtype(view.scalar_type()),
                                                 view.strides().data(), view.storage_offset(), format, stored.data(),
                                                 stored.size(), view.storage().mutable_data()));
  };
  for (const auto& [matrices, stored] : tiled_) {
    if (!view.is_alias_of(matrices)) continue;
    const aclTensor* tensor = create(kFractalNz, stored);
    set_matrices(tensor, matrices.sizes());
    return tensor;
  }
  return create(ACL_FORMAT_ND, static_cast<int64_t>(view.storage().nbytes() / view.itemsize()));
}

const aclScalar* LegacyCall::describe(const at::Scalar& value) {
  const at::Tensor held = at::detail::scalar_tensor_static(value, value.type(), at::kCPU);
  return scalars_.emplace_back(aclCreateScalar(held.mutable_data_ptr(), acl_dtype(value.type())));
}

// The legacy interface has no workspace, and no operator that it reaches needs one unless its tensors overlap.
void LegacyCall::run(const Operator& op, c10::function_ref<void(Call&)> add_arguments) {
  uint64_t size = 0;
  aclOpExecutor* executor = nullptr;
  check_status(plan(op, &size, &executor, add_arguments));
  check_status(npusim::launch(op.name, nullptr, 0, executor, stream_));
}

SIM_EXPORT aclError aclopCompileAndExecute(const char* type, int input_count, const TensorDesc* const* input_descs,
                                           const DataBuffer* const* inputs, int output_count,
                                           const TensorDesc* const* output_descs, const DataBuffer* const* outputs,
                                           const Attributes* attributes, int /*engine*/, int /*compile flag*/,
                                           const char* /*path*/, aclrtStream stream) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(type);
    const auto found = global<Definitions>().find(type);
    SIM_CHECK(found != global<Definitions>().end(), ACL_ERROR_INTERNAL_ERROR,
              note_gap("the legacy operator ", type, " is not simulated"));
    SIM_CHECK(std::cmp_greater_equal(input_count, found->second.inputs) && output_count > 0, ACL_ERROR_INVALID_PARAM,
              type, " has too few tensors");
    const PlainAten plain;
    const Attributes none;
    LegacyCall call(attributes ? *attributes : none, stream);
    call.in = tensors_of(call, input_count, input_descs, inputs);
    call.out = tensors_of(call, output_count, output_descs, outputs);
    found->second.adapter(call);
  });
}

SIM_EXPORT int npusimHasLegacyOperator(const char* type) {
  return type && global<Definitions>().contains(type);
}

SIM_EXPORT TensorDesc* aclCreateTensorDesc(aclDataType dtype, int rank, const int64_t* sizes, aclFormat format) {
  return new TensorDesc{dtype, format, {sizes, sizes + rank}};
}

SIM_EXPORT aclError aclSetTensorFormat(TensorDesc* desc, aclFormat format) {
  return entry(__func__, [&] { desc->format = format; });
}

SIM_EXPORT aclError aclSetTensorShape(TensorDesc* desc, int rank, const int64_t* sizes) {
  return entry(__func__, [&] { desc->stored.assign(sizes, sizes + rank); });
}

SIM_EXPORT aclError aclGetTensorDescDimV2(const TensorDesc* desc, size_t dim, int64_t* size) {
  return entry(__func__, [&] { *size = desc->sizes.at(dim); });
}

SIM_EXPORT aclError aclopSetAttrBool(Attributes* attributes, const char* name, uint8_t value) {
  return entry(__func__, [&] { attributes->numbers[name] = value; });
}

SIM_EXPORT aclError aclopSetAttrInt(Attributes* attributes, const char* name, int64_t value) {
  return entry(__func__, [&] { attributes->numbers[name] = static_cast<double>(value); });
}

SIM_EXPORT aclError aclopSetAttrFloat(Attributes* attributes, const char* name, float value) {
  return entry(__func__, [&] { attributes->numbers[name] = value; });
}

SIM_EXPORT aclError aclopSetAttrString(Attributes* attributes, const char* name, const char* value) {
  return entry(__func__, [&] { attributes->texts[name] = value; });
}

// clang-format off
SIM_EXPORT aclDataType aclGetTensorDescType(const TensorDesc* desc) { return desc->dtype; }
SIM_EXPORT aclFormat aclGetTensorDescFormat(const TensorDesc* desc) { return desc->format; }
SIM_EXPORT size_t aclGetTensorDescNumDims(const TensorDesc* desc) { return desc->sizes.size(); }
SIM_EXPORT void aclDestroyTensorDesc(const TensorDesc* desc) { delete desc; }
SIM_EXPORT DataBuffer* aclCreateDataBuffer(void* data, size_t) { return new DataBuffer{data}; }
SIM_EXPORT aclError aclDestroyDataBuffer(const DataBuffer* buffer) { delete buffer; return ACL_SUCCESS; }
SIM_EXPORT Attributes* aclopCreateAttr() { return new Attributes(); }
SIM_EXPORT void aclopDestroyAttr(const Attributes* attributes) { delete attributes; }
// clang-format on

// These say nothing that a simulated operator needs. Any other operator is refused when it is executed.
#define SIM_UNUSED_SETTER(name) \
  SIM_EXPORT aclError name() {  \
    return entry(#name, [] {}); \
  }

SIM_UNUSED_SETTER(aclSetTensorDescName)
SIM_UNUSED_SETTER(aclSetTensorPlaceMent)
SIM_UNUSED_SETTER(aclopSetAttrDataType)
SIM_UNUSED_SETTER(aclopSetAttrListBool)
SIM_UNUSED_SETTER(aclopSetAttrListFloat)
SIM_UNUSED_SETTER(aclopSetAttrListInt)
SIM_UNUSED_SETTER(aclopSetAttrListListInt)
