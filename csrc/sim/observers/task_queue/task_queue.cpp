#include "sim/observers/task_queue/task_queue.h"

#include "sim/base/host.h"
#include "sim/runtime/device.h"
#include "sim/runtime/stream.h"

namespace npusim::task_queue {
namespace {

// How the names of the calls that a task consists of begin. The queue outlives the failure of others, such as an
// allocation that it then tries again.
constexpr std::string_view kTasks[] = {
    "aclnn", "aclop", "Hccl", "aclrtMemcpyAsync", "aclrtRecordEvent", "aclrtStreamWaitEvent"};

class StoppedQueues final : public Observer {
 public:
  StoppedQueues() { add_observer(*this); }

  void add(int device, std::string cause) {
    const std::lock_guard lock(mutex_);
    causes_.try_emplace(device, std::move(cause));
  }

  void using_device(int device) override {
    const std::lock_guard lock(mutex_);
    const auto found = causes_.find(device);
    if (found == causes_.end() || is_task_queue_thread() || is_in_exit_handler()) return;
    throw Error(ACL_ERROR_INTERNAL_ERROR,
                c10::str("torch_npu's task queue has stopped, and drops every later operator. To go on after such an "
                         "error, set TASK_QUEUE_ENABLE=0. The error was: ",
                         found->second));
  }

 private:
  std::mutex mutex_;
  std::map<int, std::string> causes_;
};

void on_failure(const char* call, const Error& error) {
  const auto begins_name = [call](std::string_view start) { return std::string_view(call).starts_with(start); };
  if (std::ranges::none_of(kTasks, begins_name) || !is_task_queue_thread()) return;
  try {
    global<StoppedQueues>().add(current_device(), c10::str(call, ": ", error.what()));
  } catch (const Error&) {
    // The thread has no device any more, so the client is shutting down.
  }
}

}  // namespace

void watch() {
  listen_to_failures(on_failure);
}

}  // namespace npusim::task_queue
