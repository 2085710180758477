// The keywords and macros of the device's compiler, and what a block knows of its launch.
#pragma once

#include "core.h"
#include "numbers.h"

#define __global__
#define __aicore__
#define __host__
#define __host_aicore__
#define __vector__
#define __gm__
#define __ubuf__
#define __cbuf__
#define __local_mem__
#define __inout_pipe__(...)
#define __in_pipe__(...)
#define __out_pipe__(...)
#ifndef __forceinline__
#define __forceinline__ inline
#endif

#ifndef __CCE_AICORE__
#define __CCE_AICORE__ 220
#endif
#ifndef __NPU_ARCH__
#define __NPU_ARCH__ 2201
#endif

#define GM_ADDR __gm__ uint8_t*

#ifndef likely
#define likely(condition) __builtin_expect(!!(condition), 1)
#endif
#ifndef unlikely
#define unlikely(condition) __builtin_expect(!!(condition), 0)
#endif

enum KernelMetaType {
  KERNEL_TYPE_AIV_ONLY,
  KERNEL_TYPE_AIC_ONLY [[gnu::unavailable("the cube unit is not simulated")]],
  KERNEL_TYPE_MIX_AIV_1_0,
  KERNEL_TYPE_MIX_AIC_1_0 [[gnu::unavailable("the cube unit is not simulated")]],
  KERNEL_TYPE_MIX_AIC_1_1,
  KERNEL_TYPE_MIX_AIC_1_2,
};

namespace npusim::ascendc {

inline thread_local Core* t_core = nullptr;

inline Core& core() {
  return *t_core;
}

inline Core& begin(const char* name, Unit unit, Site site) {
  core().begin(name, unit, site);
  return core();
}

inline void declare_kernel_type(KernelMetaType type) {
  if (type == KERNEL_TYPE_MIX_AIC_1_1) core().add_cube_cores(1);
  if (type == KERNEL_TYPE_MIX_AIC_1_2) core().add_cube_cores(2);
}

inline bool is_cube_core() {
  core().has_asked_for_its_kind = true;
  return core().registers.is_cube;
}

template <class T>
T read_struct(const void* from) {
  T value;
  __builtin_memcpy(static_cast<void*>(&value), from, sizeof(T));
  return value;
}

}  // namespace npusim::ascendc

#define KERNEL_TASK_TYPE_DEFAULT(type) ::npusim::ascendc::declare_kernel_type(type)
#define KERNEL_TASK_TYPE(key, type) ::npusim::ascendc::declare_kernel_type(TILING_KEY_IS(key) ? type : KernelMetaType())
#define ASCEND_IS_AIC (::npusim::ascendc::is_cube_core())
#define ASCEND_IS_AIV (!::npusim::ascendc::is_cube_core())
#define g_coreType (ASCEND_IS_AIC ? ::AscendC::AIC : ::AscendC::AIV)

// A key is decimal, even with a zero in front.
#ifndef TILING_KEY_IS
#define TILING_KEY_IS(key) (::npusim::ascendc::core().tiling_key == ::npusim::ascendc::tiling_key(#key, key))
#endif

// Whatever builds the kernel names its tiling struct NpusimTilingData.
#ifndef GET_TILING_DATA
#define REGISTER_TILING_DEFAULT(Type) using NpusimTilingData [[maybe_unused]] = Type
#define GET_TILING_DATA(name, from) GET_TILING_DATA_WITH_STRUCT(NpusimTilingData, name, from)
#define GET_TILING_DATA_WITH_STRUCT(Type, name, from) Type name = ::npusim::ascendc::read_struct<Type>(from)
#define GET_TILING_DATA_MEMBER(Type, member, name, from) auto name = ::npusim::ascendc::read_struct<Type>(from).member
#endif

namespace npusim::ascendc {

constexpr uint64_t tiling_key(const char* text, uint64_t value) {
  if (text[0] != '0' || text[1] < '0' || text[1] > '9') return value;
  uint64_t decimal = 0;
  for (; *text >= '0' && *text <= '9'; ++text) decimal = 10 * decimal + (*text - '0');
  return decimal;
}

}  // namespace npusim::ascendc

namespace AscendC {

constexpr int32_t AIC = 1;
constexpr int32_t AIV = 2;

inline int64_t GetBlockIdx() {
  return sim::core().registers.block;
}

inline int64_t GetBlockNum() {
  return sim::core().blocks;
}

inline int64_t GetSubBlockNum() {
  return sim::core().registers.is_cube ? 1 : sim::core().vectors_in_block;
}

inline int64_t GetSubBlockIdx() {
  return GetBlockIdx() % GetSubBlockNum();
}

inline int64_t GetTaskRation() {
  return GetSubBlockNum();
}

// The simulator keeps none of a workspace for itself.
inline uint8_t* GetUserWorkspace(uint8_t* workspace) {
  return workspace;
}

inline void SetSysWorkspace(uint8_t* workspace) {
  sim::core().registers.workspace = reinterpret_cast<char*>(workspace);
}

inline uint8_t* GetSysWorkSpacePtr() {
  return reinterpret_cast<uint8_t*>(sim::core().registers.workspace);
}

inline void InitSocState() {}

}  // namespace AscendC

inline int64_t get_block_idx() {
  return AscendC::GetBlockIdx() / AscendC::GetSubBlockNum();
}

inline int64_t get_block_num() {
  return AscendC::GetBlockNum();
}

inline int64_t get_subblockid() {
  return AscendC::GetSubBlockIdx();
}

using AscendC::GetSysWorkSpacePtr;

namespace npusim::ascendc::unqualified {

// A variable of the device's.
template <int64_t (*kRead)()>
struct BuiltIn {
  operator int64_t() const { return kRead(); }
};

constexpr BuiltIn<get_block_idx> block_idx;
constexpr BuiltIn<get_block_num> block_num;

using float16_t = half;
using float32_t = float;

}  // namespace npusim::ascendc::unqualified
