// Runs on the CPU what the device cannot, and keeps count.
#pragma once

#include <ATen/core/dispatch/Dispatcher.h>

#include <map>

#include "ops/launch.h"

#pragma GCC visibility push(default)
namespace npu {

enum class FallbackPolicy { kWarn, kError, kAllow };

// From NPU_BACKEND_FALLBACK, which is read each time so that a program may change it.
FallbackPolicy fallback_policy();

// The kernel of an op that has no other.
void fall_back(const c10::OperatorHandle& op, std::vector<c10::IValue>* stack);

// Throws during a capture, since a graph cannot record what the CPU does.
void expect_not_captured(const std::string& op, c10::Device device, std::string_view reason);

// Applies the policy, and counts the call.
void note_fallback(const std::string& op, std::string_view reason);

std::map<std::string, int64_t> fallback_counts();
void reset_fallback_counts();

// For a kernel that has another way: `if (!attempt([&] { NPU_LAUNCH(...); })) compose();`. False if the launch was
// refused, so `launch` must write nothing of the caller's before it. Any other failure is thrown.
bool attempt(c10::function_ref<void()> launch);

// Autograd counts an op's writes only to the tensors that it returns, so one that writes a list has to count its own.
void count_writes(at::TensorList tensors);

// What a kernel does with a LaunchError. If the runtime only refused, this runs the ATen op on the CPU and returns its
// results; otherwise it throws the error again, with the op's name.
std::vector<c10::IValue> recover(const LaunchError& error, const char* op, const char* overload,
                                 std::initializer_list<c10::IValue> arguments);

}  // namespace npu
#pragma GCC visibility pop

namespace npu {

// The same with the op's own types. It is compiled once for each signature, and not into every kernel.
template <class Result, class... Arguments>
[[gnu::noinline, gnu::cold]] Result recover_as(const LaunchError& error, const char* op, const char* overload,
                                               const Arguments&... arguments) {
  std::vector<c10::IValue> results = recover(error, op, overload, {arguments...});
  if constexpr (!std::is_void_v<Result>) return c10::impl::PopResult<Result>::call(results);
}

}  // namespace npu
