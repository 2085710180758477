// A thread's own frames cannot change while it is in a C call, so they are read in place. That takes the layouts of the
// Python that the package is built for.
#include "sim/base/host.h"

#include <Python.h>
#include <dlfcn.h>
#include <frameobject.h>
#include <unistd.h>

#include <ATen/SequenceNumber.h>
#include <c10/util/FunctionRef.h>
#include <torch/csrc/autograd/function.h>
#include <torch/csrc/autograd/graph_task.h>
#include <filesystem>
#include <mutex>
#include <optional>

#include "sim/base/global.h"
#include "sim/base/traceback.h"
#include "sim/host/python.h"
#include "torch_version.h"

#if PY_VERSION_HEX >= 0x030B0000
#define Py_BUILD_CORE
#if PY_VERSION_HEX >= 0x030E0000
#include <internal/pycore_interpframe_structs.h>
#else
#include <internal/pycore_frame.h>
#endif
#endif

namespace npusim {
namespace {

struct Position {
  PyCodeObject* code = nullptr;  // null for a frame that is not Python code
  int offset = 0;
};

// clang-format off
#if PY_VERSION_HEX < 0x030B0000
using Frame = PyFrameObject;
Frame* innermost(PyThreadState* thread) { return thread->frame; }
Frame* caller(Frame* frame) { return frame->f_back; }
Position position(Frame* frame) { return {frame->f_code, 2 * frame->f_lasti}; }
#else
using Frame = _PyInterpreterFrame;
Frame* caller(Frame* frame) { return frame->previous; }
Position within(void* code, void* instruction) {
  auto* object = static_cast<PyCodeObject*>(code);
  return {object, static_cast<int>(static_cast<char*>(instruction) - object->co_code_adaptive)};
}
#if PY_VERSION_HEX < 0x030D0000
Frame* innermost(PyThreadState* thread) { return thread->cframe->current_frame; }
Position place(Frame* frame) { return within(frame->f_code, frame->prev_instr); }
#else
Frame* innermost(PyThreadState* thread) { return thread->current_frame; }
Position place(Frame* frame) {
  // The low bits of the reference are tags.
  const uintptr_t code = std::bit_cast<uintptr_t>(frame->f_executable) & ~uintptr_t{3};
  return within(reinterpret_cast<void*>(code), frame->instr_ptr);
}
#endif
Position position(Frame* frame) { return frame->owner <= FRAME_OWNED_BY_FRAME_OBJECT ? place(frame) : Position(); }
#endif
// clang-format on

bool is_our_python() {
  static const bool ours =
      SIM_PYTHON(Py_GetVersion) &&
      std::string_view(SIM_PYTHON(Py_GetVersion)()).starts_with(c10::str(PY_MAJOR_VERSION, ".", PY_MINOR_VERSION, "."));
  return ours;
}

bool is_our_python_running() {
  return is_our_python() && is_python_running();
}

Frame* this_threads_frame() {
  PyThreadState* thread = is_our_python_running() ? SIM_PYTHON(PyGILState_GetThisThreadState)() : nullptr;
  return thread ? innermost(thread) : nullptr;
}

std::string utf8(PyObject* text) {
  const void* data = PyUnicode_DATA(text);
  const Py_ssize_t length = PyUnicode_GET_LENGTH(text);
  if (PyUnicode_IS_ASCII(text)) return {static_cast<const char*>(data), static_cast<size_t>(length)};
  std::u32string points;
  for (Py_ssize_t i = 0; i < length; ++i) {
    const Py_UCS4 point = PyUnicode_READ(PyUnicode_KIND(text), data, i);
    points += point >= 0xD800 && point <= 0xDFFF ? U'?' : point;
  }
  return std::filesystem::path(points).string();
}

// The package that holds this library. In an editable install it is not under site-packages.
const std::string& package_directory() {
  static const auto& directory = *new std::string([] {
    Dl_info library{};
    dladdr(reinterpret_cast<void*>(&has_python_frames), &library);
    const auto package = std::filesystem::path(library.dli_fname).parent_path() / "../../";
    return package.lexically_normal().string();
  }());
  return directory;
}

bool has_any(std::string_view file, std::initializer_list<std::string_view> parts) {
  return std::ranges::any_of(parts, [&](std::string_view part) { return file.find(part) != std::string_view::npos; });
}

bool is_installed(std::string_view file) {
  return has_any(file, {"/site-packages/", "/dist-packages/"});
}

// What torch.compile has written: an FX graph's code, or a file of Inductor's, which is named as in ab/cab<hash>.py.
bool is_generated(std::string_view file) {
  if (file.starts_with("<eval_with_key>")) return true;
  constexpr size_t kLength = std::string_view("/ab/cab.py").size() + 49;
  if (file.size() < kLength || !file.ends_with(".py")) return false;
  const std::string_view end = file.substr(file.size() - kLength);
  return end[0] == '/' && end.substr(3, 2) == "/c" && end.substr(1, 2) == end.substr(5, 2);
}

// Python itself, torch, Triton, the client and this project.
bool is_platform(std::string_view file) {
  if (is_generated(file)) return true;
  if (has_any(file, {"<frozen ", "/npu_tools/", "/share/npu_backend/torch_npu/"})) return true;
  if (has_any(file, {"-packages/torch/", "-packages/torch_npu/", "-packages/triton/"})) return true;
  if (has_any(file, {"/lib/python3", "/lib64/python3"}) && !is_installed(file)) return true;
  return package_directory().ends_with("/npu_backend/") && file.starts_with(package_directory());
}

// The one rule for the user's line. It is shown frames from the innermost outwards, until it says that it is done.
class Placer {
 public:
  // The name of the function and the number of the line are slow to find, and few frames need them.
  bool is_done_after(const std::string& file, c10::function_ref<std::string()> function,
                     c10::function_ref<int()> number) {
    // What calls this is a line that multiprocessing wrote.
    if (file.ends_with("/multiprocessing/spawn.py") && function() == "spawn_main") return true;
    const auto line = [&] { return file + ":" + std::to_string(number()); };
    if (is_platform(file)) {
      if (place_.line.empty()) place_.line = line();
      return false;
    }
    // Code with no file is the user's under `python -c`. Elsewhere something has generated it, and a file will follow.
    if (file == "<string>") {
      if (!with_no_file_) with_no_file_ = moved_to(place_, line(), function);
      return false;
    }
    if (is_installed(file)) {
      if (place_.origin.empty()) place_ = moved_to(place_, line(), function);
      return false;
    }
    place_ = moved_to(place_, line(), function);
    with_no_file_.reset();
    return true;
  }

  // With no line of the user's, the origin stands for it, or else the innermost line of all.
  Place take() { return std::move(with_no_file_ ? *with_no_file_ : place_); }

 private:
  static Place moved_to(Place place, std::string line, c10::function_ref<std::string()> function) {
    if (place.origin.empty()) {
      place.origin = line;
      place.function = function();
    }
    place.line = std::move(line);
    return place;
  }

  Place place_;
  std::optional<Place> with_no_file_;
};

Place python_place() {
  Placer placer;
  for (Frame* frame = this_threads_frame(); frame; frame = caller(frame)) {
    const Position here = position(frame);
    if (!here.code) continue;
    const auto function = [&] { return utf8(here.code->co_name); };
    const auto number = [&] { return SIM_PYTHON(PyCode_Addr2Line)(here.code, here.offset); };
    if (placer.is_done_after(utf8(here.code->co_filename), function, number)) break;
  }
  return placer.take();
}

// The functions of torch's and the clients' that hold a rehearsal: see Place.
constexpr std::string_view kRehearsals[] = {"make_graphed_callables", "_shape_inference", "_forward_metadata_inference",
                                            "_backward_metadata_inference"};

bool is_in_rehearsal() {
  for (Frame* frame = this_threads_frame(); frame; frame = caller(frame)) {
    const PyCodeObject* code = position(frame).code;
    if (!code || !PyUnicode_IS_ASCII(code->co_name)) continue;
    const std::string_view name(static_cast<const char*>(PyUnicode_DATA(code->co_name)),
                                PyUnicode_GET_LENGTH(code->co_name));
    if (std::ranges::count(kRehearsals, name) && is_platform(utf8(code->co_filename))) return true;
  }
  return false;
}

// The name() of a node that is written in Python takes the GIL, only to read its type's name.
std::string autograd_node() {
  const auto node = torch::autograd::get_current_node();
  if (!node) return "";
  const torch::autograd::Node& object = *node;
  if (!std::strstr(typeid(object).name(), "PyNode")) return node->name();
  PyObject* python = npu::python_object_of(*node);
  return python ? Py_TYPE(python)->tp_name : "the backward of an autograd.Function";
}

// Note [Forward lines]
// Autograd numbers a node just before its op runs. So the first line that is asked for while that number is the
// thread's latest is the node's.
class ForwardLines {
 public:
  void remember(const Place& place) {
    const uint64_t number = at::sequence_number::peek() - 1, thread = at::RecordFunction::currentThreadId();
    const std::lock_guard lock(mutex_);
    Entry& entry = entries_[number % entries_.size()];
    if (entry.number != number || entry.thread != thread) entry = {number, thread, place.line, place.is_rehearsal};
  }

  std::string of(const torch::autograd::Node& node) {
    const std::lock_guard lock(mutex_);
    const Entry& entry = entries_[node.sequence_nr() % entries_.size()];
    return entry.number == node.sequence_nr() && entry.thread == node.thread_id() ? entry.line : "";
  }

  // The node of a view has no entry, as its op launches nothing. It goes with the nearest earlier node that has one.
  bool was_rehearsed(const torch::autograd::Node& node) {
    constexpr uint64_t kMostViews = 64;
    const std::lock_guard lock(mutex_);
    for (uint64_t back = 0; back < kMostViews; ++back) {
      const uint64_t number = node.sequence_nr() - back;
      const Entry& entry = entries_[number % entries_.size()];
      if (entry.number == number && entry.thread == node.thread_id()) return entry.is_rehearsal;
    }
    return false;
  }

 private:
  struct Entry {
    uint64_t number = 0, thread = 0;
    std::string line = {};
    bool is_rehearsal = false;
  };

  std::mutex mutex_;
  std::vector<Entry> entries_ = std::vector<Entry>(size_t{1} << 16);
};

}  // namespace

Place user_place() {
  Place place = python_place();
  place.is_rehearsal = is_in_rehearsal();
  if (!place.line.empty()) global<ForwardLines>().remember(place);
  const auto node = torch::autograd::get_current_node();
  if (!node) return place;
  const std::string forward = global<ForwardLines>().of(*node);
  place.node = autograd_node() + (forward.empty() ? "" : " (forward at " + forward + ")");
  place.pass = torch::autograd::get_current_graph_task_id();
  place.node_number = node->sequence_nr();
  place.is_rehearsal |= global<ForwardLines>().was_rehearsed(*node);
  return place;
}

bool is_main_program_running() {
  std::string outermost;
  for (Frame* frame = this_threads_frame(); frame; frame = caller(frame)) {
    if (const PyCodeObject* code = position(frame).code) outermost = utf8(code->co_name);
  }
  // The main thread of a process that a thread has forked begins as that thread did.
  return outermost == "<module>" || outermost == "_run_module_as_main" || outermost == "_bootstrap";
}

bool is_in_exit_handler() {
  return is_our_python() && gettid() == getpid() && !is_main_program_running();
}

Place place_of(std::span<const NpusimFrame> frames) {
  Placer placer;
  for (const NpusimFrame& frame : frames) {
    if (placer.is_done_after(frame.file, [&] { return std::string(frame.function); }, [&] { return frame.line; }))
      break;
  }
  return placer.take();
}

bool has_python_frames() {
  return this_threads_frame();
}

bool raise_in_main_thread(std::string (*message)()) {
  const auto raise = [](void* function) {
    const std::string text = is_main_program_running() ? reinterpret_cast<std::string (*)()>(function)() : "";
    if (!text.empty()) SIM_PYTHON(PyErr_SetString)(*SIM_PYTHON(PyExc_RuntimeError), text.c_str());
    return text.empty() ? 0 : -1;
  };
  return is_our_python_running() && SIM_PYTHON(Py_AddPendingCall)(raise, reinterpret_cast<void*>(message)) == 0;
}

}  // namespace npusim
