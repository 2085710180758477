#include "sim/base/trace.h"

#include <fcntl.h>
#include <unistd.h>

#include <cstring>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include "ascend/npusim.h"
#include "sim/base/error.h"
#include "sim/base/global.h"

namespace npusim::trace {
namespace {

struct Sinks {
  std::mutex mutex;
  std::vector<int> files;
  bool started = false;
};

// Null between calls, so that a thread leaves nothing to destroy.
thread_local std::string* t_fields = nullptr;

// Each line is one write() in append mode: it survives a crash, and processes that share a file do not mix lines.
int open_sink(Sinks& sinks, std::string path, const char* source) {
  for (size_t at = path.find("%p"); at != std::string::npos; at = path.find("%p", at)) {
    path.replace(at, 2, std::to_string(getpid()));
  }
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
  SIM_CHECK(file >= 0, ACL_ERROR_INVALID_PARAM, source, " is '", path, "'; it accepts the path of a file that can be ",
            "written (", std::strerror(errno), ")");
  sinks.files.push_back(file);
  ++g_sinks;
  return file;
}

}  // namespace

std::atomic<int> g_sinks{0};

void start_from_environment() {
  auto& sinks = global<Sinks>();
  std::lock_guard lock(sinks.mutex);
  const char* path = std::getenv("NPU_SIM_TRACE");
  if (sinks.started || !path || !*path) return;
  open_sink(sinks, path, "NPU_SIM_TRACE");
  sinks.started = true;
}

void field(std::string_view key, std::string_view value) {
  if (!t_fields) t_fields = new std::string();
  *t_fields += c10::str(", ", json::quote(key), ": ", value);
}

void write(const char* call, int status) {
  const std::unique_ptr<std::string> fields(std::exchange(t_fields, nullptr));
  const std::string line = c10::str("{\"call\": \"", call, "\", \"status\": ", status, fields ? *fields : "", "}\n");
  auto& sinks = global<Sinks>();
  std::lock_guard lock(sinks.mutex);
  std::erase_if(sinks.files, [&](int file) {
    if (::write(file, line.data(), line.size()) == static_cast<ssize_t>(line.size())) return false;
    std::fprintf(stderr, "npu simulator: the trace stops here, as it cannot be written (%s)\n", std::strerror(errno));
    close(file);
    --g_sinks;
    return true;
  });
}

}  // namespace npusim::trace

using namespace npusim;

SIM_EXPORT aclError npusimStartTrace(const char* path, int* token) {
  try {
    SIM_CHECK(path && token, ACL_ERROR_INVALID_PARAM, "an argument is null");
    auto& sinks = global<trace::Sinks>();
    std::lock_guard lock(sinks.mutex);
    *token = trace::open_sink(sinks, path, "the trace file");
    return ACL_SUCCESS;
  } catch (...) {
    return report(__func__, current_error(ACL_ERROR_INTERNAL_ERROR));
  }
}

SIM_EXPORT aclError npusimStopTrace(int token) {
  auto& sinks = global<trace::Sinks>();
  std::lock_guard lock(sinks.mutex);
  if (std::erase(sinks.files, token)) {
    close(token);
    --trace::g_sinks;
  }
  return ACL_SUCCESS;
}
