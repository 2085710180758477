#pragma once

#include "platform/platform_info.h"

namespace platform_ascendc {

using CoreMemType = fe::LocalMemType;

enum class SocVersion {
  ASCEND910,
  ASCEND910B,
  ASCEND310P,
  ASCEND310B,
  ASCEND910_93,
  ASCEND910_95,
  ASCEND950,
  RESERVED_VERSION
};

class PlatformAscendC {
 public:
  explicit PlatformAscendC(fe::PlatFormInfos*) {}

  uint32_t GetCoreNum() const { return platform().GetCoreNum(); }
  uint32_t GetCoreNumAiv() const { return platform()._vector_cores(); }
  uint32_t GetCoreNumAic() const { return platform()._cube_cores(); }
  uint32_t GetCoreNumVector() const { return 0; }
  void GetCoreMemSize(CoreMemType type, uint64_t& size) const { platform().GetLocalMemSize(type, size); }

  // What DrivingSDK's tiling functions reserve where they do not ask.
  uint32_t GetLibApiWorkSpaceSize() const { return 16 << 20; }

  // The block count of a kernel that uses both kinds of core.
  uint32_t CalcTschBlockDim(uint32_t slices, uint32_t cube_cores, uint32_t vector_cores) const {
    if (cube_cores == 0 || vector_cores < cube_cores) return slices;
    const uint32_t ratio = vector_cores / cube_cores;
    return (slices + ratio - 1) / ratio;
  }

  // A kernel is always compiled as for a 910B, and a 910C has the same cores.
  SocVersion GetSocVersion() const { return SocVersion::ASCEND910B; }

 private:
  static const fe::PlatFormInfos& platform() { return fe::PlatFormInfos::_simulated(); }
};

struct PlatformAscendCManager {
  static PlatformAscendC* GetInstance(const char* = nullptr) {
    static PlatformAscendC platform(nullptr);
    return &platform;
  }
};

}  // namespace platform_ascendc
