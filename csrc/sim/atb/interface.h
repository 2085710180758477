// The binary interface of libatb, the vendor's library of transformer operators, as far as torch_npu uses it. It is
// C++, so the names, the order of the virtual functions and the members' places all matter. The facts are from the BSD
// headers in Ascend/op-plugin.
#pragma once

#include <string>

#include "ascend/aclnn.h"

#pragma GCC visibility push(default)
namespace atb {

using Status = int32_t;

struct TensorDesc {
  aclDataType dtype;
  aclFormat format;
  int64_t sizes[8];
  uint64_t rank;
};

struct Tensor {
  TensorDesc desc;
  void* on_device;
  void* on_host;
  uint64_t bytes;
};

template <class Item>
struct SVector {
  size_t capacity, size;
  Item inside[65];
  Item* outside;

  const Item& operator[](size_t i) const { return (outside ? outside : inside)[i]; }
};

struct VariantPack {
  SVector<Tensor> in, out;
};

class Context {
 public:
  virtual ~Context() = default;
  virtual Status SetExecuteStream(aclrtStream given) {
    stream = given;
    return 0;
  }
  virtual aclrtStream GetExecuteStream() const { return stream; }
  virtual Status SetAsyncTilingCopyStatus(bool) { return 0; }
  virtual bool GetAsyncTilingCopyStatus() const { return false; }

  aclrtStream stream = nullptr;
};

class Operation {
 public:
  virtual ~Operation() = default;
  virtual std::string GetName() const = 0;
  virtual Status InferShape(const SVector<TensorDesc>&, SVector<TensorDesc>&) const = 0;
  virtual uint32_t GetInputNum() const = 0;
  virtual uint32_t GetOutputNum() const = 0;
  virtual Status Setup(const VariantPack&, uint64_t& workspace_bytes, Context*) = 0;
  virtual Status Execute(const VariantPack&, uint8_t* workspace, uint64_t workspace_bytes, Context*) = 0;
};

struct Utils {
  static uint64_t GetTensorSize(const Tensor& tensor);
};

// Each has more members after these.
namespace infer {
struct LinearParam {
  bool transposes_first, transposes_second, has_bias;
  aclDataType result_dtype;
  bool accumulates;
};

struct PagedAttentionParam {
  int32_t heads;
  float scale;
  int32_t shared_heads;
  int mask_type;
  bool has_batch_status;
  int quantization;
  aclDataType result_dtype;
  bool has_quantization_offset;
  int compression, calculation, scaling, layout;
  uint32_t latent_width;
};

struct ReshapeAndCacheParam {
  int compression, cache_kind;
};

struct ElewiseParam;
struct GroupTopkParam;
struct RmsNormParam;
struct RopeParam;
struct SelfAttentionParam;
}  // namespace infer

Status CreateContext(Context** context);
Status DestroyContext(Context* context);

template <class Param>
Status CreateOperation(const Param& param, Operation** operation);
Status DestroyOperation(Operation* operation);

}  // namespace atb
#pragma GCC visibility pop
