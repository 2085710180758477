// What a tiling function reads of a call, and what it decides.
#pragma once

#include <optional>

#include "exe_graph/runtime/runtime_attrs.h"
#include "exe_graph/runtime/tensor.h"
#include "platform/platform_info.h"

namespace npusim::host {

// One call. The tensors are in the order of the OpDef, and an optional one may be absent.
struct Node {
  const char* type = "";
  std::vector<std::optional<gert::Tensor>> inputs, outputs;
  gert::RuntimeAttrs attributes;
};

}  // namespace npusim::host

namespace gert {

class TilingData {
 public:
  explicit TilingData(size_t capacity) : words_(capacity / sizeof(uint64_t) + 1), capacity_(capacity) {}

  void* GetData() { return words_.data(); }
  const void* GetData() const { return words_.data(); }
  size_t GetCapacity() const { return capacity_; }
  size_t GetDataSize() const { return size_; }

  void SetDataSize(size_t size) {
    if (size > capacity_)
      throw std::length_error("the tiling data is past the limit of " + std::to_string(capacity_) + " bytes");
    size_ = size;
  }

  template <class T>
  ge::graphStatus Append(const T* items, size_t count) {
    if (count * sizeof(T) > capacity_ - size_) return ge::GRAPH_FAILED;
    std::memcpy(static_cast<char*>(GetData()) + size_, items, count * sizeof(T));
    size_ += count * sizeof(T);
    return ge::GRAPH_SUCCESS;
  }

  template <class T>
  ge::graphStatus Append(const T& item) {
    return Append(&item, 1);
  }

 private:
  std::vector<uint64_t> words_;
  size_t capacity_;
  size_t size_ = 0;
};

// What all contexts have. GetInputX counts the inputs that were passed. GetOptionalInputX and GetRequiredInputX count
// those of the OpDef. Each gives null if there is no such tensor.
class ExtendedKernelContext {
 public:
  explicit ExtendedKernelContext(const npusim::host::Node& node) : node_(node) {}

  const char* GetNodeName() const { return node_.type; }
  const char* GetNodeType() const { return node_.type; }
  const RuntimeAttrs* GetAttrs() const { return &node_.attributes; }

  size_t GetComputeNodeInputNum() const { return count(node_.inputs); }
  size_t GetComputeNodeOutputNum() const { return count(node_.outputs); }

  const Tensor* GetInputTensor(size_t index) const {
    for (const auto& input : node_.inputs) {
      if (!input) continue;
      if (index == 0) return &*input;
      --index;
    }
    return nullptr;
  }
  const Tensor* GetOptionalInputTensor(size_t index) const { return at(node_.inputs, index); }
  const Tensor* GetRequiredInputTensor(size_t index) const { return at(node_.inputs, index); }
  const Tensor* GetDynamicInputTensor(size_t index, size_t member) const {
    return member == 0 ? at(node_.inputs, index) : nullptr;
  }

  const CompileTimeTensorDesc* GetInputDesc(size_t index) const { return GetInputTensor(index); }
  const CompileTimeTensorDesc* GetOptionalInputDesc(size_t index) const { return at(node_.inputs, index); }
  const CompileTimeTensorDesc* GetRequiredInputDesc(size_t index) const { return at(node_.inputs, index); }
  const CompileTimeTensorDesc* GetDynamicInputDesc(size_t index, size_t member) const {
    return GetDynamicInputTensor(index, member);
  }
  const CompileTimeTensorDesc* GetOutputDesc(size_t index) const { return output(index); }

 protected:
  const Tensor* output(size_t index) const { return at(node_.outputs, index); }

 private:
  using Tensors = std::vector<std::optional<Tensor>>;

  static const Tensor* at(const Tensors& tensors, size_t index) {
    return index < tensors.size() && tensors[index] ? &*tensors[index] : nullptr;
  }

  static size_t count(const Tensors& tensors) {
    return tensors.size() - std::count(tensors.begin(), tensors.end(), std::nullopt);
  }

  const npusim::host::Node& node_;
};

class TilingContext : public ExtendedKernelContext {
 public:
  TilingContext(const npusim::host::Node& node, size_t capacity) : ExtendedKernelContext(node), data_(capacity) {}

  const StorageShape* GetInputShape(size_t index) const { return shape_of(GetInputTensor(index)); }
  const StorageShape* GetOptionalInputShape(size_t index) const { return shape_of(GetOptionalInputTensor(index)); }
  const StorageShape* GetRequiredInputShape(size_t index) const { return shape_of(GetRequiredInputTensor(index)); }
  const StorageShape* GetDynamicInputShape(size_t index, size_t member) const {
    return shape_of(GetDynamicInputTensor(index, member));
  }
  const StorageShape* GetOutputShape(size_t index) const { return shape_of(output(index)); }

  fe::PlatFormInfos* GetPlatformInfo() const { return &fe::PlatFormInfos::_simulated(); }
  int32_t GetDeterministic() const { return 0; }

  // Nothing is compiled ahead of a call, so a tiling function has to ask the platform.
  template <class T = void>
  const T* GetCompileInfo() const {
    return nullptr;
  }

  uint32_t GetBlockDim() const { return blocks_; }
  ge::graphStatus SetBlockDim(uint32_t blocks) {
    blocks_ = blocks;
    return ge::GRAPH_SUCCESS;
  }

  uint64_t GetTilingKey() const { return key_; }
  ge::graphStatus SetTilingKey(uint64_t key) {
    key_ = key;
    return ge::GRAPH_SUCCESS;
  }

  // Every block of a launch is always in the same batch here.
  ge::graphStatus SetScheduleMode(uint32_t) { return ge::GRAPH_SUCCESS; }

  // An output with an InitValue is always cleared.
  ge::graphStatus SetNeedAtomic(bool) { return ge::GRAPH_SUCCESS; }

  size_t GetWorkspaceNum() const { return workspace_count_; }
  size_t* GetWorkspaceSizes(size_t count) {
    if (count > kMaxWorkspaces) return nullptr;
    workspace_count_ = count;
    return workspaces_;
  }

  TilingData* GetRawTilingData() { return &data_; }

  // For tiling data that is a plain struct, which the kernel includes too.
  template <class T>
  T* GetTilingData() {
    data_.SetDataSize(sizeof(T));
    return static_cast<T*>(data_.GetData());
  }

 private:
  static constexpr size_t kMaxWorkspaces = 16;

  static const StorageShape* shape_of(const Tensor* tensor) { return tensor ? &tensor->GetShape() : nullptr; }

  TilingData data_;
  uint32_t blocks_ = 0;
  uint64_t key_ = 0;
  size_t workspaces_[kMaxWorkspaces] = {};
  size_t workspace_count_ = 0;
};

// Only a graph compiler makes one.
class TilingParseContext : public ExtendedKernelContext {
 public:
  fe::PlatFormInfos* GetPlatformInfo() const { return &fe::PlatFormInfos::_simulated(); }

  template <class T>
  T* GetCompiledInfo() {
    return nullptr;
  }
};

}  // namespace gert
