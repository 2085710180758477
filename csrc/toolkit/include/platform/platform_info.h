// The simulated chip, as host code learns of it.
#pragma once

#include <cstdint>
#include <string>

#include "npusim/runtime.h"

namespace fe {

enum class LocalMemType { L0_A, L0_B, L0_C, L1, L2, UB, HBM, RESERVED };

class PlatFormInfos {
 public:
  static PlatFormInfos& _simulated() {
    static PlatFormInfos platform;
    return platform;
  }

  // Where no source gives a chip's cores, these are a 910B4's, with two vector cores for each cube core.
  uint32_t _cube_cores() const { return capability(0) ? capability(0) : 20; }
  uint32_t _vector_cores() const { return capability(1) ? capability(1) : _cube_cores() * 2; }

  uint32_t GetCoreNum() const { return _vector_cores(); }
  uint32_t GetCoreNumByType(const std::string& type) const {
    return type == "VectorCore" ? _vector_cores() : _cube_cores();
  }

  // Those of a 910B. Of its 192 KiB of UB, tilelang-ascend plans with all but 256 bytes.
  void GetLocalMemSize(LocalMemType type, uint64_t& size) const {
    constexpr uint64_t kSizes[] = {64 << 10, 64 << 10, 128 << 10, 512 << 10, 0, (192 << 10) - 256, 0, 0};
    size = kSizes[static_cast<int>(type)];
  }

 private:
  static uint32_t capability(int kind) {
    int64_t value = 0;
    NPUSIM_RUNTIME(int(uint32_t, int, int64_t*), aclGetDeviceCapability)(0, kind, &value);
    return static_cast<uint32_t>(value);
  }
};

}  // namespace fe
