// The messages of checked mode.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include "sim/base/findings.h"
#include "sim/runtime/work.h"

namespace npusim::check {

// A call, as a report names it.
struct Operation {
  std::string name;
  std::string stream;  // empty for the host
  Place place;
  std::string subject;  // the name, with nothing of a graph
  uint64_t number = 0;  // from next_number()

  // Set for a cast that touches another device's memory too: see Note [torch_npu's cast across devices].
  std::optional<int> casting_device = {};
  bool is_remote_cast_on(int device) const { return casting_device && *casting_device != device; }

  // For a copy from a device to pinned memory, where it goes.
  struct Download {
    std::weak_ptr<Allocation> allocation;
    size_t begin, end;
  };
  std::optional<Download> download = {};

  // "aclnnMul on npu:0 stream 1, at train.py:12"
  std::string describe() const;
};

using OperationPtr = std::shared_ptr<const Operation>;

// The work that this thread is running, if checked mode has admitted it.
struct Running {
  const Work* work = nullptr;
  const Operation* operation = nullptr;
};

inline thread_local Running t_running;

// For a process that is about to die: writes where a test runner's capture cannot lose it.
void print_last_words(const std::string& report);

// For a bug that no call can return. Raises it in Python's main thread, or else ends the process with it. If it has no
// place, its last detail gets that of the main thread.
void raise_soon(Bug bug);

}  // namespace npusim::check
