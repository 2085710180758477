#include "sim/observers/check/report.h"

#include <unistd.h>

#include "sim/base/error.h"
#include "sim/base/host.h"

namespace npusim::check {
namespace {

struct Finding {
  std::string headline;
  std::vector<std::string> details;
  std::string fix;
  bool needs_site;
};

std::atomic<int> g_last_words_file{STDERR_FILENO};
std::atomic<Finding*> g_unraised{nullptr};

std::string take_unraised() {
  const std::unique_ptr<Finding> finding(g_unraised.exchange(nullptr));
  if (!finding) return "";
  if (finding->needs_site) finding->details.back() += user_site();
  return format_report(finding->headline, finding->details, finding->fix);
}

void exit_if_unraised() {
  if (!g_unraised) return;
  print_last_words(take_unraised());
  std::fflush(nullptr);
  std::_Exit(EXIT_FAILURE);
}

}  // namespace

std::string Operation::describe() const {
  return c10::str(name, stream.empty() ? "" : " on ", stream, site);
}

void print_last_words(const std::string& report) {
  const std::string text = "npu simulator: " + report + "\n";
  [[maybe_unused]] const ssize_t written = write(g_last_words_file, text.data(), text.size());
}

void raise_soon(std::string_view headline, std::vector<std::string> details, std::string_view fix, bool needs_site) {
  auto finding = std::make_unique<Finding>(std::string(headline), std::move(details), std::string(fix), needs_site);
  if (Finding* none = nullptr; !g_unraised.compare_exchange_strong(none, finding.get())) return;
  finding.release();
  [[maybe_unused]] static const int registered = std::atexit(exit_if_unraised);
  if (!raise_in_main_thread(take_unraised)) exit_if_unraised();
}

}  // namespace npusim::check

SIM_EXPORT aclError npusimSetLastWordsFile(int file) {
  npusim::check::g_last_words_file = file;
  return ACL_SUCCESS;
}
