#pragma once

#include <torch/csrc/Exceptions.h>
#include <torch/csrc/utils/pybind.h>

namespace npu::python {

// Turns c10's errors and warnings into Python's.
template <class Function>
void define(py::module& module, const char* name, Function function) {
  module.def(name, torch::wrap_pybind_function(std::move(function)));
}

template <class Function>
void define_blocking(py::module& module, const char* name, Function function) {
  module.def(name, torch::wrap_pybind_function_no_gil(std::move(function)));
}

void define_graphs(py::module& module);
void define_memory(py::module& module);
void define_sharing(py::module& module);

}  // namespace npu::python
