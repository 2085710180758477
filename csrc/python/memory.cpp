// The allocator's controls, and its snapshots in the form that torch.cuda._memory_viz reads.
#include <torch/csrc/profiler/combined_traceback.h>

#include "python/bindings.h"
#include "runtime/allocator.h"
#include "runtime/lifetime.h"
#include "runtime/memory_history.h"

namespace npu::python {
namespace {

using namespace py::literals;
using memory_history::Context;

// Gives each dict the "frames" of its context. They are symbolised together, which is much quicker.
class Frames {
 public:
  py::dict with(py::dict target, const Context& context) {
    target["frames"] = py::list();
    if (context) wanted_.emplace_back(target, context);
    return target;
  }

  void fill() const {
    std::vector<torch::CapturedTraceback*> stacks;
    for (const auto& [target, context] : wanted_)
      stacks.push_back(static_cast<torch::CapturedTraceback*>(context.get()));
    const torch::SymbolizedTracebacks symbols = torch::symbolize(stacks);
    std::vector<py::dict> frames;
    for (const auto& frame : symbols.all_frames) {
      frames.push_back(py::dict("filename"_a = frame.filename, "line"_a = frame.lineno, "name"_a = frame.funcname));
    }
    for (size_t i = 0; i < wanted_.size(); ++i) {
      py::list stack = wanted_[i].first["frames"];
      for (const uint64_t frame : symbols.tracebacks[i]) stack.append(frames[frame]);
    }
  }

 private:
  std::vector<std::pair<py::dict, Context>> wanted_;
};

py::list describe_segments(Frames& frames) {
  py::list segments;
  for (const auto& segment : memory_segments()) {
    py::list blocks;
    size_t address = segment.address, allocated = 0, active = 0, requested = 0;
    for (const auto& block : segment.blocks) {
      const char* state = block.active ? "active_pending_free" : "inactive";
      if (block.allocated) state = "active_allocated";
      blocks.append(frames.with(py::dict("address"_a = address, "size"_a = block.size,
                                         "requested_size"_a = block.requested, "state"_a = state),
                                block.context));
      address += block.size;
      allocated += block.allocated ? block.size : 0;
      active += block.active ? block.size : 0;
      requested += block.requested;
    }
    segments.append(
        frames.with(py::dict("device"_a = +segment.device, "address"_a = segment.address, "total_size"_a = segment.size,
                             "allocated_size"_a = allocated, "active_size"_a = active, "requested_size"_a = requested,
                             "stream"_a = segment.stream, "segment_type"_a = segment.small ? "small" : "large",
                             "segment_pool_id"_a = segment.owner, "is_expandable"_a = false, "blocks"_a = blocks),
                    nullptr));
  }
  return segments;
}

py::list describe_history(c10::DeviceIndex device, Frames& frames) {
  py::list trace;
  for (const auto& entry : memory_history::entries(device)) {
    py::dict item("action"_a = entry.action, "size"_a = entry.size, "stream"_a = entry.stream,
                  "time_us"_a = entry.microseconds);
    item[entry.action == std::string_view("oom") ? "device_free" : "addr"] = entry.address;
    trace.append(frames.with(item, entry.context));
  }
  return trace;
}

py::dict snapshot(bool with_history) {
  Frames frames;
  py::list traces;
  for (c10::DeviceIndex device = 0; with_history && device < device_count(); ++device) {
    traces.append(describe_history(device, frames));
  }
  py::dict result("segments"_a = describe_segments(frames), "device_traces"_a = traces);
  frames.fill();
  return result;
}

template <bool kWithCpp>
Context gather_stack() {
  return torch::CapturedTraceback::gather(/*python=*/true, /*script=*/true, kWithCpp);
}

}  // namespace

void define_memory(py::module& module) {
  define(module, "memory_snapshot", snapshot);
  define(module, "record_memory_history", [](bool entries, size_t limit, int detail, bool cpp, bool clear) {
    memory_history::configure(
        {entries, limit, static_cast<memory_history::Detail>(detail), cpp ? gather_stack<true> : gather_stack<false>},
        clear);
  });
  define(module, "cache_as_torch_npu", [] { cache_as_torch_npu(); });
  define(module, "memory_fraction", [](c10::DeviceIndex device) { return memory_fraction(device); });
  define(module, "set_memory_fraction",
         [](double fraction, c10::DeviceIndex device) { set_memory_fraction(fraction, device); });
}

}  // namespace npu::python
