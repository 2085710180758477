// What a snapshot says of one of the allocator's segments.
#pragma once

#include "runtime/memory_history.h"

namespace npu {

struct Segment {
  struct Block {
    size_t size;
    size_t requested;
    bool allocated;
    bool active;  // allocated, or still in use on another stream
    memory_history::Context context;
  };

  c10::DeviceIndex device;
  size_t address;
  c10::StreamId stream;
  bool small;
  c10::MempoolId_t owner;
  size_t size = 0;
  std::vector<Block> blocks = {};
};

}  // namespace npu
