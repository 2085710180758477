// Note [The run's journal]
// The process that will give the verdict keeps two files with no name open, and NPU_SIM_JOURNAL says where. Every
// process of the run appends a line of JSON to the first when something first happens, and counts how often it does in
// the second, which it maps. So nothing waits for an exit, and nothing is left behind. npu_tools/_findings/journal.py
// is the other side. Outside a run, records go nowhere and counters are private.
#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

namespace npusim::journal {

struct Counter {
  uint64_t slot;  // by which a record names it
  std::atomic<uint64_t>* value;

  void add_one() const { value->fetch_add(1, std::memory_order_relaxed); }
};

bool is_open();

// It lasts as long as the process, and a forked child shares it.
Counter new_counter();

// `record` is a JSON object.
void append(std::string_view record);

}  // namespace npusim::journal
