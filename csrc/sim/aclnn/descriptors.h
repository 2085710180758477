// What aclCreateTensor and its kin hand out. Creators copy everything; operators judge the contents.
#pragma once

#include <c10/core/Scalar.h>
#include <c10/util/DimVector.h>

#include "ascend/aclnn.h"
#include "sim/base/dtypes.h"

namespace npusim {

constexpr auto kFractalNz = static_cast<aclFormat>(29);

struct TensorDescriptor {
  c10::DimVector sizes;
  c10::DimVector strides;
  int64_t offset = 0;
  int64_t storage_numel = 0;
  aclDataType dtype = ACL_DT_UNDEFINED;
  aclFormat format = ACL_FORMAT_ND;
  const char* data = nullptr;

  // Only for the format FRACTAL_NZ: the shape of the storage's tiles and, if the client has said, of its matrices.
  c10::DimVector stored;
  c10::DimVector matrices;
};

// Each throws if the handle is not a live descriptor of its type. A reference is good while the descriptor lives.
const TensorDescriptor& read(const aclTensor* tensor);
const c10::Scalar& read(const aclScalar* scalar);
const c10::DimVector& read(const aclIntArray* array);
const c10::DimVector& read(const aclBoolArray* array);
std::vector<c10::Scalar> read(const aclFloatArray* array);
std::vector<c10::Scalar> read(const aclScalarList* list);
const std::vector<const aclTensor*>& read(const aclTensorList* list);

// Sets what aclGetViewShape answers, if the descriptor is still live.
void set_view_shape(const aclTensor* tensor, c10::IntArrayRef sizes);

void set_matrices(const aclTensor* tensor, c10::IntArrayRef sizes);

c10::ScalarType scalar_type(aclDataType dtype);

}  // namespace npusim
