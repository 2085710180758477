// The host's side of the kernel library. The cube unit's part, matmul_tiling, is not simulated.
#pragma once

#include "register/op_def_registry.h"
#include "register/tilingdata_base.h"
#include "tiling/platform/platform_ascendc.h"

namespace ge {

class Shape {
 public:
  Shape() = default;
  explicit Shape(const std::vector<int64_t>& sizes) : sizes_(sizes) {}

  size_t GetDimNum() const { return sizes_.size(); }
  int64_t GetDim(size_t index) const { return index < sizes_.size() ? sizes_[index] : 0; }
  std::vector<int64_t> GetDims() const { return sizes_; }
  int64_t GetShapeSize() const {
    return std::accumulate(sizes_.begin(), sizes_.end(), int64_t{1}, std::multiplies<>());
  }

 private:
  std::vector<int64_t> sizes_;
};

}  // namespace ge

namespace AscendC {

// No source gives the scratch space that a library function takes on a card. Here it takes none, and asks for one
// repeat.
constexpr uint32_t kSimulatedScratch = 256;

#define NPUSIM_SCRATCH_OF(Name)                                                                             \
  inline void Get##Name##MaxMinTmpSize(const ge::Shape&, uint32_t, bool, uint32_t& most, uint32_t& least) { \
    most = least = kSimulatedScratch;                                                                       \
  }

NPUSIM_SCRATCH_OF(Acos)
NPUSIM_SCRATCH_OF(Acosh)
NPUSIM_SCRATCH_OF(Asin)
NPUSIM_SCRATCH_OF(Asinh)
NPUSIM_SCRATCH_OF(Atan)
NPUSIM_SCRATCH_OF(Atanh)
NPUSIM_SCRATCH_OF(Ceil)
NPUSIM_SCRATCH_OF(Clamp)
NPUSIM_SCRATCH_OF(Cos)
NPUSIM_SCRATCH_OF(Cosh)
NPUSIM_SCRATCH_OF(Erf)
NPUSIM_SCRATCH_OF(Erfc)
NPUSIM_SCRATCH_OF(Exp)
NPUSIM_SCRATCH_OF(Floor)
NPUSIM_SCRATCH_OF(Fmod)
NPUSIM_SCRATCH_OF(Frac)
NPUSIM_SCRATCH_OF(Gelu)
NPUSIM_SCRATCH_OF(Log)
NPUSIM_SCRATCH_OF(Log10)
NPUSIM_SCRATCH_OF(Log2)
NPUSIM_SCRATCH_OF(Round)
NPUSIM_SCRATCH_OF(Sigmoid)
NPUSIM_SCRATCH_OF(Sign)
NPUSIM_SCRATCH_OF(Sin)
NPUSIM_SCRATCH_OF(Sinh)
NPUSIM_SCRATCH_OF(Tan)
NPUSIM_SCRATCH_OF(Tanh)
NPUSIM_SCRATCH_OF(Trunc)
NPUSIM_SCRATCH_OF(Xor)
#undef NPUSIM_SCRATCH_OF

inline void GetPowerMaxMinTmpSize(const ge::Shape&, const ge::Shape&, bool, uint32_t, bool, uint32_t& most,
                                  uint32_t& least) {
  most = least = kSimulatedScratch;
}

inline void GetBroadCastMaxMinTmpSize(const platform_ascendc::PlatformAscendC&, const ge::Shape&, const ge::Shape&,
                                      uint32_t, bool, uint32_t& most, uint32_t& least) {
  most = least = kSimulatedScratch;
}

// Sorting keeps a record of 8 bytes for each element.
inline uint32_t GetSortTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t count, uint32_t) {
  return count * 8;
}

inline uint32_t GetConcatTmpSize(const platform_ascendc::PlatformAscendC&, uint32_t, uint32_t) {
  return 0;
}

}  // namespace AscendC
