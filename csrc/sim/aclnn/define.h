// Describes a simulated operator:
//
//   SIM_OP(aclnnTake, (Gathered<In> self, Index index, Out out),  // the signature
//          shaped(index.sizes(), self),                           // the shape function
//          store(out, at::take(self, index)));                    // the kernel
//
// The parameters' types (parameters.h) give the C signature, and say what is read, written or merely moved. The shape
// function is an expression that gives a Result for each output, or throws to refuse the call; it runs in phase one,
// and must not look at data. The kernel is one or more statements. Both see the parameters, and the Call as `call`.
#pragma once

#include <c10/util/TypeList.h>

#include "sim/aclnn/parameters.h"
#include "sim/aclnn/phases.h"
#include "sim/base/findings.h"

// Few shape functions, and not all kernels, need every parameter.
#pragma GCC diagnostic ignored "-Wunused-parameter"

namespace npusim::detail {

// What all operators with one signature share.
template <class... Parameters>
struct Signature {
  template <class Returned, size_t... kI>
  static Returned invoke(void (*function)(), Call& call, std::index_sequence<kI...>) {
    return reinterpret_cast<Returned (*)(Call&, Parameters...)>(function)(call,
                                                                          Parameter<Parameters>::get(call, kI)...);
  }

  static Results results(Call& call) {
    return invoke<Results>(call.op().typed_results, call, std::index_sequence_for<Parameters...>());
  }

  static void kernel(Call& call) {
    invoke<void>(call.op().typed_kernel, call, std::index_sequence_for<Parameters...>());
  }

  [[gnu::noinline]] static aclnnStatus plan_call(typename Parameter<Parameters>::C... values, uint64_t* size,
                                                 aclOpExecutor** executor, const Operator& op) {
    return plan(op, size, executor, [&](Call& call) { (Parameter<Parameters>::add(call, values), ...); });
  }

  template <const Operator& kOp>
  static aclnnStatus first_phase(typename Parameter<Parameters>::C... values, uint64_t* size,
                                 aclOpExecutor** executor) {
    return plan_call(values..., size, executor, kOp);
  }
};

template <class... Parameters>
Signature<Parameters...> signature_of(void (*)(Call&, Parameters...));

template <class... Parameters>
Signature<Parameters...> signature_of(c10::guts::typelist::typelist<Parameters...>*);

// The kernel's signature less its output.
template <class... Parameters>
auto in_place_signature_of(void (*)(Call&, Parameters...)) {
  using Inputs = c10::guts::typelist::take_t<c10::guts::typelist::typelist<Parameters...>, sizeof...(Parameters) - 1>;
  return decltype(signature_of(static_cast<Inputs*>(nullptr)))();
}

template <class... Parameters>
Operator describe(const char* name, Results (*results)(Call&, Parameters...), void (*kernel)(Call&, Parameters...),
                  const char* signature, bool in_place) {
  using Shared = Signature<Parameters...>;
  using Untyped = void (*)();
  return {
      name,      Shared::results, Shared::kernel, reinterpret_cast<Untyped>(results), reinterpret_cast<Untyped>(kernel),
      signature, in_place};
}

}  // namespace npusim::detail

#define SIM_LIST_(...) __VA_ARGS__

// A template cannot have a C name, so the first phase is an indirect function, whose resolver the dynamic linker calls.
#define SIM_PUBLISH_(name, described, parameters, signature_of, in_place)                                      \
  static Operator name##_operator =                                                                            \
      detail::describe(#name, described##_results, described##_kernel, #parameters, in_place);                 \
  static const bool name##_is_listed = add_built_in(name##_operator);                                          \
  extern "C" __attribute__((no_sanitize("address", "thread"))) void (*name##_resolve())() {                    \
    const auto first_phase = decltype(detail::signature_of(described##_kernel))::first_phase<name##_operator>; \
    return is_exported(#name) ? reinterpret_cast<void (*)()>(first_phase) : nullptr;                           \
  }                                                                                                            \
  SIM_EXPORT aclnnStatus name(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream) {   \
    return launch(#name, workspace, size, executor, stream);                                                   \
  }                                                                                                            \
  SIM_EXPORT void name##GetWorkspaceSize() __attribute__((ifunc(#name "_resolve")))

#define SIM_OP(name, parameters, results, ...)                      \
  static Results name##_results(Call& call, SIM_LIST_ parameters) { \
    return results;                                                 \
  }                                                                 \
  static void name##_kernel(Call& call, SIM_LIST_ parameters) {     \
    __VA_ARGS__;                                                    \
  }                                                                 \
  SIM_PUBLISH_(name, name, parameters, signature_of, false)

// An operator and its in-place twin, which has the same arguments less the output.
#define SIM_TWINS(name, twin, parameters, results, ...) \
  SIM_OP(name, parameters, results, __VA_ARGS__);       \
  SIM_PUBLISH_(twin, name, parameters, in_place_signature_of, true)
