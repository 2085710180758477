#pragma once

#include "register/op_def.h"

namespace npusim::host {

// A definition is made when it is first needed, since its constructor may use another file's globals.
inline std::map<std::string, ops::OpDef (*)(const char*)>& definitions() {
  static std::map<std::string, ops::OpDef (*)(const char*)> makers;
  return makers;
}

template <class Class>
bool add_definition(const char* name) {
  return definitions().emplace(name, [](const char* type) -> ops::OpDef { return Class(type); }).second;
}

}  // namespace npusim::host

#define OP_ADD(Class, ...) \
  [[maybe_unused]] static const bool npusim_definition_of_##Class = ::npusim::host::add_definition<Class>(#Class)
