// Everything that the C++ needs to know about which torch it is built against.
#pragma once

#include <torch/version.h>

#define NPU_TORCH_HAS_NATIVE_STREAMS (TORCH_VERSION_MAJOR > 2 || TORCH_VERSION_MINOR >= 13)

#if __has_include(<ATen/core/GraphImplInterface.h>)
#define NPU_TORCH_HAS_GRAPH_INTERFACE 1
#else
#define NPU_TORCH_HAS_GRAPH_INTERFACE 0
#endif

// Without it torch.profiler times ops on the device through its older interface, and shows no kernels.
#if __has_include(<torch/csrc/profiler/standalone/privateuse1_profiler.h>) && __has_include(<libkineto.h>)
#define NPU_TORCH_HAS_PROFILER_PLUGINS 1
#else
#define NPU_TORCH_HAS_PROFILER_PLUGINS 0
#endif

// While tensors could have names, a meta function passed those on with each output.
#if __has_include(<ATen/core/Dimname.h>)
#define NPU_NAMES_PARAMETER , at::DimnameList
#define NPU_NO_NAMES , at::DimnameList()
#else
#define NPU_NAMES_PARAMETER
#define NPU_NO_NAMES
#endif

namespace npu {

// The Python object of a PyNode, or null. That class's header needs pybind11, so its one member is named here instead.
template <class Node>
auto* python_object_of(Node& node) {
  if constexpr (requires { node.pyobj_slot(); }) {
    return node.pyobj_slot()->load_pyobj();
  } else {
    struct PyNode : Node {
      decltype(node.pyobj()) obj;
    };
    return static_cast<PyNode&>(node).obj;
  }
}

}  // namespace npu
