// The global memory that one run of a kernel can reach, and what it has done there.
//
// Note [Outside a tensor]
// Kernels read and write a little past their tensors, and cards let them. So an access goes ahead wherever the tensor's
// storage has bytes. Beyond that a read gives zeros and a write is dropped, so no call harms the host.
#pragma once

#include <deque>

#include "sim/ascendc/include/npusim_kernel.h"
#include "sim/ascendc/ranges.h"
#include "sim/ascendc/reporter.h"
#include "sim/runtime/work.h"

namespace npusim::ascendc {

// What a pointer argument leads to.
struct Extent {
  std::string name;
  Argument::Kind kind;
  Span span;  // the tensor, or the most that it can be
  bool is_exact = false;
  int64_t before = 0, after = 0;  // see Argument
};

// For a device address. It has no bytes if the address is in no memory that the device can reach.
Extent extent_of(const Argument& argument, std::string name, int device);

bool is_checking();

class GlobalMemory {
 public:
  using Atomic = void (*)(char* to, const char* from, size_t bytes);

  // An access, as offsets from its own start: the part of it that lies within the tensor.
  struct Inside {
    int64_t begin, end;
  };

  GlobalMemory(Reporter& reporter, int device) : reporter_(reporter), device_(device) {}

  void add(const Extent& extent);
  Global find(const void* pointer);
  char* expose(Global place, int64_t bytes);

  // `doubt` is null, or has an element for each byte.
  void read(char* to, Doubt* doubt, Global from, int64_t bytes);

  // Only the first `settled` bytes count as written.
  Inside write(Global to, const char* from, int64_t bytes, int64_t settled, Atomic atomic);

  // The last scratch argument, or null.
  char* workspace() const;

  // Null for memory whose values do not matter.
  const std::string* output_name(Global place) const;

  // Once every block has ended. It may throw.
  void judge();

  // How the kernel has used the extent that was added at this position.
  Access use_of(size_t index) const;

  // What observers should know of: see Note [What a kernel touches].
  std::vector<std::pair<Span, Access>> accesses() const;

 private:
  struct Region : Extent {
    int64_t size() const { return static_cast<int64_t>(span.size); }

    bool is_bound = false;    // to a GlobalTensor
    bool is_exposed = false;  // to a plain pointer, whose use nothing sees
    bool was_read = false, was_written = false;
    Statement writer = {};
    Ranges unwritten_before = {}, unwritten = {}, read = {}, written = {};

    // Its farthest write outside.
    int64_t overrun = 0;
    bool is_underrun = false;
    Statement overrunner = {};
    int64_t overrunning_block = 0;
  };

  Region& region_for(Global place, int64_t bytes, const char* verb);
  void note_overrun(Region& region, int64_t offset, int64_t bytes);
  void expect_within_declared(const Region& region, Global place, int64_t bytes);
  void judge_overrun(const Region& region);
  void judge_output(const Region& region);

  Reporter& reporter_;
  const int device_;
  std::deque<Region> regions_;
  alignas(16) char nowhere_[64] = {};
};

}  // namespace npusim::ascendc
