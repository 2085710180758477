// Optional calls by which a client's caching allocator makes checked mode more exact.
#include "sim/observers/check/mode.h"
#include "sim/observers/check/notes.h"
#include "sim/observers/check/order.h"

namespace npusim::check {
namespace {

// It goes through the stream, since work that is queued may still be using the block's old values.
class Recycling final : public Work {
 public:
  explicit Recycling(Span block) : block_(std::move(block)) {}

  Kind kind() const override { return Kind::kBookkeeping; }
  std::string name() const override { return "npusimRecycleBlock"; }
  void run(Stream*) override { shadow_of(block_)->mark_unwritten(Region(block_), number_); }

 private:
  const Span block_;
  const uint64_t number_ = next_number();
};

}  // namespace

SIM_EXPORT bool npusimIsChecking() {
  return enabled();
}

SIM_EXPORT aclError npusimRecycleBlock(void* pointer, size_t size, aclrtStream stream) {
  return entry(__func__, [&] {
    if (enabled() && size) find_stream(stream)->submit(make_work<Recycling>(device_span(pointer, size)));
  });
}

SIM_EXPORT aclError npusimNameStream(aclrtStream handle, const char* name) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(name);
    const auto stream = find_stream(handle);
    if (!enabled()) return;
    const auto held = lock();
    note_of(*stream).name = name;
  });
}

}  // namespace npusim::check
