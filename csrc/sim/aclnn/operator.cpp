#include "sim/aclnn/operator.h"

#include <c10/util/StringUtil.h>

#include <algorithm>
#include <vector>

#include "sim/base/global.h"
#include "sim/chips/selection.h"

namespace npusim {
namespace {

struct BuiltIn : std::vector<const Operator*> {};

}  // namespace

std::string_view Operator::parameter(size_t i) const {
  const std::vector<std::string_view> declarations = c10::split(signature, ',');
  if (i >= declarations.size()) return {};
  const std::string_view declaration = declarations[i].substr(0, declarations[i].find(')'));
  return declaration.substr(declaration.rfind(' ') + 1);
}

std::string Operator::describe_argument(size_t i) const {
  const std::string_view called = parameter(i);
  return called.empty() ? c10::str("argument ", i + 1) : c10::str("argument ", i + 1, " (", called, ")");
}

bool add_built_in(Operator& op) {
  op.index = static_cast<int>(global<BuiltIn>().size());
  global<BuiltIn>().push_back(&op);
  return true;
}

std::span<const Operator* const> built_in_operators() {
  return global<BuiltIn>();
}

const Operator* find_operator(std::string_view name) {
  const auto all = built_in_operators();
  const auto found = std::ranges::find(all, name, &Operator::name);
  return found == all.end() ? nullptr : *found;
}

bool is_exported(const char* name) noexcept {
  return chips::toolkit_has(name);
}

}  // namespace npusim
