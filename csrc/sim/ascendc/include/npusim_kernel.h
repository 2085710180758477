// How host code launches an Ascend C kernel that was compiled for the simulator. It needs no other header of ours.
#pragma once

#include <cstddef>
#include <cstdint>

// Of this file and ascendc/core.h. The simulator refuses a kernel that was compiled with another.
#define NPUSIM_KERNEL_VERSION 1

namespace npusim::ascendc {

class Core;

struct Kernel {
  uint32_t version;
  const char* name;
  const char* file;
  int line;
  void (*function)();  // for `enter`

  // Runs one block. Each of `values` points at an argument, as its parameter's type.
  void (*enter)(const Kernel& kernel, Core& core, void* const* values);

  // A word for each parameter, with spaces between, or null if the types are not known. A word is a letter and a size
  // in bytes: p for a pointer, c for a pointer to const, i, u, b (bool), f, g (bfloat16), or s for a struct.
  const char* parameters;
};

constexpr uint64_t kUnknownSize = ~uint64_t{0};

struct Argument {
  enum Kind : uint32_t {
    kValue,    // `size` bytes at `pointer`, which the launch copies
    kPointer,  // a device address, or null, which the kernel may read and write
    kInput,    // the same, which it only reads
    kOutput,   // the same, all of which has to be written when the kernel ends
    kScratch,  // the same, which may stay unwritten: a workspace
    kData,     // `size` bytes of the host's, which the launch copies. The kernel gets a pointer to them: tiling data
  };

  Kind kind;
  const void* pointer;
  uint64_t size = kUnknownSize;
  const char* name = nullptr;

  // Of a view: how many bytes of its storage lie on either side.
  uint64_t before = 0;
  uint64_t after = 0;
};

struct Launch {
  const Kernel* kernel;  // the launch copies it. Its code has to stay loaded
  uint32_t blocks;
  const Argument* arguments;
  uint64_t count;
  uint64_t tiling_key = 0;  // for TILING_KEY_IS
};

}  // namespace npusim::ascendc

// These give an aclError, and leave the message for aclGetRecentErrMsg.
#pragma GCC visibility push(default)
extern "C" {

// Puts the kernel in an aclrtStream, null being the current device's default.
int npusimLaunchAscendC(const npusim::ascendc::Launch* launch, void* stream);

// For an operator whose turn has come: runs the kernel now. Pointers are the host's, and every size is known.
int npusimRunAscendC(const npusim::ascendc::Launch* launch);
}
#pragma GCC visibility pop
