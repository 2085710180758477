#pragma once

#include <c10/core/ScalarType.h>

#include "ascend/aclnn.h"

namespace npu {

// ACL_DT_UNDEFINED for a dtype that the interface is not known to have.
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
    case Float8_e5m2: return ACL_FLOAT8_E5M2;
    case Float8_e4m3fn: return ACL_FLOAT8_E4M3FN;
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

// The interface names two 8-bit floats, but the chips before the 950 do not compute with them.
inline bool is_computed_with(c10::ScalarType type) {
  return has_acl_dtype(type) && !c10::isFloat8Type(type);
}

}  // namespace npu
