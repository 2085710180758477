// The calls that capture, replay and update graphs.
#include <fstream>

#include "sim/base/findings.h"
#include "sim/base/handles.h"
#include "sim/graph/graph.h"
#include "sim/runtime/device.h"

namespace npusim::graph {
namespace {

using Graphs = HandleTable<std::shared_ptr<Graph>, HandleKind::kGraph>;
using Groups = HandleTable<std::shared_ptr<Group>, HandleKind::kTaskGroup>;
using Conditions = HandleTable<void*, HandleKind::kCondition>;

template <class Table>
auto find_live(const void* handle, const char* kind) {
  std::remove_pointer_t<decltype(global<Table>().peek(handle))> found{};
  global<Table>().visit(handle, [&](auto& slot) { found = slot; });
  SIM_CHECK(found, ACL_ERROR_RT_INVALID_HANDLE, handle, " is not a live ", kind);
  return found;
}

// The object goes only after the table's lock has been released.
template <class Table>
void drop(const void* handle) {
  std::remove_pointer_t<decltype(global<Table>().peek(handle))> last{};
  global<Table>().destroy(handle, [&](auto& slot) { std::swap(last, slot); });
}

// The status is that of jd-opensource/xllm issue 2284.
std::shared_ptr<Graph> being_captured(const Stream& stream) {
  const auto graph = std::dynamic_pointer_cast<Graph>(stream.recorder());
  SIM_CHECK(graph, ACL_ERROR_RT_STREAM_NOT_CAPTURED, "the stream is not being captured");
  return graph;
}

aclmdlRI publish(const std::shared_ptr<Graph>& graph) {
  graph->handle = global<Graphs>().create([&](auto& slot) { slot = graph; });
  return graph->handle;
}

// Collects the new work of a group, and then puts it in place in its stream's turn.
class Update final : public Recorder {
 public:
  explicit Update(std::shared_ptr<Group> group) : group_(std::move(group)) {}

  Work::Ptr take(Stream&, Work::Ptr work) override {
    if (work->kind() == Work::Kind::kEvent || work->kind() == Work::Kind::kBookkeeping) return work;
    const std::lock_guard lock(mutex_);
    tasks_.push_back(std::make_shared<Task>(std::move(work)));
    return nullptr;
  }

  Work::Ptr finish() {
    const std::lock_guard lock(mutex_);
    SIM_CHECK(tasks_.size() == group_->size(), ACL_ERROR_INTERNAL_ERROR,
              note_gap("the group has ", group_->size(), " pieces of work; an update with ", tasks_.size(),
                       " is not simulated"));
    return make_work<Replacement>(group_, std::move(tasks_));
  }

 private:
  struct Replacement final : Work {
    Replacement(std::shared_ptr<Group> group, Group tasks) : group(std::move(group)), tasks(std::move(tasks)) {}

    Kind kind() const override { return Kind::kBookkeeping; }
    std::string name() const override { return "aclmdlRICaptureTaskUpdateEnd"; }
    void run(Stream*) override {}

    void admitted() override {
      for (size_t i = 0; i < tasks.size(); ++i) (*group)[i]->replace_with(*tasks[i]);
    }

    const std::shared_ptr<Group> group;
    const Group tasks;
  };

  const std::shared_ptr<Group> group_;
  std::mutex mutex_;
  Group tasks_;
};

// As torch_npu fills it for an `if`.
struct BranchParameters {
  void* condition;
  int kind;
  uint32_t count;
  aclmdlRI* branches;
};

}  // namespace
}  // namespace npusim::graph

using namespace npusim;
using namespace npusim::graph;

aclError aclmdlRICaptureBegin(aclrtStream handle, aclmdlRICaptureMode mode) {
  return entry(__func__, [&] {
    const auto stream = stream_for_work(handle);
    const auto graph = std::make_shared<Graph>(stream->device());
    notify(&Observer::using_graph);
    graph->begin(stream, mode);
    publish(graph);
  });
}

aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus* status, aclmdlRI* handle) {
  return entry(__func__, [&] {
    const auto graph = std::dynamic_pointer_cast<Graph>(find_stream(stream)->recorder());
    if (status) *status = graph ? ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE : ACL_MODEL_RI_CAPTURE_STATUS_NONE;
    if (handle) *handle = graph ? graph->handle : nullptr;
  });
}

aclError aclmdlRICaptureEnd(aclrtStream stream_handle, aclmdlRI* handle) {
  return entry(__func__, [&] {
    const auto stream = find_stream(stream_handle);
    const auto graph = being_captured(*stream);
    if (handle) *handle = graph->handle;
    notify(&Observer::using_graph);
    graph->end(*stream);
  });
}

aclError aclmdlRIExecuteAsync(aclmdlRI graph, aclrtStream stream) {
  return entry(__func__, [&] {
    notify(&Observer::using_graph);
    find_live<Graphs>(graph, "graph")->replay(*stream_for_work(stream));
    notify(&Observer::replay_submitted);
  });
}

// Replays that are still queued keep their work alive.
aclError aclmdlRIDestroy(aclmdlRI graph) {
  return entry(__func__, [&] {
    find_live<Graphs>(graph, "graph")->abandon();
    drop<Graphs>(graph);
  });
}

SIM_EXPORT aclError aclmdlRIGetId(aclmdlRI graph, uint32_t* id) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(id);
    const auto bits = reinterpret_cast<uint64_t>(find_live<Graphs>(graph, "graph")->handle);
    *id = static_cast<uint32_t>(bits >> 32 << 16 | bits % (1 << 16));  // a generation and a slot
  });
}

// The format is the simulator's own.
aclError aclmdlRIDebugJsonPrint(aclmdlRI graph, const char* path, uint32_t) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(path);
    std::vector<std::string> tasks;
    for (const auto& [lane, name] : find_live<Graphs>(graph, "graph")->listing()) {
      // Chrome's trace format, with a task's position for its time.
      tasks.push_back(c10::str(R"({"name": )", json::quote(name), R"(, "ph": "X", "pid": 0, "tid": )", lane,
                               R"(, "ts": )", tasks.size(), R"(, "dur": 1})"));
    }
    SIM_CHECK((std::ofstream(path) << "[" << c10::Join(",\n ", tasks) << "]" << std::endl).good(),
              ACL_ERROR_INVALID_PARAM, "cannot write ", path, ": ", std::strerror(errno));
  });
}

aclError aclmdlRICaptureTaskGrpBegin(aclrtStream handle) {
  return entry(__func__, [&] {
    const auto stream = find_stream(handle);
    being_captured(*stream)->begin_group(*stream);
  });
}

aclError aclmdlRICaptureTaskGrpEnd(aclrtStream handle, aclrtTaskGrp* group) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(group);
    const auto stream = find_stream(handle);
    const auto graph = being_captured(*stream);
    *group = global<Groups>().create([tasks = graph->end_group(*stream)](auto& slot) { slot = tasks; });
    graph->when_destroyed.push_back([created = *group] { drop<Groups>(created); });
  });
}

aclError aclmdlRICaptureTaskUpdateBegin(aclrtStream handle, aclrtTaskGrp group) {
  return entry(__func__, [&] {
    const auto stream = stream_for_work(handle);
    SIM_CHECK(!stream->recorder(), ACL_ERROR_RT_STREAM_CAPTURED,
              "the stream is part of a capture or of another update");
    stream->set_recorder(std::make_shared<Update>(find_live<Groups>(group, "task group")));
  });
}

aclError aclmdlRICaptureTaskUpdateEnd(aclrtStream handle) {
  return entry(__func__, [&] {
    const auto stream = stream_for_work(handle);
    const auto update = std::dynamic_pointer_cast<Update>(stream->recorder());
    SIM_CHECK(update, ACL_ERROR_RT_PARAM_INVALID, "no update has begun on this stream");
    stream->set_recorder(nullptr);
    stream->submit(update->finish());
  });
}

// A condition is eight bytes of device memory, which the graph itself fills.
SIM_EXPORT aclError aclmdlRICondHandleCreate(aclmdlRI handle, unsigned /*default*/, uint32_t /*flags*/,
                                             void** condition) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(condition);
    const auto graph = find_live<Graphs>(handle, "graph");
    void* word = nullptr;
    if (const aclError status = aclrtMalloc(&word, sizeof(uint64_t), ACL_MEM_MALLOC_HUGE_FIRST))
      throw Error(status, take_recent_message());
    *condition = global<Conditions>().create([&](void*& slot) { slot = word; });
    graph->when_destroyed.push_back([word, created = *condition] {
      drop<Conditions>(created);
      aclrtFree(word);
    });
  });
}

SIM_EXPORT aclError aclmdlRICondHandleGetCondPtr(void* condition, uint64_t** word) {
  return entry(__func__, [&] {
    SIM_CHECK_POINTER(word);
    *word = static_cast<uint64_t*>(find_live<Conditions>(condition, "condition"));
  });
}

SIM_EXPORT aclError aclmdlRIAddCondTask(BranchParameters parameters, aclrtStream handle, uint32_t /*flags*/) {
  return entry(__func__, [&] {
    const Span word = device_span(find_live<Conditions>(parameters.condition, "condition"), sizeof(uint64_t));
    SIM_CHECK(parameters.kind == 0 && parameters.count == 1, ACL_ERROR_INTERNAL_ERROR,
              note_gap("only an `if` with one branch is simulated"));
    SIM_CHECK_POINTER(parameters.branches);
    const auto stream = stream_for_work(handle);
    const auto graph = being_captured(*stream);
    *parameters.branches = publish(graph->add_branch(*stream, word));
    graph->when_destroyed.push_back([branch = *parameters.branches] { drop<Graphs>(branch); });
  });
}

SIM_EXPORT aclError aclmdlRICaptureToModelRIBegin(aclrtStream stream, aclmdlRI branch, aclmdlRICaptureMode mode) {
  return entry(__func__, [&] { find_live<Graphs>(branch, "graph")->begin(stream_for_work(stream), mode); });
}
