// The plug-in through which torch.profiler gets the device's activities.
#include "torch_version.h"

#if NPU_TORCH_HAS_PROFILER_PLUGINS
#define USE_KINETO
#define FMT_HEADER_ONLY

#include <libkineto.h>
#include <output_base.h>
#include <torch/csrc/profiler/standalone/privateuse1_profiler.h>
#include <unistd.h>

#include "profiler/activity.h"

namespace npu::profiler {
namespace {

using libkineto::ActivityType;
using libkineto::GenericTraceActivity;

class Session final : public libkineto::IActivityProfilerSession {
 public:
  ~Session() override { stop(); }

  void start() override {
    status_ = libkineto::TraceStatus::RECORDING;
    start_recording();
  }

  void stop() override {
    if (std::exchange(status_, libkineto::TraceStatus::PROCESSING) == libkineto::TraceStatus::RECORDING) {
      activities_ = stop_recording();
    }
  }

  void pushCorrelationId(uint64_t id) override { push_op(id); }
  void popCorrelationId() override { pop_op(); }

  void processTrace(libkineto::ActivityLogger& logger) override {
    processTrace(logger, [](int32_t) { return nullptr; }, 0, 0);
  }

  // Each piece of work is a call on the host's thread, and a span on the stream, joined by an arrow.
  void processTrace(libkineto::ActivityLogger& logger, libkineto::getLinkedActivityCallback find_op, int64_t start,
                    int64_t) override {
    std::set<std::pair<int64_t, int64_t>> streams;
    std::set<int64_t> devices;
    int32_t id = 0;
    for (const Activity& activity : activities_) {
      const int64_t device = activity.stream.device_index(), stream = activity.stream.id();
      if (devices.insert(device).second) {
        logger.handleDeviceInfo({device, libkineto::kExceedMaxPid + device, "npu", c10::str("NPU ", device)}, start);
      }
      if (streams.emplace(device, stream).second) {
        logger.handleResourceInfo({stream, stream, device, c10::str("stream ", stream)}, start);
      }
      const libkineto::ITraceActivity* op = activity.op ? find_op(static_cast<int32_t>(activity.op)) : nullptr;

      const bool is_copy = activity.kind == Kind::kCopy;
      auto& call =
          add(ActivityType::PRIVATEUSE1_RUNTIME, is_copy ? "aclrtMemcpy" : activity.name + " launch", ++id, op);
      std::tie(call.startTime, call.endTime) = std::tie(activity.called, activity.returned);
      call.device = getpid();
      call.resource = call.threadId = activity.thread;
      call.flow.start = true;
      call.log(logger);

      auto& work = add(is_copy ? ActivityType::GPU_MEMCPY : ActivityType::CONCURRENT_KERNEL, activity.name, id, op);
      std::tie(work.startTime, work.endTime) = std::tie(activity.started, activity.ended);
      work.device = static_cast<int32_t>(device);
      work.resource = static_cast<int32_t>(stream);
      work.addMetadata("device", device);
      work.addMetadata("stream", stream);
      if (is_copy) work.addMetadata("bytes", activity.bytes);
      work.log(logger);
    }
  }

  std::vector<std::string> errors() override { return {}; }
  std::unique_ptr<libkineto::DeviceInfo> getDeviceInfo() override { return nullptr; }
  std::vector<libkineto::ResourceInfo> getResourceInfos() override { return {}; }
  std::unique_ptr<libkineto::CpuTraceBuffer> getTraceBuffer() override { return std::move(buffer_); }

 private:
  GenericTraceActivity& add(ActivityType type, const std::string& name, int32_t id,
                            const libkineto::ITraceActivity* op) {
    buffer_->emplace_activity(buffer_->span, type, name);
    GenericTraceActivity& entry = *buffer_->activities.back();
    entry.id = id;
    entry.linked = op;
    entry.flow.id = id;
    entry.flow.type = libkineto::kLinkAsyncCpuGpu;
    entry.addMetadata("correlation", id);
    return entry;
  }

  std::vector<Activity> activities_;
  std::unique_ptr<libkineto::CpuTraceBuffer> buffer_ = std::make_unique<libkineto::CpuTraceBuffer>();
};

class Profiler final : public libkineto::IActivityProfiler {
 public:
  const std::string& name() const override { return name_; }
  const std::set<ActivityType>& availableActivities() const override { return types_; }

  std::unique_ptr<libkineto::IActivityProfilerSession> configure(const std::set<ActivityType>& wanted,
                                                                 const libkineto::Config&) override {
    return wanted.contains(ActivityType::CONCURRENT_KERNEL) ? std::make_unique<Session>() : nullptr;
  }

  std::unique_ptr<libkineto::IActivityProfilerSession> configure(int64_t, int64_t, const std::set<ActivityType>& wanted,
                                                                 const libkineto::Config& config) override {
    return configure(wanted, config);
  }

 private:
  const std::string name_ = "npu";
  const std::set<ActivityType> types_{ActivityType::CONCURRENT_KERNEL, ActivityType::GPU_MEMCPY,
                                      ActivityType::PRIVATEUSE1_RUNTIME};
};

REGISTER_PRIVATEUSE1_PROFILER(Profiler);

}  // namespace
}  // namespace npu::profiler
#endif
