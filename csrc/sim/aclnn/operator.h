// The description of an operator. define.h makes one from a SIM_OP.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace npusim {

class Call;
struct Results;

struct Operator {
  const char* name;
  Results (*results)(Call&);  // phase one: sees shapes and dtypes but no data, and throws to refuse
  void (*kernel)(Call&);      // phase two

  // What those two pass the call's arguments to.
  void (*typed_results)() = nullptr;
  void (*typed_kernel)() = nullptr;

  const char* signature = "";  // "(In self, Out out)", or for an operator from a package "x, out" or nothing
  bool in_place = false;       // its first argument is also the signature's last
  int index = -1;              // in built_in_operators(), or -1

  // The name of an argument, or empty if it has none.
  std::string_view parameter(size_t i) const;

  // "argument 2 (other)"
  std::string describe_argument(size_t i) const;
};

// Gives the operator its index.
bool add_built_in(Operator& op);

std::span<const Operator* const> built_in_operators();

// Null if there is no such built-in operator.
const Operator* find_operator(std::string_view name);

// Whether clients find the operator.
bool is_exported(const char* name) noexcept;

}  // namespace npusim
