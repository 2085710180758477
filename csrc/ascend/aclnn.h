// Descriptors of the Ascend operator interface (aclnn).
//
// Operators are not declared one by one. Each is a pair of functions:
//   aclnnStatus aclnnXGetWorkspaceSize(arguments..., uint64_t* size, aclOpExecutor** executor);
//   aclnnStatus aclnnX(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream);
#pragma once

#include "acl.h"

#pragma GCC visibility push(default)
extern "C" {

using aclnnStatus = int32_t;
enum : aclnnStatus { ACLNN_ERR_PARAM_INVALID = 161002 };

struct aclTensor;
struct aclScalar;
struct aclIntArray;
struct aclFloatArray;
struct aclBoolArray;
struct aclTensorList;
struct aclScalarList;
struct aclOpExecutor;

enum aclDataType : int {
  ACL_DT_UNDEFINED = -1,
  ACL_FLOAT = 0,
  ACL_FLOAT16 = 1,
  ACL_INT8 = 2,
  ACL_INT32 = 3,
  ACL_UINT8 = 4,
  ACL_INT16 = 6,
  ACL_UINT16 = 7,
  ACL_UINT32 = 8,
  ACL_INT64 = 9,
  ACL_UINT64 = 10,
  ACL_DOUBLE = 11,
  ACL_BOOL = 12,
  ACL_COMPLEX64 = 16,
  ACL_COMPLEX128 = 17,
  ACL_BF16 = 27,
  ACL_COMPLEX32 = 33,
  ACL_FLOAT8_E5M2 = 35,
  ACL_FLOAT8_E4M3FN = 36,
};

enum aclFormat : int { ACL_FORMAT_NCHW = 0, ACL_FORMAT_ND = 2, ACL_FORMAT_NCDHW = 30, ACL_FORMAT_NCL = 47 };

// Strides and the offset count elements, and `data` is the base of the storage, not the view's first element.
aclTensor* aclCreateTensor(const int64_t* sizes, uint64_t rank, aclDataType dtype, const int64_t* strides,
                           int64_t offset, aclFormat format, const int64_t* storage_sizes, uint64_t storage_rank,
                           void* data);
aclScalar* aclCreateScalar(void* value, aclDataType dtype);
aclIntArray* aclCreateIntArray(const int64_t* items, uint64_t count);
aclFloatArray* aclCreateFloatArray(const float* items, uint64_t count);
aclBoolArray* aclCreateBoolArray(const bool* items, uint64_t count);

// A list owns its members.
aclTensorList* aclCreateTensorList(const aclTensor* const* items, uint64_t count);
aclScalarList* aclCreateScalarList(const aclScalar* const* items, uint64_t count);

aclnnStatus aclDestroyTensor(const aclTensor* tensor);
aclnnStatus aclDestroyScalar(const aclScalar* scalar);
aclnnStatus aclDestroyIntArray(const aclIntArray* array);
aclnnStatus aclDestroyFloatArray(const aclFloatArray* array);
aclnnStatus aclDestroyBoolArray(const aclBoolArray* array);
aclnnStatus aclDestroyTensorList(const aclTensorList* list);
aclnnStatus aclDestroyScalarList(const aclScalarList* list);

// The shape that an operator gave to an output whose size depends on data. The caller delete[]s `*sizes`.
aclnnStatus aclGetViewShape(const aclTensor* tensor, int64_t** sizes, uint64_t* rank);

}  // extern "C"
#pragma GCC visibility pop
