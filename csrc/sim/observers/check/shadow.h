// Which bytes of device memory nothing has written. Unlike the order of work, this follows work as it runs, because an
// index decides which elements an operator uses.
#pragma once

#include <variant>

#include "sim/base/interval_map.h"
#include "sim/observers/check/region.h"
#include "sim/observers/check/report.h"

namespace npusim::check {

// Ranges are kept as ranges. Only where a view with gaps has been written is there a flag for each byte.
class Shadow {
 public:
  explicit Shadow(size_t size) : size_(size) { states_.assign(0, size, State::kUnwritten); }

  bool is_written(const Region& region);
  void for_each_unwritten(size_t begin, size_t end, c10::function_ref<void(size_t, size_t)> visit);
  void mark_written(const Region& region, const Operation& writer);

  // For a block that an allocator hands out again. Does nothing if work submitted after `recycling` has run already.
  void mark_unwritten(const Region& region, uint64_t recycling);

  // Another process may write shared bytes at any time, so they count as written.
  void set_shared(size_t begin, size_t end, bool is_shared);

  // See Note [Capturing in pieces].
  void mark_captured(const Region& region);
  void count_captured_as_written(const Region& region);

  // In the view's shape: 1 for an element that has an unwritten byte, and 0 for the others.
  at::Tensor unwritten_elements(const Span& span, const at::Tensor& view);
  void set_unwritten_elements(const Span& span, const at::Tensor& view, const at::Tensor& unwritten,
                              const Operation& writer);

 private:
  enum class State { kUnwritten, kFlagged };  // what has no state is written

  void count_shared_as_written(size_t begin, size_t end);
  uint8_t* flag(size_t begin, size_t end);
  at::Tensor flags_of(const Span& span, const at::Tensor& view);

  const size_t size_;
  std::mutex mutex_;
  IntervalMap<State> states_;
  IntervalMap<std::monostate> captured_, shared_;
  std::unique_ptr<uint8_t[]> flags_;
  uint64_t latest_writer_ = 0;
};

}  // namespace npusim::check
