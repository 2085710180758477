// Optional calls by which a client's caching allocator makes checked mode more exact.
#include "sim/check/mode.h"
#include "sim/check/order.h"
#include "sim/check/shadow.h"
#include "sim/runtime/stream.h"

using namespace npusim;

SIM_EXPORT bool npusimIsChecking() {
  return check::enabled();
}

// A cached block has a new owner, for whom it is unwritten. Work that is queued may still be using the old values.
SIM_EXPORT aclError npusimRecycleBlock(void* pointer, size_t size, aclrtStream handle) {
  return entry(__func__, [&] {
    if (!check::enabled() || size == 0) return;
    find_stream(handle)->run([block = device_span(pointer, size), recycling = check::next_number()] {
      block.allocation->shadow->mark_unwritten(check::Region(block), recycling);
    });
  });
}

// How reports name the stream.
SIM_EXPORT aclError npusimNameStream(aclrtStream handle, const char* name) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(name);
    find_stream(handle)->set_name(name);
  });
}
