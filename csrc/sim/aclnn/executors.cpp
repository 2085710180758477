#include "sim/aclnn/executors.h"

#include "sim/base/config.h"
#include "sim/base/handles.h"

namespace npusim {
namespace {

// For each device. torch_npu's task queue holds 4096 launches.
constexpr size_t kMostWaiting = 8192;

// Looking for abandoned executors takes time in proportion to the table, so it is not done at every call.
constexpr size_t kCallsBetweenSweeps = 1024;

class Executor final : public Call {
 public:
  int device() const {
    for (const Operand& operand : operands()) {
      if (operand.span.size) return operand.span.allocation->device;
    }
    return 0;
  }

  bool names_freed_memory() const {
    return std::ranges::any_of(
        operands(), [](const Operand& operand) { return operand.span.size && operand.span.allocation->freed; });
  }

  aclOpExecutor* handle = nullptr;
  uint64_t number = 0;               // in the order of creation
  std::atomic<bool> waiting{false};  // held by the client; cleared only under the table's lock

 private:
  void release() override;
};

struct Executors {
  HandleTable<Executor, HandleKind::kExecutor> table;
  uint64_t created = 0;  // this and the next are under the table's lock
  size_t live = 0;
  std::atomic<uint64_t> frees_seen{0};
};

void Executor::release() {
  end();
  auto& executors = global<Executors>();
  executors.table.destroy(handle, [&](Executor&) { --executors.live; });
}

C10_NOINLINE void free_abandoned() {
  struct Waiting {
    uint64_t number;
    void* handle;
    bool is_stale;
  };
  auto& table = global<Executors>().table;
  std::array<std::vector<Waiting>, kMaxDevices> by_device;
  table.for_each([&](void* handle, const Executor& executor) {
    if (executor.waiting)
      by_device[executor.device()].push_back({executor.number, handle, executor.names_freed_memory()});
  });
  for (auto& waiting : by_device) {
    std::ranges::sort(waiting, std::greater(), &Waiting::number);
    for (size_t i = 0; i < waiting.size(); ++i) {
      if (i < kMostWaiting && !waiting[i].is_stale) continue;
      CallPtr abandoned;
      table.visit(waiting[i].handle,
                  [&](Executor& slot) { abandoned.reset(slot.waiting.exchange(false) ? &slot : nullptr); });
    }
  }
}

}  // namespace

CallPtr begin_call(const Operator& op) {
  auto& executors = global<Executors>();
  Executor* executor = nullptr;
  bool is_crowded = false;
  void* handle = executors.table.create([&](Executor& slot) {
    slot.number = ++executors.created;
    is_crowded = ++executors.live > kMostWaiting && slot.number % kCallsBetweenSweeps == 0;
    executor = &slot;
  });
  executor->handle = static_cast<aclOpExecutor*>(handle);
  executor->begin(op);
  CallPtr call(executor);
  if (is_crowded || executors.frees_seen.load(std::memory_order_relaxed) != frees_of_held_memory()) [[unlikely]] {
    executors.frees_seen = frees_of_held_memory();
    free_abandoned();
  }
  return call;
}

aclOpExecutor* give_call(CallPtr call) {
  auto* executor = static_cast<Executor*>(call.release());
  aclOpExecutor* handle = executor->handle;
  executor->waiting.store(true, std::memory_order_release);
  return handle;
}

CallPtr take_call(aclOpExecutor* executor) {
  CallPtr call;
  global<Executors>().table.visit(executor, [&](Executor& slot) {
    if (!slot.waiting.load(std::memory_order_acquire)) return;
    slot.waiting.store(false, std::memory_order_relaxed);
    call.reset(&slot);
  });
  SIM_CHECK(call, ACLNN_ERR_PARAM_INVALID, executor,
            " is not a live executor; each is launched once, before any of its tensors' memory is freed");
  return call;
}

}  // namespace npusim

SIM_EXPORT aclnnStatus aclDestroyAclOpExecutor(aclOpExecutor* executor) {
  return npusim::entry(__func__, [&] { npusim::take_call(executor); });
}
