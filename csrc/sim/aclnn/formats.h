// Between the interface's descriptions of a tensor's elements and ATen's.
#pragma once

#include "sim/aclnn/descriptors.h"
#include "sim/base/error.h"

namespace npusim {

// See Note [Private formats].
inline bool is_plain(aclFormat format) {
  return format == ACL_FORMAT_ND || format == ACL_FORMAT_NCL || format == ACL_FORMAT_NCHW || format == ACL_FORMAT_NCDHW;
}

inline aclDataType acl_dtype(c10::ScalarType type) {
  for (const aclDataType dtype :
       {ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_DOUBLE, ACL_BOOL, ACL_INT8, ACL_INT16, ACL_INT32, ACL_INT64, ACL_UINT8,
        ACL_UINT16, ACL_UINT32, ACL_UINT64, ACL_COMPLEX64, ACL_COMPLEX128, ACL_FLOAT8_E5M2, ACL_FLOAT8_E4M3FN}) {
    if (scalar_type(dtype) == type) return dtype;
  }
  return ACL_COMPLEX32;
}

}  // namespace npusim
