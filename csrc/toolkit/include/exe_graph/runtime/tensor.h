// A tensor as host code sees it: a shape, a type and a format, and no data.
#pragma once

#include "exe_graph/runtime/shape.h"
#include "graph/types.h"

namespace gert {

class StorageFormat {
 public:
  explicit StorageFormat(ge::Format format = ge::FORMAT_ND) : format_(format) {}

  ge::Format GetOriginFormat() const { return format_; }
  ge::Format GetStorageFormat() const { return format_; }

 private:
  ge::Format format_;
};

class CompileTimeTensorDesc {
 public:
  CompileTimeTensorDesc(ge::DataType type, ge::Format format) : type_(type), format_(format) {}

  ge::DataType GetDataType() const { return type_; }
  const StorageFormat& GetFormat() const { return format_; }
  ge::Format GetOriginFormat() const { return format_.GetOriginFormat(); }
  ge::Format GetStorageFormat() const { return format_.GetStorageFormat(); }

 private:
  ge::DataType type_;
  StorageFormat format_;
};

class Tensor : public CompileTimeTensorDesc {
 public:
  Tensor(const Shape& shape, ge::DataType type, ge::Format format) : CompileTimeTensorDesc(type, format) {
    shape_.MutableOriginShape() = shape;
    shape_.MutableStorageShape() = shape;
  }

  const StorageShape& GetShape() const { return shape_; }
  const Shape& GetOriginShape() const { return shape_.GetOriginShape(); }
  const Shape& GetStorageShape() const { return shape_.GetStorageShape(); }
  int64_t GetShapeSize() const { return GetStorageShape().GetShapeSize(); }
  size_t GetSize() const { return ge::GetSizeInBytes(GetShapeSize(), GetDataType()); }

  template <class T>
  const T* GetData() const {
    throw std::logic_error("reading a tensor's values in a tiling function is not simulated");
  }
  const void* GetAddr() const { return GetData<void>(); }

 private:
  StorageShape shape_;
};

}  // namespace gert
