// The messages of checked mode.
#pragma once

#include <memory>
#include <string>
#include <vector>

namespace npusim::check {

// A call, as a report names it.
struct Operation {
  std::string name;
  std::string stream;  // empty for the host
  std::string site;
  uint64_t number = 0;  // from next_number()

  // "aclnnMul on npu:0 stream 1, at train.py:12"
  std::string describe() const;
};

using OperationPtr = std::shared_ptr<const Operation>;

// For a process that is about to die: writes where a test runner's capture cannot lose it.
void print_last_words(const std::string& report);

// For a bug that no call can return. Raises it in Python's main thread, or else ends the process with it.
void raise_soon(std::string_view headline, std::vector<std::string> details, std::string_view fix, bool needs_site);

}  // namespace npusim::check
