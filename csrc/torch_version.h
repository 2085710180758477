// Everything that the C++ needs to know about which torch it is built against.
#pragma once

#if __has_include(<ATen/core/GraphImplInterface.h>)
#define NPU_TORCH_HAS_GRAPH_INTERFACE 1
#else
#define NPU_TORCH_HAS_GRAPH_INTERFACE 0
#endif
