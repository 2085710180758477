#include "sim/observers/check/report.h"

#include <unistd.h>

#include "ascend/npusim.h"
#include "sim/base/host.h"

namespace npusim::check {
namespace {

std::atomic<int> g_last_words_file{STDERR_FILENO};
std::atomic<Bug*> g_unraised{nullptr};

std::string take_unraised() {
  const std::unique_ptr<Bug> bug(g_unraised.exchange(nullptr));
  if (!bug) return "";
  if (bug->place.location().empty()) bug->details.back() += user_site();
  return bug->report();
}

void exit_if_unraised() {
  if (!g_unraised) return;
  print_last_words(take_unraised());
  std::fflush(nullptr);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace

std::string Operation::describe() const {
  return c10::str(name, stream.empty() ? "" : " on ", stream, place.site());
}

void print_last_words(const std::string& report) {
  const std::string text = "npu simulator: " + report + "\n";
  [[maybe_unused]] const ssize_t written = write(g_last_words_file, text.data(), text.size());
}

void raise_soon(Bug bug) {
  if (!note_bug(bug)) return;
  auto unraised = std::make_unique<Bug>(std::move(bug));
  if (Bug* none = nullptr; !g_unraised.compare_exchange_strong(none, unraised.get())) return;
  unraised.release();
  [[maybe_unused]] static const int registered = std::atexit(exit_if_unraised);
  if (!raise_in_main_thread(take_unraised)) exit_if_unraised();
}

}  // namespace npusim::check

SIM_EXPORT aclError npusimSetLastWordsFile(int file) {
  npusim::check::g_last_words_file = file;
  return ACL_SUCCESS;
}
