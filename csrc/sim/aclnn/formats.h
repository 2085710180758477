// Between the interface's descriptions of a tensor's elements and ATen's.
#pragma once

#include "sim/aclnn/descriptors.h"
#include "sim/runtime/error.h"

namespace npusim {

// Throws for a card's private layouts.
inline void expect_plain(aclFormat format) {
  SIM_CHECK(
      format == ACL_FORMAT_ND || format == ACL_FORMAT_NCL || format == ACL_FORMAT_NCHW || format == ACL_FORMAT_NCDHW,
      ACLNN_ERR_PARAM_INVALID, "format ", static_cast<int>(format),
      " is not simulated; only ND, NCL, NCHW and NCDHW are");
}

inline aclDataType acl_dtype(c10::ScalarType type) {
  for (const aclDataType dtype :
       {ACL_FLOAT, ACL_FLOAT16, ACL_BF16, ACL_DOUBLE, ACL_BOOL, ACL_INT8, ACL_INT16, ACL_INT32, ACL_INT64, ACL_UINT8,
        ACL_UINT16, ACL_UINT32, ACL_UINT64, ACL_COMPLEX64, ACL_COMPLEX128}) {
    if (scalar_type(dtype) == type) return dtype;
  }
  return ACL_COMPLEX32;
}

}  // namespace npusim
