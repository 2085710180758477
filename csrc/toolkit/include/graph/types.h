// Element types and formats, as an operator's host code names them. The numbers are those of aclDataType and aclFormat.
#pragma once

#include <cstdint>
#include <string>

#include "graph/ge_error_codes.h"

// Each row is a name, a number and a size in bytes.
#define NPUSIM_DATA_TYPES(X) \
  X(DT_FLOAT, 0, 4)          \
  X(DT_FLOAT16, 1, 2)        \
  X(DT_INT8, 2, 1)           \
  X(DT_INT32, 3, 4)          \
  X(DT_UINT8, 4, 1)          \
  X(DT_INT16, 6, 2)          \
  X(DT_UINT16, 7, 2)         \
  X(DT_UINT32, 8, 4)         \
  X(DT_INT64, 9, 8)          \
  X(DT_UINT64, 10, 8)        \
  X(DT_DOUBLE, 11, 8)        \
  X(DT_BOOL, 12, 1)          \
  X(DT_STRING, 13, -1)       \
  X(DT_COMPLEX64, 16, 8)     \
  X(DT_COMPLEX128, 17, 16)   \
  X(DT_BF16, 27, 2)          \
  X(DT_UNDEFINED, 28, -1)    \
  X(DT_INT4, 29, -1)         \
  X(DT_UINT1, 30, -1)        \
  X(DT_COMPLEX32, 33, 4)     \
  X(DT_HIFLOAT8, 34, 1)      \
  X(DT_FLOAT8_E5M2, 35, 1)   \
  X(DT_FLOAT8_E4M3FN, 36, 1)

#define NPUSIM_FORMATS(X)    \
  X(FORMAT_NCHW, 0)          \
  X(FORMAT_NHWC, 1)          \
  X(FORMAT_ND, 2)            \
  X(FORMAT_NC1HWC0, 3)       \
  X(FORMAT_FRACTAL_Z, 4)     \
  X(FORMAT_HWCN, 16)         \
  X(FORMAT_NDHWC, 27)        \
  X(FORMAT_FRACTAL_NZ, 29)   \
  X(FORMAT_NCDHW, 30)        \
  X(FORMAT_NDC1HWC0, 32)     \
  X(FORMAT_FRACTAL_Z_3D, 33) \
  X(FORMAT_NCL, 47)

namespace ge {

using char_t = char;
using float32_t = float;
using float64_t = double;

#define NPUSIM_ROW(name, number, ...) name = number,
enum DataType : int { NPUSIM_DATA_TYPES(NPUSIM_ROW) };
#undef NPUSIM_ROW

#define NPUSIM_ROW(name, number) name = number,
enum Format : int { NPUSIM_FORMATS(NPUSIM_ROW) };
#undef NPUSIM_ROW

constexpr int64_t UNKNOWN_DIM = -1;
constexpr int64_t UNKNOWN_DIM_NUM = -2;

// -1 for a type that is no whole number of bytes.
inline int GetSizeByDataType(DataType type) {
#define NPUSIM_ROW(name, number, size) \
  if (type == name) return size;
  NPUSIM_DATA_TYPES(NPUSIM_ROW)
#undef NPUSIM_ROW
  return -1;
}

inline int64_t GetSizeInBytes(int64_t count, DataType type) {
  if (type == DT_INT4) return (count + 1) / 2;
  if (type == DT_UINT1) return (count + 7) / 8;
  return GetSizeByDataType(type) < 0 ? -1 : count * GetSizeByDataType(type);
}

inline int32_t GetPrimaryFormat(int32_t format) {
  return format & 0xFF;
}

struct TypeUtils {
#define NPUSIM_ROW(name, ...) \
  if (value == name) return #name;

  static std::string DataTypeToSerialString(DataType value) {
    NPUSIM_DATA_TYPES(NPUSIM_ROW)
    return "DT_UNDEFINED";
  }

  static std::string _name_of(Format value) {
    NPUSIM_FORMATS(NPUSIM_ROW)
    return "FORMAT_RESERVED";
  }

#undef NPUSIM_ROW

  static std::string FormatToSerialString(Format value) { return _name_of(value).substr(sizeof("FORMAT_") - 1); }

  static bool GetDataTypeLength(DataType type, uint32_t& length) {
    if (GetSizeByDataType(type) < 0) return false;
    length = GetSizeByDataType(type);
    return true;
  }
};

}  // namespace ge
