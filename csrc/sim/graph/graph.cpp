#include "sim/graph/graph.h"

#include "sim/base/config.h"
#include "sim/base/findings.h"
#include "sim/base/host.h"

namespace npusim::graph {
namespace {

// Every lane of a live graph uses up one of the device's streams. vllm-project/vllm-ascend issue 9564 ran out here.
constexpr size_t kMostStreams = 1986;

std::array<std::atomic<size_t>, kMaxDevices> g_lanes{};

void claim_lane(int device) {
  SIM_CHECK(g_lanes[device] + count_streams(device) < kMostStreams, ACL_ERROR_RT_NO_STREAM_RESOURCE, "device ", device,
            " has no stream left: it has ", kMostStreams, ", and live graphs use ", g_lanes[device].load(),
            ", one for each stream that took part in a capture. Delete graphs, or capture fewer");
  ++g_lanes[device];
}

void expect_not_recording(const Stream& stream) {
  SIM_CHECK(!stream.recorder(), ACL_ERROR_RT_STREAM_CAPTURED,
            "the stream is already part of another capture or update");
}

}  // namespace

Graph::~Graph() {
  g_lanes[device_] -= lanes_.size();
  for (const auto& action : when_destroyed) action();
}

void Graph::begin(const std::shared_ptr<Stream>& origin, aclmdlRICaptureMode mode) {
  const std::lock_guard lock(mutex_);
  SIM_CHECK(state_ == State::kNew, ACL_ERROR_RT_PARAM_INVALID, "the graph has been captured already");
  expect_not_recording(*origin);
  scope_.emplace(mode);
  claim_lane(device_);
  lanes_.push_back({origin, {0}});
  origin->set_recorder(shared_from_this());
  state_ = State::kCapturing;
}

void Graph::release_streams() {
  state_ = State::kFailed;
  scope_.reset();
  for (Lane& lane : lanes_) std::exchange(lane.stream, nullptr)->set_recorder(nullptr);
}

void Graph::abandon() {
  const std::lock_guard lock(mutex_);
  if (state_ == State::kCapturing) release_streams();
}

// The status for a stream that is left out is that of vllm-project/vllm-ascend issues 13792 and 10251.
void Graph::end(Stream& origin) {
  const std::lock_guard lock(mutex_);
  SIM_CHECK(lane_of(origin) == 0, ACL_ERROR_RT_PARAM_INVALID, "a capture ends on the stream on which it began");
  release_streams();
  lanes_[0].follows.resize(lanes_.size());
  for (size_t i = 1; i < lanes_.size(); ++i) {
    SIM_CHECK(lanes_[0].follows[i] == lanes_[i].follows[i], ACL_ERROR_RT_STREAM_UNJOINED,
              "a stream that was forked during the capture has not been joined. Its last work is ", lanes_[i].site,
              ". Make the capturing stream wait for it, with wait_stream(), before the capture ends");
    lanes_[i].stream = std::make_shared<Stream>(device_);
    notify(&Observer::created, *lanes_[i].stream);
  }
  state_ = State::kReady;
}

size_t Graph::lane_of(const Stream& stream) const {
  const auto found = std::ranges::find(lanes_, &stream, [](const Lane& lane) { return lane.stream.get(); });
  SIM_CHECK(state_ == State::kCapturing && found != lanes_.end(), ACL_ERROR_RT_STREAM_NOT_CAPTURED,
            "the capture has just ended on another thread");
  return found - lanes_.begin();
}

void Graph::add_work(Node node) {
  Lane& lane = lanes_[node.lane];
  ++lane.follows[node.lane];
  if (node.lane > 0) lane.site = (node.task ? node.task->name() : "an event") + user_site();
  nodes_.push_back(std::move(node));
}

Work::Ptr Graph::take(Stream& stream, Work::Ptr work) {
  const bool is_real = work->kind() != Work::Kind::kBookkeeping;
  const auto task = std::make_shared<Task>(std::move(work));
  const std::lock_guard lock(mutex_);
  const size_t lane = lane_of(stream);
  if (!is_real) {
    nodes_.push_back({lane, task});
    return nullptr;
  }
  if (lanes_[lane].group) lanes_[lane].group->push_back(task);
  add_work({lane, task});
  return nullptr;
}

void Graph::add_step(Stream& stream, Step step) {
  const std::lock_guard lock(mutex_);
  add_work({.lane = lane_of(stream), .step = std::move(step)});
}

Recorder::Point Graph::point_on(Stream& stream) {
  const std::lock_guard lock(mutex_);
  const size_t lane = lane_of(stream);
  const auto latest = std::make_shared<RecordPtr>();
  nodes_.push_back({.lane = lane, .step = [latest](Stream& on) { *latest = record_on(on); }});
  return [weak = weak_from_this(), point = lanes_[lane].follows, latest](const std::shared_ptr<Stream>& waiter) {
    if (const auto graph = weak.lock()) graph->join(waiter, point, [latest](Stream& on) { wait_on(on, *latest); });
  };
}

void Graph::join(const std::shared_ptr<Stream>& waiter, const std::vector<size_t>& point, Step wait) {
  const std::lock_guard lock(mutex_);
  if (state_ != State::kCapturing) return;
  if (waiter->recorder().get() != this) {
    expect_not_recording(*waiter);
    SIM_CHECK(waiter->device() == device_, ACL_ERROR_RT_STREAM_CONTEXT,
              note_gap("a capture across devices is not simulated"));
    claim_lane(device_);
    lanes_.push_back({waiter});
    waiter->set_recorder(shared_from_this());
  }
  const size_t lane = lane_of(*waiter);
  std::vector<size_t>& follows = lanes_[lane].follows;
  follows.resize(lanes_.size());
  for (size_t i = 0; i < point.size(); ++i) follows[i] = std::max(follows[i], point[i]);
  nodes_.push_back({.lane = lane, .step = std::move(wait)});
}

void Graph::begin_group(Stream& stream) {
  const std::lock_guard lock(mutex_);
  auto& group = lanes_[lane_of(stream)].group;
  SIM_CHECK(!group, ACL_ERROR_RT_PARAM_INVALID, "a task group has begun already on this stream");
  group = std::make_shared<Group>();
}

std::shared_ptr<Group> Graph::end_group(Stream& stream) {
  const std::lock_guard lock(mutex_);
  auto group = std::exchange(lanes_[lane_of(stream)].group, nullptr);
  SIM_CHECK(group, ACL_ERROR_RT_PARAM_INVALID, "no task group has begun on this stream");
  return group;
}

std::shared_ptr<Graph> Graph::add_branch(Stream& stream, Span condition) {
  const auto branch = std::make_shared<Graph>(device_);
  branch->condition_ = std::move(condition);
  const std::lock_guard lock(mutex_);
  add_work({.lane = lane_of(stream), .branch = branch});
  return branch;
}

void Graph::replay(Stream& stream) {
  SIM_CHECK(stream.device() == device_, ACL_ERROR_RT_STREAM_CONTEXT, "the graph belongs to device ", device_,
            ", but the stream to device ", stream.device());
  SIM_CHECK(!stream.recorder(), ACL_ERROR_RT_STREAM_CAPTURED, note_gap("a replay during a capture is not simulated"));
  stream.make_room();
  const Overfilling under_lock;
  submit(stream, std::make_shared<Occasion>(user_place()));
}

void Graph::submit(Stream& stream, const std::shared_ptr<const Occasion>& occasion) {
  const std::lock_guard lock(mutex_);
  SIM_CHECK(state_ == State::kReady, ACL_ERROR_RT_PARAM_INVALID, "the graph's capture has not ended well");
  for (const Node& node : nodes_) {
    Stream& lane = node.lane ? *lanes_[node.lane].stream : stream;
    if (node.task) {
      SIM_CHECK(occasion->conditions.empty() || !node.task->version()->work->may_block(), ACL_ERROR_INTERNAL_ERROR,
                note_gap(node.task->name(), " under a condition is not simulated"));
      lane.submit(replay_of(node.task, occasion));
    } else if (node.step) {
      node.step(lane);
    } else {
      const auto inner = std::make_shared<Occasion>(*occasion);
      inner->conditions.push_back(node.branch->condition_);
      node.branch->submit(lane, inner);
    }
  }
}

std::vector<std::pair<size_t, std::string>> Graph::listing() {
  const std::lock_guard lock(mutex_);
  std::vector<std::pair<size_t, std::string>> tasks;
  for (const Node& node : nodes_) {
    if (!node.task || node.task->version()->work->kind() == Work::Kind::kBookkeeping) continue;
    tasks.emplace_back(node.lane, node.task->name());
  }
  return tasks;
}

}  // namespace npusim::graph
