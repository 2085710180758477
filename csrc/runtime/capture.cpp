#include "runtime/capture.h"

#include "runtime/error.h"
#include "runtime/stream.h"

namespace npu {
namespace {

struct Underway {
  std::mutex mutex;
  std::vector<std::shared_ptr<Capture>> captures;
};

std::atomic<size_t> g_capture_count{0};

Underway& underway() {
  static auto& instance = *new Underway();
  return instance;
}

}  // namespace

std::shared_ptr<Capture> capture_of(c10::Stream stream) {
  if (g_capture_count.load(std::memory_order_relaxed) == 0) [[likely]]
    return nullptr;
  aclmdlRICaptureStatus status = ACL_MODEL_RI_CAPTURE_STATUS_NONE;
  aclmdlRI handle = nullptr;
  NPU_CALL(aclmdlRICaptureGetInfo, native_handle(stream), &status, &handle);
  if (status == ACL_MODEL_RI_CAPTURE_STATUS_NONE) return nullptr;
  const std::lock_guard lock(underway().mutex);
  const auto found =
      std::ranges::find(underway().captures, handle, [](const auto& capture) { return capture->handle; });
  return found == underway().captures.end() ? nullptr : *found;
}

void add_capture(std::shared_ptr<Capture> capture) {
  const std::lock_guard lock(underway().mutex);
  underway().captures.push_back(std::move(capture));
  ++g_capture_count;
}

void remove_capture(const std::shared_ptr<Capture>& capture) {
  const std::lock_guard lock(underway().mutex);
  g_capture_count -= std::erase(underway().captures, capture);
}

RelaxedCapture::RelaxedCapture() {
  if (g_capture_count == 0) return;
  NPU_CALL(aclmdlRICaptureThreadExchangeMode, &previous_.emplace(ACL_MODEL_RI_CAPTURE_MODE_RELAXED));
}

RelaxedCapture::~RelaxedCapture() {
  if (previous_) NPU_CALL_OR_WARN(aclmdlRICaptureThreadExchangeMode, &*previous_);
}

}  // namespace npu
