// The cube unit's names, which any compiler refuses in these words.
#pragma once

#define NPUSIM_CUBE [[gnu::unavailable("the cube unit is not simulated")]]

namespace AscendC {

// As objects, they are refused whatever their arguments are.
NPUSIM_CUBE extern const int Mmad;
NPUSIM_CUBE extern const int Fixpipe;

struct NPUSIM_CUBE MmadParams {};
struct NPUSIM_CUBE LoadData2DParams {};
struct NPUSIM_CUBE Nd2NzParams {};

}  // namespace AscendC

// Kernels open this namespace without need.
namespace matmul {}

#undef NPUSIM_CUBE
