#include "sim/runtime/failure.h"

#include <sys/prctl.h>
#include <unistd.h>

#include <mutex>
#include <set>

#include "sim/base/findings.h"
#include "sim/base/global.h"
#include "sim/base/host.h"

namespace npusim {
namespace {

class UntoldFailures {
 public:
  UntoldFailures() {
    std::atexit([] { global<UntoldFailures>().hand_in(); });
  }

  void add(std::shared_ptr<Failure> failure) {
    const std::lock_guard lock(mutex_);
    std::erase_if(failures_, [](const auto& each) { return each->reported.load(); });
    failures_.push_back(std::move(failure));
  }

  void excuse(const Error& error) {
    const std::lock_guard lock(mutex_);
    excused_.insert(error.what());
  }

  // What a forked child finds here is its parent's.
  void hand_in() {
    if (getpid() != owner_) return;
    const std::lock_guard lock(mutex_);
    for (const auto& failure : std::exchange(failures_, {})) {
      if (!failure->reported && !excused_.contains(failure->error.what())) note_untold(*failure);
    }
  }

 private:
  // No call is left that could raise it.
  static void note_untold(const Failure& failure) {
    const std::string_view message = failure.error.what();
    std::ignore =
        fatal_bug({.kind = "unnoticed failure",
                   .summary = "device work failed, and the program ended without waiting for it",
                   .details = {std::string(message.substr(0, message.find('\n'))), "submitted" + failure.place.site()},
                   .fix = "mend that failure. A synchronize() after the work raises it.",
                   .place = failure.place,
                   .subject = failure.subject});
  }

  const pid_t owner_ = getpid();
  std::mutex mutex_;
  std::vector<std::shared_ptr<Failure>> failures_;
  std::set<std::string> excused_;
};

}  // namespace

// A client waits for its streams at exit, and only warns of what it learns there.
void report_once(const std::shared_ptr<Failure>& failure) {
  if (!failure || failure->reported) [[likely]]
    return;
  if (is_in_exit_handler()) global<UntoldFailures>().hand_in();
  if (failure->reported.exchange(true)) return;
  if (failure->recurs) excuse_failures(failure->error);
  throw failure->error;
}

void expect_report(std::shared_ptr<Failure> failure) {
  global<UntoldFailures>().add(std::move(failure));
}

void excuse_failures(const Error& error) {
  global<UntoldFailures>().excuse(error);
}

bool is_task_queue_thread() {
  char name[16] = "";
  prctl(PR_GET_NAME, name);
  // A thread starts with the name of the one that made it, so a stream's own thread renames itself.
  return std::string_view(name) == "acl_thread";
}

}  // namespace npusim
