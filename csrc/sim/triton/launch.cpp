// Triton kernels as device work. Python interprets a kernel (npu_tools/_triton), and this gives it a place in a stream.
//
// Note [Who runs a kernel]
// Python must not run under a stream's lock, which a thread that holds the GIL may want, nor on a client's own thread,
// for which such a thread may wait. So a launch on an idle stream only learns that it is its turn, and runs the kernel
// once it is back in Python. A kernel that was queued, or is replayed from a graph, runs on the stream's thread.
//
// Note [What a kernel touches]
// Only running a kernel shows which bytes it uses. So its touches are the whole of each argument, which is the most
// that it should use, and observers are told of the rest when it has ended. For a kernel that does not block, that is
// after its submission is over, and they are told even if it did not get its turn.
#include <ATen/ops/from_blob.h>
#include <c10/util/ScopeExit.h>

#include "sim/aclnn/plain_aten.h"
#include "sim/base/findings.h"
#include "sim/base/host.h"
#include "sim/chips/refusals.h"
#include "sim/runtime/stream.h"
#include "sim/triton/kernel_memory.h"

namespace npusim::triton {
namespace {

using Range = npusimRange;

struct Interpreter {
  std::atomic<int> running{0};  // on the streams' threads
  std::atomic<bool> has_stopped{false};
  std::mutex retired_mutex;
  std::vector<int64_t> retired;
};

Span reach(int64_t address, int64_t size, int device) {
  const auto* pointer = reinterpret_cast<const void*>(address);
  const Span span = find_pinned(pointer) ? host_span(pointer, size) : device_span(pointer, size);
  check_reachable(span, device);
  return span;
}

class Ranges {
 public:
  void add(Range range, int device) {
    Span span = reach(range.address, range.size + (range.count - 1) * range.stride, device);
    range.host_address = reinterpret_cast<int64_t>(span.bytes);
    ranges_.push_back(range);
    at::Tensor view;
    if (range.count > 1) {
      const PlainAten plain;
      view = at::from_blob(span.bytes, {range.count, range.size}, {range.stride, 1}, at::kByte);
    }
    if (span.size) items_.push_back({std::move(span), static_cast<Access>(range.access), std::move(view)});
  }

  std::span<const Range> all() const { return ranges_; }

  Work::Touches touches() const {
    Work::Touches touches;
    for (const Item& item : items_)
      touches.push_back({item.span, item.access, item.view.defined() ? &item.view : nullptr});
    return touches;
  }

 private:
  struct Item {
    Span span;
    Access access;
    at::Tensor view;
  };

  std::vector<Range> ranges_;
  std::vector<Item> items_;  // for those that are not empty
};

struct Launch {
  ~Launch() {
    if (!number) return;
    auto& interpreter = global<Interpreter>();
    const std::lock_guard lock(interpreter.retired_mutex);
    interpreter.retired.push_back(number);
  }

  std::string name;
  Place place;
  int64_t number = 0;  // unless Python has no more need of it
  Ranges arguments;
};

// The kernel that this thread is launching or running.
struct Current {
  std::shared_ptr<Launch> launch;
  std::shared_ptr<Stream> stream;
  bool is_launching = false;  // on a stream that was idle
  bool has_turn = false;
  std::unique_ptr<KernelMemory> memory;  // once its programs have begun
};

thread_local Current t_current;

class Kernel final : public Work {
 public:
  explicit Kernel(std::shared_ptr<Launch> launch) : launch_(std::move(launch)) {}

  Kind kind() const override { return Kind::kKernel; }
  std::string name() const override { return launch_->name; }
  Place place() const override { return launch_->place; }
  Touches touches() const override { return launch_->arguments.touches(); }
  bool may_block() const override { return !is_being_launched(); }

  void run(Stream* stream) override {
    if (is_being_launched()) {
      t_current.has_turn = true;
      return;
    }
    t_current = {};
    t_current.launch = launch_;
    t_current.stream = stream->shared_from_this();
    const std::optional<Error> failure = interpret();
    try {
      end();
    } catch (const Error&) {
      if (!failure) throw;
    }
    if (failure) fail(*failure);
  }

  void fail(const Error& error) override { throw Error(error.status, c10::str(name(), " failed: ", error.what())); }

  // Tells the observers, and forgets this thread's kernel.
  void end() const {
    const Current ended = std::exchange(t_current, {});
    const auto ranges = ended.memory ? ended.memory->used() : std::nullopt;
    Ranges accessed;
    try {
      if (ranges) {
        for (const Range& range : *ranges) accessed.add(range, ended.stream->device());
      }
    } catch (const Error&) {  // the memory was freed while the kernel waited
      notify(&Observer::kernel_ended, *this, *ended.stream, nullptr);
      throw;
    }
    const Touches used = accessed.touches();
    notify(&Observer::kernel_ended, *this, *ended.stream, ranges ? &used : nullptr);
  }

 private:
  bool is_being_launched() const { return t_current.is_launching && t_current.launch == launch_; }

  // A kernel that Python's exit leaves out, or cuts short, has not failed.
  std::optional<Error> interpret() const {
    auto& interpreter = global<Interpreter>();
    ++interpreter.running;
    const auto leave = c10::make_scope_exit([&] { --interpreter.running; });
    try {
      if (!interpreter.has_stopped)
        call_back(ACL_ERROR_RT_AICORE_EXCEPTION, &npusimCallbacks::run_kernel, launch_->number);
    } catch (const std::exception&) {
      if (!interpreter.has_stopped) return current_error(ACL_ERROR_RT_AICORE_EXCEPTION);
    }
    return std::nullopt;
  }

  const std::shared_ptr<Launch> launch_;
};

Current& running() {
  SIM_CHECK(t_current.stream, ACL_ERROR_INVALID_PARAM, "no kernel is running on this thread");
  return t_current;
}

KernelMemory& kernel_memory() {
  Current& current = running();
  if (!current.memory) {
    current.memory = std::make_unique<KernelMemory>(current.launch->arguments.all(), current.stream->device(),
                                                    npusimChecksKernels());
  }
  return *current.memory;
}

}  // namespace

SIM_EXPORT aclError npusimLaunchKernel(const char* name, int64_t number, const Range* arguments, size_t count,
                                       aclrtStream handle, bool* has_turn) {
  return entry(__func__, [&] {
    if (trace::enabled()) trace::field("kernel", json::quote(name));
    counter_of_calls("rtKernelLaunch").add_one();
    expect_python_on_streams();
    const auto launch = std::make_shared<Launch>();
    launch->name = c10::str("the Triton kernel ", name);
    launch->place = user_place();
    launch->number = number;
    const auto stream = find_stream(handle);
    notify(&Observer::using_device, stream->device());
    for (const Range& argument : std::span(arguments, count)) launch->arguments.add(argument, stream->device());

    t_current = {};
    t_current.launch = launch;
    t_current.stream = stream;
    t_current.is_launching = stream->idle() && !stream->recorder();
    auto forget = c10::make_scope_exit([] { t_current = {}; });
    stream->submit(make_work<Kernel>(launch));
    if (!std::exchange(t_current.is_launching, false)) return;
    *has_turn = t_current.has_turn;
    if (!*has_turn) return Kernel(launch).end();
    launch->number = 0;
    forget.release();
  });
}

SIM_EXPORT aclError npusimEndKernel() {
  return entry(__func__, [] { Kernel(running().launch).end(); });
}

SIM_EXPORT int64_t npusimTakeRetiredKernel() {
  auto& interpreter = global<Interpreter>();
  const std::lock_guard lock(interpreter.retired_mutex);
  if (interpreter.retired.empty()) return 0;
  const int64_t number = interpreter.retired.back();
  interpreter.retired.pop_back();
  return number;
}

SIM_EXPORT int npusimStopKernels() {
  global<Interpreter>().has_stopped = true;
  return global<Interpreter>().running;
}

SIM_EXPORT aclError npusimJudgeKernel(int64_t programs, int64_t live_bytes, int64_t buffer_bytes, const char* dtype,
                                      const char* passed) {
  return entry(__func__, [&] {
    const chips::Arguments arguments = {{"programs", chips::number(programs)},
                                        {"live_bytes", chips::number(live_bytes)},
                                        {"buffer_bytes", chips::number(buffer_bytes)},
                                        {"dtype", chips::text(dtype)}};
    chips::check_call("rtKernelLaunch", arguments, passed);
  });
}

SIM_EXPORT bool npusimChecksKernels() {
  return std::ranges::any_of(observers(), &Observer::wants_kernel_accesses);
}

SIM_EXPORT aclError npusimReportKernelBug(const char* kind, const char* what, const char* where, const char* fix,
                                          bool is_error, bool can_go_on) {
  return entry(__func__, [&] {
    const Launch& launch = *running().launch;
    const Bug bug{
        kind, what, {where}, fix, launch.place, launch.name, is_error ? Severity::kError : Severity::kWarning};
    if (!can_go_on) throw fatal_bug(bug);
    report_bug(bug);
  });
}

SIM_EXPORT aclError npusimBeginPrograms(const uint16_t* order, size_t count) {
  return entry(__func__, [&] { kernel_memory().begin({order, count}); });
}

SIM_EXPORT aclError npusimEndPrograms(int ending, bool* is_done) {
  return entry(__func__, [&] { *is_done = kernel_memory().end(static_cast<npusimEnding>(ending)); });
}

SIM_EXPORT int npusimAccessFromKernel(const npusimAccess* access, const npusimDimension* dimensions,
                                      const int64_t* rows, const void* columns, const void* mask, const void* values,
                                      const void* expected, void* results, npusimFault* fault) {
  try {
    const Lanes lanes{rows,
                      columns,
                      static_cast<const char*>(mask),
                      static_cast<const char*>(values),
                      static_cast<const char*>(expected),
                      static_cast<char*>(results)};
    return kernel_memory().access(*access, std::span(dimensions, access->rank), lanes, *fault);
  } catch (...) {
    report(__func__, current_error(ACL_ERROR_INTERNAL_ERROR));
    return NPUSIM_FAILED;
  }
}

}  // namespace npusim::triton
