// Describes one of the vendor's fused operators. SIM_FUSED_OP is SIM_OP, with one more rule.
//
// Note [No argument is ignored]
// Each input of a fused operator takes effect, or is refused by name, or makes no difference to a card's result either.
// The last kind is declared as Ignored<T>, beside a comment that names it and its source. A description that neither
// mentions a parameter nor declares it so does not compile. "The page" in those comments is the operator's, in
// docs/zh/custom_APIs of Ascend/op-plugin, or else its docstring in torch_npu.
#pragma once

#include "sim/ops/kernel.h"

namespace npusim {

// A limit's condition can still see it. A tensor's elements are not read.
template <class Base>
struct Ignored {};

template <class Base>
struct Parameter<Ignored<Base>> {
  using C = typename Parameter<Base>::C;
  static void add(Call& call, C value) {
    if constexpr (std::is_same_v<C, const aclTensor*>) {
      call.add(value, Access::kNone, /*optional=*/true);
    } else {
      Parameter<Base>::add(call, value);
    }
  }
  static Ignored<Base> get(Call&, size_t) { return {}; }
};

// For arguments that are not simulated. Clients pass an empty tensor, as well as null, for one that they do not use.
inline void expect_absent(Call& call, Ins arguments) {
  for (In argument : arguments) {
    TORCH_CHECK(!argument.defined() || argument.numel() == 0, note_gap(call.describe(argument), " is not simulated"));
  }
}

// The same for arguments that are not tensors, each with whether it is given.
using Unsimulated = std::initializer_list<std::pair<const char*, bool>>;

inline void expect_absent(Unsimulated arguments) {
  for (const auto& [name, is_given] : arguments) TORCH_CHECK(!is_given, note_gap(name, " is not simulated"));
}

namespace detail {

consteval bool mentions(std::string_view code, std::string_view name) {
  const auto is_in_name = [&](size_t i) {
    const char c = i < code.size() ? code[i] : ' ';
    return c == '_' || (c >= '0' && c <= '9') || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
  };
  for (size_t i = code.find(name); i != code.npos; i = code.find(name, i + 1)) {
    if (!is_in_name(i - 1) && !is_in_name(i + name.size())) return true;
  }
  return false;
}

// Counts from 1, and gives 0 if there is none. Outputs are left to the shape function, which has a Result for each.
consteval int first_unused_input(std::string_view parameters, std::string_view code) {
  for (int position = 1; parameters.size() > 1; ++position) {
    const std::string_view declaration = parameters.substr(0, parameters.find_first_of(",)"));
    const std::string_view type = declaration.substr(0, declaration.rfind(' '));
    const bool is_exempt = mentions(type, "Ignored") || mentions(type, "Out") || mentions(type, "OptionalOut");
    if (!is_exempt && !mentions(code, declaration.substr(type.size() + 1))) return position;
    parameters.remove_prefix(declaration.size() + 1);
  }
  return 0;
}

}  // namespace detail
}  // namespace npusim

#define SIM_TEXT_(...) #__VA_ARGS__

#define SIM_FUSED_OP(name, parameters, ...)                                           \
  static_assert(detail::first_unused_input(#parameters, SIM_TEXT_(__VA_ARGS__)) == 0, \
                #name " neither uses this parameter nor declares it Ignored");        \
  SIM_OP(name, parameters, __VA_ARGS__)
