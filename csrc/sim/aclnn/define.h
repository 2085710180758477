// Defines a simulated operator in one line:
//
//   SIM_OP(aclnnTanh, pointwise, [](In self, Out out) { at::tanh_out(out, self); });
//
// The kernel's parameter types (parameters.h) are the C signature. The rule (ops/rules.h) judges the descriptors in
// phase one. A rule takes the first of the kernel's parameters, as many as it needs. Either may take the Call first.
#pragma once

#include <c10/util/Metaprogramming.h>
#include <c10/util/TypeList.h>
#include <c10/util/TypeTraits.h>

#include "sim/aclnn/dtypes.h"
#include "sim/aclnn/parameters.h"
#include "sim/aclnn/phases.h"
#include "sim/runtime/entry.h"

namespace npusim::detail {

template <class... Parameters>
using List = c10::guts::typelist::typelist<Parameters...>;

template <class... Parameters>
struct Signature {
  template <auto kFunction>
  static void invoke(Call& call) {
    [&]<size_t... kI>(std::index_sequence<kI...>) {
      if constexpr (std::is_invocable_v<decltype(kFunction), Call&, Parameters...>) {
        kFunction(call, Parameter<Parameters>::get(call, kI)...);
      } else {
        kFunction(Parameter<Parameters>::get(call, kI)...);
      }
    }(std::index_sequence_for<Parameters...>());
  }

  template <const Operator& kOp, bool kInPlace>
  static aclnnStatus first_phase(typename Parameter<Parameters>::C... values, uint64_t* size,
                                 aclOpExecutor** executor) {
    return plan(kOp, size, executor, [&](Call& call) {
      (Parameter<Parameters>::add(call, values), ...);
      if constexpr (kInPlace) call.add_first_as_output();
    });
  }
};

template <class... Parameters>
Signature<Parameters...> signature(List<Parameters...>*);
template <class... Parameters>
Signature<Parameters...> signature(List<Call&, Parameters...>*);

template <auto kFunction>
using ParametersOf = typename c10::guts::infer_function_traits_t<decltype(kFunction)>::parameter_types;

template <auto kFunction>
using SignatureOf = decltype(signature(static_cast<ParametersOf<kFunction>*>(nullptr)));

// The kernel's signature less its output.
template <auto kFunction>
using InPlaceSignatureOf = decltype(signature(
    static_cast<c10::guts::typelist::take_t<ParametersOf<kFunction>,
                                            c10::guts::typelist::size<ParametersOf<kFunction>>::value - 1>*>(nullptr)));

template <auto kRule, auto kKernel>
Operator make_operator(const char* name) {
  return {name, SignatureOf<kRule>::template invoke<kRule>, SignatureOf<kKernel>::template invoke<kKernel>,
          refused_dtypes(name)};
}

}  // namespace npusim::detail

// A template cannot have a C name, so the first phase is an indirect function, whose resolver the dynamic linker calls.
#define SIM_DEFINE_(name, Signature, in_place, rule, kernel)                                                          \
  static const ::npusim::Operator name##_operator = ::npusim::detail::make_operator<rule, kernel>(#name);             \
  extern "C" __attribute__((no_sanitize("address", "thread"))) void (*name##_resolve())() {                           \
    return reinterpret_cast<void (*)()>(::npusim::detail::Signature<kernel>::first_phase<name##_operator, in_place>); \
  }                                                                                                                   \
  SIM_EXPORT aclnnStatus name(void* workspace, uint64_t size, aclOpExecutor* executor, aclrtStream stream) {          \
    return ::npusim::launch(#name, workspace, size, executor, stream);                                                \
  }                                                                                                                   \
  SIM_EXPORT void name##GetWorkspaceSize() __attribute__((ifunc(#name "_resolve")))

#define SIM_OP(name, rule, ...)                       \
  static constexpr auto name##_kernel = +__VA_ARGS__; \
  SIM_DEFINE_(name, SignatureOf, false, +rule, name##_kernel)

// An operator and its in-place twin, which has the same arguments less the output.
#define SIM_TWINS(name, twin, rule, ...) \
  SIM_OP(name, rule, __VA_ARGS__);       \
  SIM_DEFINE_(twin, InPlaceSignatureOf, true, +rule, name##_kernel)
