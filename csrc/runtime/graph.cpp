#include "runtime/graph.h"

#include <c10/core/DeviceGuard.h>

#include "runtime/allocator.h"
#include "runtime/error.h"
#include "runtime/stream.h"
#include "torch_version.h"

#if NPU_TORCH_HAS_GRAPH_INTERFACE
#include <ATen/core/GraphImplInterface.h>
#endif

namespace npu {

Graph::~Graph() {
  try {
    reset();
  } catch (const c10::Error& error) {
    TORCH_WARN(error.what_without_backtrace());
  }
}

void Graph::capture_begin(c10::MempoolId_t pool, aclmdlRICaptureMode mode) {
  TORCH_CHECK(state_ == State::kEmpty, "this NPUGraph already owns a captured graph: call reset(), or make another");
  const c10::Stream stream = current_stream();
  TORCH_CHECK(stream != default_stream(),
              "NPU graphs must be captured on a non-default stream. They may be replayed on any");
  const auto capture = std::make_shared<Capture>();
  NPU_CALL(aclmdlRICaptureBegin, native_handle(stream), mode);
  aclmdlRICaptureStatus status = ACL_MODEL_RI_CAPTURE_STATUS_NONE;
  NPU_CALL(aclmdlRICaptureGetInfo, native_handle(stream), &status, &capture->handle);

  state_ = State::kCapturing;
  stream_ = stream;
  capture_ = capture;
  pool_ = pool == c10::MempoolId_t() ? new_pool_id(/*by_user=*/false) : pool;
  add_capture(capture);
  retain_pool(stream.device_index(), pool_);
  begin_routing(stream.device_index(), {pool_, capture.get(), /*is_capture=*/true,
                                        [own = capture.get()](c10::Stream on) { return capture_of(on).get() == own; }});
}

aclError Graph::stop_capturing() {
  aclmdlRI handle = nullptr;
  const aclError status = ASCEND_FUNCTION(aclmdlRICaptureEnd)(native_handle(*stream_), &handle);
  state_ = State::kReady;
  remove_capture(capture_);
  end_routing(stream_->device_index(), capture_.get());
  for (const auto& [key, participant] : capture_->participants) participant->capture_ended();
  return status;
}

void Graph::capture_end() {
  TORCH_CHECK(state_ == State::kCapturing, "capture_end() was called without capture_begin()");
  TORCH_CHECK(current_stream() == *stream_, "a capture must end on the stream on which it began");
  if (const aclError status = stop_capturing(); status != ACL_SUCCESS) {
    const std::string message = describe_failure("aclmdlRICaptureEnd", status);
    reset();
    TORCH_CHECK(false, message);
  }
}

void Graph::expect_ready(const char* action) const {
  TORCH_CHECK(state_ == State::kReady, "NPUGraph.", action, "() was called without a preceding successful capture");
}

void Graph::replay() {
  expect_ready("replay");
  const c10::DeviceGuard guard(stream_->device());
  const c10::Stream stream = current_stream();
  for (const auto& [key, participant] : capture_->participants) participant->before_replay(stream);
  NPU_CALL(aclmdlRIExecuteAsync, capture_->handle, native_handle(stream));
}

void Graph::reset() {
  if (state_ == State::kEmpty || !is_running()) return;
  if (state_ == State::kCapturing) stop_capturing();
  state_ = State::kEmpty;
  const auto capture = std::move(capture_);
  release_pool(stream_->device_index(), pool_);
  native_handle(*stream_);
  NPU_CALL(aclmdlRIDestroy, capture->handle);
}

c10::MempoolId_t Graph::pool() const {
  expect_ready("pool");
  return pool_;
}

void Graph::debug_dump(const std::string& path) const {
  expect_ready("debug_dump");
  NPU_CALL(aclmdlRIDebugJsonPrint, capture_->handle, path.c_str(), 1);
}

void begin_task_group(c10::Stream stream) {
  NPU_CALL(aclmdlRICaptureTaskGrpBegin, native_handle(stream));
}

aclrtTaskGrp end_task_group(c10::Stream stream) {
  aclrtTaskGrp group = nullptr;
  NPU_CALL(aclmdlRICaptureTaskGrpEnd, native_handle(stream), &group);
  return group;
}

void begin_task_update(c10::Stream stream, aclrtTaskGrp group) {
  NPU_CALL(aclmdlRICaptureTaskUpdateBegin, native_handle(stream), group);
}

void end_task_update(c10::Stream stream) {
  NPU_CALL(aclmdlRICaptureTaskUpdateEnd, native_handle(stream));
}

}  // namespace npu

#if NPU_TORCH_HAS_GRAPH_INTERFACE
namespace at {
namespace {

aclmdlRICaptureMode runtime_mode(GraphCaptureMode mode) {
  if (mode == GraphCaptureMode::Relaxed) return ACL_MODEL_RI_CAPTURE_MODE_RELAXED;
  if (mode == GraphCaptureMode::ThreadLocal) return ACL_MODEL_RI_CAPTURE_MODE_THREAD_LOCAL;
  return ACL_MODEL_RI_CAPTURE_MODE_GLOBAL;
}

// torch.accelerator.Graph. The runtime makes a graph ready when its capture ends.
struct AcceleratorGraph final : GraphImplInterface {
  explicit AcceleratorGraph(const GraphImplArgs&) {}

  void capture_begin(MempoolId_t pool, GraphCaptureMode mode) override {
    graph.capture_begin(pool, runtime_mode(mode));
  }

  void capture_end() override { graph.capture_end(); }
  void instantiate() override {}
  void replay() override { graph.replay(); }
  void reset() override { graph.reset(); }
  MempoolId_t pool() const override { return graph.pool(); }
  void enable_debug_mode() override {}
  void debug_dump(const std::string& path) override { graph.debug_dump(path); }

  npu::Graph graph;
};

REGISTER_GRAPH_IMPL(NPU, AcceleratorGraph)

}  // namespace
}  // namespace at
#endif
