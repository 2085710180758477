// As with a Triton kernel, a launch on an idle stream runs on the caller's thread, and observers learn afterwards what
// it used: see Note [What a kernel touches].
#include "sim/ascendc/launch.h"

#include <ATen/ops/from_blob.h>
#include <ATen/record_function.h>
#include <c10/util/ScopeExit.h>

#include <cstring>

#include "ascend/launch_timer.h"
#include "sim/aclnn/plain_aten.h"
#include "sim/ascendc/machine.h"
#include "sim/base/json.h"
#include "sim/runtime/device.h"
#include "sim/runtime/stream.h"

namespace npusim::ascendc {
namespace {

constexpr uint32_t kMostBlocks = 65535;
constexpr uint64_t kLargestValue = uint64_t{64} << 20;

std::atomic<NpusimLaunchTimer> g_timer{nullptr};

// No declaration says which way a pointer goes. So work that has to say so before it runs, as a graph's does, goes by
// what the kernel has done so far.
struct Habits {
  std::mutex mutex;
  std::map<std::pair<void (*)(), size_t>, Access> uses;  // by function and pointer
};

// A launch, with copies of all that it needs.
class Plan {
 public:
  // With no device, the pointers are the host's.
  Plan(const Launch& launch, std::optional<int> device, const OutputDtypes& dtypes = {})
      : kernel_(*launch.kernel), blocks_(launch.blocks), tiling_key_(launch.tiling_key), device_(device.value_or(0)) {
    SIM_CHECK(kernel_.version == NPUSIM_KERNEL_VERSION, ACL_ERROR_INVALID_PARAM,
              "the kernel was compiled with version ", kernel_.version,
              " of the simulator's headers, which now have version ", NPUSIM_KERNEL_VERSION, ": build it again");
    name_ = kernel_.name;
    SIM_CHECK(blocks_ >= 1 && blocks_ <= kMostBlocks, ACL_ERROR_INVALID_PARAM, name_, " is launched with ", blocks_,
              " blocks, and a launch takes from 1 to ", kMostBlocks);
    expect_parameters(launch);
    for (size_t i = 0; i < launch.count; ++i) {
      add(launch.arguments[i], device.has_value());
      if (dtypes.contains(i)) view_last_extent_as(dtypes.at(i));
    }
  }

  const std::string& name() const { return name_; }
  const Place& place() const { return place_; }

  Work::Touches touches() const {
    Work::Touches touches;
    const std::lock_guard lock(global<Habits>().mutex);
    const auto& uses = global<Habits>().uses;
    for (size_t i = 0; i < extents_.size(); ++i) {
      const Extent& extent = extents_[i];
      if (!extent.span.allocation || !extent.span.size) continue;
      const auto habit = uses.find({kernel_.function, i});
      Access access = habit == uses.end() ? Access::kUpdate : habit->second;
      if (extent.kind == Argument::kInput) access = Access::kRead;
      if (extent.kind == Argument::kOutput || extent.kind == Argument::kScratch) access = Access::kWrite;
      const auto view = views_.find(i);
      touches.push_back({extent.span, access, view == views_.end() ? nullptr : &view->second});
    }
    return touches;
  }

  // `accesses` is filled even if it throws.
  void run(std::vector<std::pair<Span, Access>>& accesses) const {
    Reporter reporter(name_, place_, is_checking());
    GlobalMemory memory(reporter, device_);
    std::vector<std::vector<Word>> copies = values_;
    std::vector<void*> values;
    for (auto& copy : copies) values.push_back(copy.data());
    for (const Extent& extent : extents_) memory.add(extent);
    const auto leave = c10::make_scope_exit([&] {
      std::fflush(stdout);
      if (is_checking()) accesses = memory.accesses();
    });
    Machine(kernel_, blocks_, tiling_key_, reporter, memory).run(values.data());
    learn(memory);
    reporter.statement = {nullptr, kernel_.file, kernel_.line};
    reporter.is_cube = false;
    memory.judge();
  }

 private:
  using Word = std::max_align_t;

  static std::vector<Word> copy_of(const void* bytes, uint64_t size, uint64_t slack = 0) {
    SIM_CHECK(size <= kLargestValue && (bytes || !size), ACL_ERROR_INVALID_PARAM,
              "an argument that is passed by value has no bytes, or more than ", kLargestValue);
    std::vector<Word> words((size + slack) / sizeof(Word) + 1);
    std::memset(words.data(), 0, words.size() * sizeof(Word));
    if (size) std::memcpy(words.data(), bytes, size);
    return words;
  }

  void expect_parameters(const Launch& launch) const {
    if (!kernel_.parameters) return;
    std::istringstream words(kernel_.parameters);
    uint64_t count = 0, size = 0;
    for (char letter = 0; words >> letter >> size; ++count) {
      if (count >= launch.count) continue;
      const Argument& argument = launch.arguments[count];
      SIM_CHECK((argument.kind == Argument::kValue ? argument.size : sizeof(void*)) == size, ACL_ERROR_INVALID_PARAM,
                "argument ", count + 1, " of ", name_, " does not have its parameter's ", size, " bytes");
    }
    SIM_CHECK(count == launch.count, ACL_ERROR_INVALID_PARAM, name_, " takes ", count, " arguments, and is given ",
              launch.count);
  }

  void add(const Argument& argument, bool is_on_device) {
    if (argument.kind == Argument::kValue) {
      values_.push_back(copy_of(argument.pointer, argument.size));
      return;
    }
    const std::string label = argument.name ? argument.name : c10::str("argument ", values_.size() + 1);
    Extent extent{label, argument.kind, {}, true};
    if (argument.kind == Argument::kData) {
      // A kernel's struct may be padded beyond the bytes that the host filled.
      data_.push_back(copy_of(argument.pointer, argument.size, kRepeatBytes));
      extent.span = {nullptr, reinterpret_cast<char*>(data_.back().data()), argument.size};
    } else if (argument.pointer && !is_on_device) {
      SIM_CHECK(argument.size != kUnknownSize, ACL_ERROR_INVALID_PARAM, label, " of ", name_, " has no size");
      extent.span = {nullptr, static_cast<char*>(const_cast<void*>(argument.pointer)), argument.size};
    } else if (argument.pointer && argument.size) {
      extent = extent_of(argument, label, device_);
      if (!extent.span.allocation || (extent.is_exact && extent.span.size < argument.size)) {
        check_reachable(device_span(argument.pointer, extent.is_exact ? argument.size : 1), device_);
      }
    }
    values_.push_back(copy_of(&extent.span.bytes, sizeof(char*)));
    extents_.push_back(std::move(extent));
  }

  void view_last_extent_as(c10::ScalarType dtype) {
    const Span& span = extents_.back().span;
    const auto count = static_cast<int64_t>(span.size / c10::elementSize(dtype));
    const PlainAten plain;
    views_[extents_.size() - 1] = at::from_blob(span.bytes, {count}, dtype);
  }

  void learn(const GlobalMemory& memory) const {
    const std::lock_guard lock(global<Habits>().mutex);
    for (size_t i = 0; i < extents_.size(); ++i) {
      const Access use = memory.use_of(i);
      const auto [habit, is_new] = global<Habits>().uses.try_emplace({kernel_.function, i}, use);
      if (habit->second != use) habit->second = Access::kUpdate;
    }
  }

  const Kernel kernel_;
  const uint32_t blocks_;
  const uint64_t tiling_key_;
  const int device_;
  const Place place_ = user_place();
  std::string name_;
  std::vector<std::vector<Word>> values_, data_;
  std::vector<Extent> extents_;
  std::map<size_t, at::Tensor> views_;  // of the extents whose dtype is known
};

// What a launch on an idle stream leaves for its launcher.
struct Outcome {
  const Plan* plan;
  bool has_run = false;
  std::vector<std::pair<Span, Access>> accesses = {};
};

thread_local Outcome* t_outcome = nullptr;

class KernelWork final : public Work {
 public:
  explicit KernelWork(std::shared_ptr<const Plan> plan) : plan_(std::move(plan)) {}

  Kind kind() const override { return Kind::kKernel; }
  std::string name() const override { return "the Ascend C kernel " + plan_->name(); }
  Place place() const override { return plan_->place(); }
  Touches touches() const override { return plan_->touches(); }
  bool may_block() const override { return !is_being_launched(); }

  void run(Stream* stream) override {
    if (is_being_launched()) {
      t_outcome->has_run = true;
      return plan_->run(t_outcome->accesses);
    }
    Outcome outcome{plan_.get(), true};
    then_tell_observers(outcome, *stream, [&] { plan_->run(outcome.accesses); });
  }

  // The kernel's own failure comes before any that an observer finds.
  void then_tell_observers(const Outcome& outcome, Stream& stream, c10::function_ref<void()> body) const {
    std::exception_ptr failure;
    try {
      body();
    } catch (...) {
      if (!outcome.has_run) throw;
      failure = std::current_exception();
    }
    Touches used;
    for (const auto& [span, access] : outcome.accesses) used.push_back({span, access});
    try {
      notify(&Observer::kernel_ended, *this, stream, outcome.has_run ? &used : nullptr);
    } catch (const Error&) {
      if (!failure) throw;
    }
    if (failure) std::rethrow_exception(failure);
  }

 private:
  bool is_being_launched() const { return t_outcome && t_outcome->plan == plan_.get(); }

  const std::shared_ptr<const Plan> plan_;
};

void count_launch(const Launch& launch) {
  SIM_CHECK_POINTER(launch.kernel);
  static const journal::Counter launches = counter_of_calls("Ascend C kernel");
  launches.add_one();
}

void submit_plan(const std::shared_ptr<const Plan>& plan, Stream& stream) {
  if (!stream.idle() || stream.recorder()) return stream.submit(make_work<KernelWork>(plan));
  Outcome outcome{plan.get()};
  t_outcome = &outcome;
  const auto leave = c10::make_scope_exit([] { t_outcome = nullptr; });
  KernelWork(plan).then_tell_observers(outcome, stream, [&] { stream.submit(make_work<KernelWork>(plan)); });
}

}  // namespace

void submit(const Launch& launch, aclrtStream handle, const OutputDtypes& dtypes) {
  count_launch(launch);
  const auto stream = find_stream(handle);
  notify(&Observer::using_device, stream->device());
  const auto plan = std::make_shared<const Plan>(launch, stream->device(), dtypes);
  if (trace::enabled()) trace::field("kernel", json::quote(plan->name()));
  RECORD_USER_SCOPE(plan->name());
  const NpusimLaunchTimer timer = g_timer.load();
  if (!timer) return submit_plan(plan, *stream);
  auto body = [&] { submit_plan(plan, *stream); };
  const auto call_body = [](void* context) { (*static_cast<decltype(body)*>(context))(); };
  timer(plan->name().c_str(), stream->device(), handle, call_body, &body);
}

void run(const Launch& launch) {
  count_launch(launch);
  std::vector<std::pair<Span, Access>> accesses;
  Plan(launch, std::nullopt).run(accesses);
}

bool is_kernel(const Work& work) {
  return dynamic_cast<const KernelWork*>(&work.subject()) != nullptr;
}

}  // namespace npusim::ascendc

int npusimLaunchAscendC(const npusim::ascendc::Launch* launch, void* stream) {
  return npusim::entry(__func__, [&] {
    SIM_CHECK_POINTER(launch);
    npusim::ascendc::submit(*launch, stream);
  });
}

int npusimRunAscendC(const npusim::ascendc::Launch* launch) {
  return npusim::entry(__func__, [&] {
    SIM_CHECK_POINTER(launch);
    npusim::ascendc::run(*launch);
  });
}

void npusimSetLaunchTimer(NpusimLaunchTimer timer) {
  npusim::ascendc::g_timer = timer;
}
