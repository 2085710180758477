// Times device work for torch.profiler, with a pair of events around each piece.
#pragma once

#include <c10/core/Stream.h>

#include <atomic>
#include <memory>
#include <string>
#include <vector>

namespace npu::profiler {

enum class Kind { kKernel, kCopy };

// Times are nanoseconds since the epoch.
struct Activity {
  Kind kind;
  std::string name;
  c10::Stream stream;
  size_t bytes;
  uint64_t op;  // the correlation id of the ATen op, or 0
  int32_t thread;
  int64_t called = 0;
  int64_t returned = 0;
  int64_t started = 0;
  int64_t ended = 0;
};

extern std::atomic<bool> g_recording;

// Put one around a call that submits work to the stream.
class Timed {
 public:
  Timed(Kind kind, const char* name, c10::Stream stream, size_t bytes = 0) {
    if (g_recording.load(std::memory_order_relaxed)) [[unlikely]]
      begin(kind, name, stream, bytes);
  }

  Timed(const Timed&) = delete;

  ~Timed() {
    if (pending_) [[unlikely]]
      end();
  }

  struct Pending;

 private:
  void begin(Kind kind, const char* name, c10::Stream stream, size_t bytes);
  void end() noexcept;

  Pending* pending_ = nullptr;
};

void start_recording();

// Waits for the work that was recorded.
std::vector<Activity> stop_recording();

// This thread's stack of ATen ops.
void push_op(uint64_t correlation_id);
void pop_op();

}  // namespace npu::profiler
