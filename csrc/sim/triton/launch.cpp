// Triton kernels as device work. Python interprets a kernel (npu_tools/_triton), and this gives it a place in a stream.
//
// Note [Who runs a kernel]
// Python must not run under a stream's lock, which a thread that holds the GIL may want, nor on a client's own thread,
// for which such a thread may wait. So a launch on an idle stream only learns that it is its turn, and runs the kernel
// once it is back in Python. A kernel that was queued, or is replayed from a graph, runs on the stream's thread.
//
// Note [What a kernel touches]
// Only running a kernel shows which bytes it uses. So in checked mode a second piece of work follows it, and tells the
// observers. If that one is submitted before the kernel has run, it can only name the whole of each argument.
#include <ATen/ops/from_blob.h>
#include <c10/util/ScopeExit.h>

#include <shared_mutex>

#include "sim/aclnn/plain_aten.h"
#include "sim/base/host.h"
#include "sim/chips/refusals.h"
#include "sim/runtime/device.h"
#include "sim/runtime/stream.h"

namespace npusim::triton {
namespace {

// `count` runs of `size` bytes, `stride` apart. The simulator fills in where the host finds the first.
struct Range {
  int64_t address, size, count, stride, access, host_address;
};

// Runs the launch with this number. Returns 0, or writes what went wrong.
using Runner = int (*)(int64_t launch, char* message, size_t capacity);

struct Interpreter {
  std::shared_mutex running;
  Runner runner = nullptr;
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
  void add(Range& range, int device) {
    Span span = reach(range.address, range.size + (range.count - 1) * range.stride, device);
    range.host_address = reinterpret_cast<int64_t>(span.bytes);
    at::Tensor view;
    if (range.count > 1) {
      const PlainAten plain;
      view = at::from_blob(span.bytes, {range.count, range.size}, {range.stride, 1}, at::kByte);
    }
    if (span.size) items_.push_back({std::move(span), static_cast<Access>(range.access), std::move(view)});
  }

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

  std::vector<Item> items_;
};

struct Launch {
  ~Launch() {
    if (!number) return;
    auto& interpreter = global<Interpreter>();
    const std::lock_guard lock(interpreter.retired_mutex);
    interpreter.retired.push_back(number);
  }

  std::string name;
  int64_t number = 0;  // unless Python has no more need of it
  Ranges arguments;
};

// The kernel that this thread is launching or running, or has just run.
struct Current {
  std::shared_ptr<Launch> launch;
  std::shared_ptr<Stream> stream;
  bool is_launching = false;
  bool has_turn = false;
  Ranges held;  // memory that it reached through no argument
  std::optional<Ranges> accessed;
};

thread_local Current t_current;

class Kernel final : public Work {
 public:
  explicit Kernel(std::shared_ptr<Launch> launch) : launch_(std::move(launch)) {}

  std::string name() const override { return launch_->name; }
  Touches touches() const override { return config().checked ? Touches() : launch_->arguments.touches(); }
  bool may_block() const override { return !is_being_launched(); }

  void run(Stream* stream) override {
    if (is_being_launched()) {
      t_current.has_turn = true;
      return;
    }
    t_current = {};
    t_current.launch = launch_;
    t_current.stream = stream->shared_from_this();
    char message[4096] = "Python has ended";
    auto& interpreter = global<Interpreter>();
    const std::shared_lock lock(interpreter.running);
    const bool failed = !interpreter.runner || interpreter.runner(launch_->number, message, sizeof(message));
    if (!config().checked) t_current = {};
    SIM_CHECK(!failed, ACL_ERROR_RT_AICORE_EXCEPTION, launch_->name, " failed: ", message);
  }

 private:
  bool is_being_launched() const { return t_current.is_launching && t_current.launch == launch_; }

  const std::shared_ptr<Launch> launch_;
};

class Accesses final : public Work {
 public:
  explicit Accesses(std::shared_ptr<Launch> launch) : launch_(std::move(launch)) {}

  std::string name() const override { return launch_->name; }

  Touches touches() const override {
    const bool has_run = t_current.launch == launch_ && t_current.accessed;
    return has_run ? t_current.accessed->touches() : launch_->arguments.touches();
  }

  void run(Stream*) override { t_current = {}; }

 private:
  const std::shared_ptr<Launch> launch_;
};

void end_launch() {
  const auto forget = c10::make_scope_exit([] { t_current = {}; });
  const auto stream = t_current.stream;
  if (stream && config().checked) stream->submit(make_work<Accesses>(t_current.launch));
}

int running_device() {
  SIM_CHECK(t_current.stream, ACL_ERROR_INVALID_PARAM, "no kernel is running on this thread");
  return t_current.stream->device();
}

}  // namespace

// With null, it waits for the kernels that are running, and fails later ones.
SIM_EXPORT void npusimSetKernelRunner(Runner runner) {
  expect_python_on_streams();
  auto& interpreter = global<Interpreter>();
  const std::unique_lock lock(interpreter.running);
  interpreter.runner = runner;
}

// If `has_turn` comes back true, the caller runs the kernel now, and then calls npusimEndKernel.
SIM_EXPORT aclError npusimLaunchKernel(const char* name, int64_t number, Range* arguments, size_t count,
                                       aclrtStream handle, bool* has_turn) {
  return entry(__func__, [&] {
    if (trace::enabled()) trace::field("kernel", json::quote(name));
    const auto launch = std::make_shared<Launch>();
    launch->name = c10::str("the Triton kernel ", name);
    launch->number = number;
    const auto stream = find_stream(handle);
    notify(&Observer::using_device, stream->device());
    for (Range& argument : std::span(arguments, count)) launch->arguments.add(argument, stream->device());

    t_current = {};
    t_current.launch = launch;
    t_current.stream = stream;
    t_current.is_launching = true;
    auto forget = c10::make_scope_exit([] { t_current = {}; });
    stream->submit(make_work<Kernel>(launch));
    t_current.is_launching = false;
    *has_turn = t_current.has_turn;
    if (!*has_turn) return end_launch();
    launch->number = 0;
    forget.release();
  });
}

SIM_EXPORT aclError npusimEndKernel() {
  return entry(__func__, end_launch);
}

// The number of a launch that will never run again, or 0.
SIM_EXPORT int64_t npusimTakeRetiredKernel() {
  auto& interpreter = global<Interpreter>();
  const std::lock_guard lock(interpreter.retired_mutex);
  if (interpreter.retired.empty()) return 0;
  const int64_t number = interpreter.retired.back();
  interpreter.retired.pop_back();
  return number;
}

// For the running kernel: finds memory that is in none of its arguments.
SIM_EXPORT aclError npusimReachFromKernel(Range* range) {
  return entry(__func__, [&] { t_current.held.add(*range, running_device()); });
}

// For the running kernel: all that it has written, and all that it read without having written it.
SIM_EXPORT aclError npusimReportKernelAccesses(Range* ranges, size_t count) {
  return entry(__func__, [&] {
    const int device = running_device();
    t_current.accessed.emplace();
    for (Range& range : std::span(ranges, count)) t_current.accessed->add(range, device);
  });
}

// Applies the chip's limits to a launch of this many programs, which moves blocks of this size.
SIM_EXPORT aclError npusimJudgeKernel(int64_t programs, int64_t block_bytes) {
  return entry(__func__, [&] {
    chips::check_call("rtKernelLaunch",
                      {{"programs", chips::number(programs)}, {"block_bytes", chips::number(block_bytes)}});
  });
}

}  // namespace npusim::triton
