// Ties functions to an operator by its name, for projects that keep them apart from the OpDef.
#pragma once

#include <map>

#include "exe_graph/runtime/infer_shape_context.h"
#include "exe_graph/runtime/tiling_context.h"

namespace npusim::host {

using TilingFunction = ge::graphStatus (*)(gert::TilingContext*);

inline std::map<std::string, TilingFunction>& tiling_functions() {
  static std::map<std::string, TilingFunction> functions;
  return functions;
}

}  // namespace npusim::host

// A setter of what only a graph compiler or a device's compiler reads.
#define NPUSIM_UNREAD(Class, Name) \
  template <class... Arguments>    \
  Class& Name(Arguments&&...) {    \
    return *this;                  \
  }

namespace gert {

class OpImplRegisterV2 {
 public:
  explicit OpImplRegisterV2(const char* name) : name_(name) {}

  OpImplRegisterV2& Tiling(npusim::host::TilingFunction function, size_t = 0) {
    npusim::host::tiling_functions()[name_] = function;
    return *this;
  }

  template <class CompileInfo>
  OpImplRegisterV2& TilingParse(ge::graphStatus (*)(TilingParseContext*)) {
    return *this;
  }

  OpImplRegisterV2& InputsDataDependency(std::initializer_list<int32_t>) { return *this; }
  OpImplRegisterV2& TilingInputsDataDependency(std::initializer_list<int32_t>) { return *this; }
  NPUSIM_UNREAD(OpImplRegisterV2, InferShape)
  NPUSIM_UNREAD(OpImplRegisterV2, InferShapeRange)
  NPUSIM_UNREAD(OpImplRegisterV2, InferDataType)

 private:
  const char* name_;
};

}  // namespace gert

#define NPUSIM_REGISTER(kind, Operator) \
  [[maybe_unused]] static ::gert::OpImplRegisterV2 npusim_##kind##_of_##Operator = ::gert::OpImplRegisterV2(#Operator)

#define IMPL_OP(Operator) NPUSIM_REGISTER(functions, Operator)
#define IMPL_OP_OPTILING(Operator) NPUSIM_REGISTER(tiling_function, Operator)
#define IMPL_OP_INFERSHAPE(Operator) NPUSIM_REGISTER(inference, Operator)
