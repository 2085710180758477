#pragma once

#include <c10/core/ScalarType.h>

#include "ascend/aclnn.h"

namespace npu {

// ACL_DT_UNDEFINED for a dtype that the interface is not known to have, such as the 8-bit floats.
constexpr aclDataType acl_dtype(c10::ScalarType type) {
  using enum c10::ScalarType;
  // clang-format off
  switch (type) {
    case Bool: return ACL_BOOL;
    case Byte: return ACL_UINT8;
    case UInt16: return ACL_UINT16;
    case UInt32: return ACL_UINT32;
    case UInt64: return ACL_UINT64;
    case Char: return ACL_INT8;
    case Short: return ACL_INT16;
    case Int: return ACL_INT32;
    case Long: return ACL_INT64;
    case Half: return ACL_FLOAT16;
    case BFloat16: return ACL_BF16;
    case Float: return ACL_FLOAT;
    case Double: return ACL_DOUBLE;
    case ComplexHalf: return ACL_COMPLEX32;
    case ComplexFloat: return ACL_COMPLEX64;
    case ComplexDouble: return ACL_COMPLEX128;
    default: return ACL_DT_UNDEFINED;
  }
  // clang-format on
}

constexpr bool has_acl_dtype(c10::ScalarType type) {
  return acl_dtype(type) != ACL_DT_UNDEFINED;
}

}  // namespace npu
