// The contexts of shape and type inference. Only a graph compiler calls those functions: the caller of an aclnn
// operator makes its outputs. So they compile here, and never run.
#pragma once

#include "exe_graph/runtime/tiling_context.h"

namespace gert {

class InferShapeContext : public ExtendedKernelContext {
 public:
  const Shape* GetInputShape(size_t index) const { return shape_of(GetInputTensor(index)); }
  const Shape* GetOptionalInputShape(size_t index) const { return shape_of(GetOptionalInputTensor(index)); }
  const Shape* GetRequiredInputShape(size_t index) const { return shape_of(GetRequiredInputTensor(index)); }
  const Shape* GetDynamicInputShape(size_t index, size_t member) const {
    return shape_of(GetDynamicInputTensor(index, member));
  }
  Shape* GetOutputShape(size_t index) { return index < outputs_.size() ? &outputs_[index] : nullptr; }

 private:
  static const Shape* shape_of(const Tensor* tensor) { return tensor ? &tensor->GetOriginShape() : nullptr; }

  std::vector<Shape> outputs_;
};

class InferDataTypeContext : public ExtendedKernelContext {
 public:
  ge::DataType GetInputDataType(size_t index) const { return type_of(GetInputTensor(index)); }
  ge::DataType GetOptionalInputDataType(size_t index) const { return type_of(GetOptionalInputTensor(index)); }
  ge::DataType GetRequiredInputDataType(size_t index) const { return type_of(GetRequiredInputTensor(index)); }
  ge::DataType GetDynamicInputDataType(size_t index, size_t member) const {
    return type_of(GetDynamicInputTensor(index, member));
  }
  ge::DataType GetOutputDataType(size_t index) const {
    return index < outputs_.size() ? outputs_[index] : ge::DT_UNDEFINED;
  }

  ge::graphStatus SetOutputDataType(size_t index, ge::DataType type) {
    if (index >= outputs_.size()) return ge::GRAPH_FAILED;
    outputs_[index] = type;
    return ge::GRAPH_SUCCESS;
  }

 private:
  static ge::DataType type_of(const Tensor* tensor) { return tensor ? tensor->GetDataType() : ge::DT_UNDEFINED; }

  std::vector<ge::DataType> outputs_;
};

template <class T>
class Range {
 public:
  Range(T* min = nullptr, T* max = nullptr) : min_(min), max_(max) {}

  T* GetMin() const { return min_; }
  T* GetMax() const { return max_; }
  void SetMin(T* min) { min_ = min; }
  void SetMax(T* max) { max_ = max; }

 private:
  T* min_;
  T* max_;
};

class InferShapeRangeContext : public ExtendedKernelContext {
 public:
  const Range<Shape>* GetInputShapeRange(size_t index) const {
    return index < inputs_.size() ? &inputs_[index] : nullptr;
  }
  Range<Shape>* GetOutputShapeRange(size_t index) { return index < outputs_.size() ? &outputs_[index] : nullptr; }

 private:
  std::vector<Range<Shape>> inputs_, outputs_;
};

}  // namespace gert
