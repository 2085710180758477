#include "sim/runtime/recorder.h"

#include <map>
#include <mutex>
#include <thread>

#include "sim/base/entry.h"

namespace npusim {
namespace {

struct Scopes {
  std::mutex mutex;
  std::map<const CaptureScope*, std::pair<aclmdlRICaptureMode, std::thread::id>> open;
};

thread_local aclmdlRICaptureMode t_capture_mode = ACL_MODEL_RI_CAPTURE_MODE_GLOBAL;

void expect_mode(aclmdlRICaptureMode mode) {
  SIM_CHECK(mode >= ACL_MODEL_RI_CAPTURE_MODE_GLOBAL && mode <= ACL_MODEL_RI_CAPTURE_MODE_RELAXED,
            ACL_ERROR_INVALID_PARAM, "there is no capture mode ", static_cast<int>(mode));
}

}  // namespace

CaptureScope::CaptureScope(aclmdlRICaptureMode mode) {
  expect_mode(mode);
  const std::lock_guard lock(global<Scopes>().mutex);
  global<Scopes>().open[this] = {mode, std::this_thread::get_id()};
}

CaptureScope::~CaptureScope() {
  const std::lock_guard lock(global<Scopes>().mutex);
  global<Scopes>().open.erase(this);
}

bool is_any_capture_underway() {
  const std::lock_guard lock(global<Scopes>().mutex);
  return !global<Scopes>().open.empty();
}

// The status is that of vllm-project/vllm-ascend issues 9183 and 10309.
void expect_no_capture(std::string_view what) {
  if (t_capture_mode == ACL_MODEL_RI_CAPTURE_MODE_RELAXED) return;
  const std::lock_guard lock(global<Scopes>().mutex);
  for (const auto& [scope, capture] : global<Scopes>().open) {
    const auto [mode, thread] = capture;
    const bool forbids = thread == std::this_thread::get_id()
                             ? mode != ACL_MODEL_RI_CAPTURE_MODE_RELAXED
                             : mode == ACL_MODEL_RI_CAPTURE_MODE_GLOBAL && t_capture_mode == mode;
    SIM_CHECK(!forbids, ACL_ERROR_RT_CAPTURE_MODE_NOT_SUPPORT, what,
              " is not allowed while a graph is being captured. Copy before the capture, or from pinned memory with "
              "non_blocking=True");
  }
}

}  // namespace npusim

aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode* mode) {
  return npusim::entry(__func__, [&] {
    SIM_CHECK_POINTER(mode);
    npusim::expect_mode(*mode);
    std::swap(*mode, npusim::t_capture_mode);
  });
}
