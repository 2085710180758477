// The loads and stores of one run of a kernel.
//
// Note [Pointers know their tensor]
// A pointer is the device's address, with the number of the argument that it came from in its top bits. Arithmetic,
// broadcasting and `tl.where` keep those bits, so every access can be held to its own tensor. A pointer that was made
// from an integer has the number 0, and may reach any live allocation.
//
// Note [Programs run together]
// A launch means its programs one after another, but the interpreter takes each step for a whole group of them. The two
// agree as long as any two accesses to one element, of which one writes, happen in the order of their programs. So each
// element that may be written is stamped with the programs that have touched it, and an access that comes after a later
// program's is refused. What was stored can be undone, so that the batch can start again, one program at a time.
#pragma once

#include <optional>

#include "sim/runtime/memory.h"
#include "sim/triton/lanes.h"
#include "sim/triton/records.h"

namespace npusim::triton {

class KernelMemory {
 public:
  // If it tracks accesses, it also holds each to its own tensor.
  KernelMemory(std::span<const npusimRange> arguments, int device, bool tracks_accesses);

  // These are as npusim.h describes them.
  void begin(std::span<const uint16_t> order);
  bool end(npusimEnding ending);
  npusimOutcome access(const npusimAccess& access, std::span<const npusimDimension> dimensions, const Lanes& lanes,
                       npusimFault& fault);

  // If it tracks accesses, once the last program has ended.
  std::optional<std::vector<npusimRange>> used();

 private:
  struct Argument {
    int64_t address, size;
    char* host;
    bool is_written;  // by what the kernel's source says
    bool is_stamped;  // it shares bytes with one that is written
  };

  struct Logged {
    Run run;
    int64_t itemsize;
    bool writes;
  };

  const Argument* argument_around(const Run& run, int64_t itemsize) const;
  char* reach(const Run& run, int64_t itemsize, bool may_leave_argument);
  std::optional<int64_t> translate(int64_t itemsize);
  npusimOutcome stamp(const npusimAccess& access, bool is_shared);
  void log(const Run& run, int64_t itemsize, bool writes);
  void undo(size_t kept);
  void keep();
  size_t logged_bytes() const;

  const int device_;
  std::vector<Argument> arguments_;
  std::vector<Span> held_;  // memory that was reached through no argument
  bool keeps_to_arguments_;
  bool stamps_everything_ = false;

  std::vector<uint16_t> order_;  // empty for a program that runs in its turn
  std::vector<Run> runs_, pieces_;
  Stamps stamps_;
  std::vector<Logged> log_;
  std::vector<char> overwritten_;
  size_t group_start_ = 0;  // in the log
  bool has_forgotten_ = false;
  std::optional<UsedBytes> used_;
};

}  // namespace npusim::triton
