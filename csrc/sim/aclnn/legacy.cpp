// The operator interface that came before aclnn. torch_npu still uses it for a few ops on Atlas A2. Those that are
// simulated are passed on to their aclnn operator, and any other fails by name.
#include <c10/util/ScopeExit.h>
#include <c10/util/accumulate.h>

#include <algorithm>
#include <map>

#include "sim/aclnn/parameters.h"
#include "sim/aclnn/phases.h"
#include "sim/runtime/entry.h"

using namespace npusim;

namespace {

struct TensorDesc {
  aclDataType dtype;
  aclFormat format;
  std::vector<int64_t> sizes;
};

struct DataBuffer {
  void* data;
};

// Only numbers and flags are kept, since no simulated operator has other attributes.
using Attributes = std::map<std::string, double>;

void check_status(aclnnStatus status) {
  if (status != ACL_SUCCESS) throw Error(status, aclGetRecentErrMsg());
}

}  // namespace

SIM_EXPORT aclError aclopCompileAndExecute(const char* type, int input_count, const TensorDesc* const* input_descs,
                                           const DataBuffer* const* inputs, int output_count,
                                           const TensorDesc* const* output_descs, const DataBuffer* const* outputs,
                                           const Attributes* attributes, int /*engine*/, int /*compile flag*/,
                                           const char* /*path*/, aclrtStream stream) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(type);
    const bool backward = std::string_view(type) == "ScaledMaskedSoftmaxGrad";
    SIM_CHECK(backward || std::string_view(type) == "ScaledMaskedSoftmax", ACL_ERROR_INTERNAL_ERROR,
              "the legacy operator ", type, " is not simulated");
    SIM_CHECK(attributes && input_count == 2 + backward && output_count == 1, ACL_ERROR_INVALID_PARAM, type,
              " has the wrong number of tensors, or no attributes");

    std::vector<aclTensor*> t;
    const auto cleanup = c10::make_scope_exit([&] { std::ranges::for_each(t, aclDestroyTensor); });
    for (int i = 0; i <= input_count; ++i) {
      const TensorDesc& desc = i < input_count ? *input_descs[i] : *output_descs[0];
      const int64_t numel = c10::multiply_integers(desc.sizes);
      t.push_back(aclCreateTensor(desc.sizes.data(), desc.sizes.size(), desc.dtype, nullptr, 0, desc.format, &numel, 1,
                                  (i < input_count ? inputs[i] : outputs[0])->data));
    }
    const double scale = attributes->at("scale");
    const bool triangular = attributes->at("fixed_triu_mask") != 0;
    const Operator& op = *find_operator(backward ? "aclnnScaledMaskedSoftmaxBackward" : "aclnnScaledMaskedSoftmax");
    uint64_t size = 0;
    aclOpExecutor* executor = nullptr;
    check_status(plan(op, &size, &executor, [&](Call& call) {
      for (int i = 0; i < input_count; ++i) Parameter<In>::add(call, t[i]);
      Parameter<double>::add(call, scale);
      Parameter<bool>::add(call, triangular);
      Parameter<Out>::add(call, t.back());
    }));
    check_status(launch(op.name, nullptr, size, executor, stream));
  });
}

SIM_EXPORT TensorDesc* aclCreateTensorDesc(aclDataType dtype, int rank, const int64_t* sizes, aclFormat format) {
  return new TensorDesc{dtype, format, {sizes, sizes + rank}};
}

SIM_EXPORT aclError aclSetTensorFormat(TensorDesc* desc, aclFormat format) {
  return entry(__func__, [&] { desc->format = format; });
}

SIM_EXPORT aclError aclGetTensorDescDimV2(const TensorDesc* desc, size_t dim, int64_t* size) {
  return entry(__func__, [&] { *size = desc->sizes.at(dim); });
}

SIM_EXPORT aclError aclopSetAttrBool(Attributes* attributes, const char* name, uint8_t value) {
  return entry(__func__, [&] { (*attributes)[name] = value; });
}

SIM_EXPORT aclError aclopSetAttrFloat(Attributes* attributes, const char* name, float value) {
  return entry(__func__, [&] { (*attributes)[name] = value; });
}

// clang-format off
SIM_EXPORT aclDataType aclGetTensorDescType(const TensorDesc* desc) { return desc->dtype; }
SIM_EXPORT aclFormat aclGetTensorDescFormat(const TensorDesc* desc) { return desc->format; }
SIM_EXPORT size_t aclGetTensorDescNumDims(const TensorDesc* desc) { return desc->sizes.size(); }
SIM_EXPORT void aclDestroyTensorDesc(const TensorDesc* desc) { delete desc; }
SIM_EXPORT DataBuffer* aclCreateDataBuffer(void* data, size_t) { return new DataBuffer{data}; }
SIM_EXPORT aclError aclDestroyDataBuffer(const DataBuffer* buffer) { return delete buffer, ACL_SUCCESS; }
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
SIM_UNUSED_SETTER(aclSetTensorShape)
SIM_UNUSED_SETTER(aclopSetAttrDataType)
SIM_UNUSED_SETTER(aclopSetAttrInt)
SIM_UNUSED_SETTER(aclopSetAttrListBool)
SIM_UNUSED_SETTER(aclopSetAttrListFloat)
SIM_UNUSED_SETTER(aclopSetAttrListInt)
SIM_UNUSED_SETTER(aclopSetAttrListListInt)
SIM_UNUSED_SETTER(aclopSetAttrString)
