// The simulator's side of npusim_tiling.h: operators that have a tiling function and an Ascend C kernel.
//
// Phase one is an ordinary call's, with the tiling function for its shape function. The call itself never enters a
// stream. Phase two submits the kernel, between copies of the views that are not contiguous to and from the workspace.
#include <c10/util/strides.h>

#include <map>

#include "include/npusim_tiling.h"
#include "sim/aclnn/executors.h"
#include "sim/aclnn/formats.h"
#include "sim/aclnn/parameters.h"
#include "sim/aclnn/phases.h"
#include "sim/ascendc/launch.h"
#include "sim/base/entry.h"
#include "sim/custom/arguments.h"
#include "sim/ops/kernel.h"
#include "sim/runtime/stream.h"

namespace npusim {
namespace {

constexpr uint64_t kLeastWorkspace = 32;

// Each part of the workspace is padded as the clients' allocators pad a tensor.
size_t padded_in_workspace(size_t bytes) {
  return (bytes + 32 + 511) / 512 * 512;
}

struct TiledOperator : Operator {
  op::Tile tile;
};

// What phase one knows of an argument, beyond what the call keeps.
struct Passed {
  bool is_null = false;
  uint64_t before = 0;  // as in ascendc::Argument
  uint64_t storage_bytes = 0;
  std::optional<size_t> staged_at = {};  // where in the workspace its contiguous copy is
};

struct TiledPlan {
  std::vector<Passed> arguments;
  op::Tiling tiling{};
  std::string data;
};

struct TiledRegistry {
  std::mutex mutex;
  std::map<op::Tile, TiledOperator> operators;  // an executor points at its operator, so each one lives for good
  std::map<const Call*, TiledPlan> plans;       // calls are reused, so there are no more than were ever waiting at once
};

const Operator& tiled_operator(const TiledOperator& made) {
  auto& registry = global<TiledRegistry>();
  const std::lock_guard lock(registry.mutex);
  return registry.operators.try_emplace(made.tile, made).first->second;
}

TiledPlan& plan_of(const Call& call) {
  auto& registry = global<TiledRegistry>();
  const std::lock_guard lock(registry.mutex);
  return registry.plans[&call];
}

Passed passed_as(const op::Argument& argument) {
  using enum op::Argument::Kind;
  if (argument.kind == kInteger || argument.kind == kReal) return {};
  if (!argument.pointer) return {.is_null = true};
  if (argument.kind != kTensor) return {};
  const TensorDescriptor& view = read(static_cast<const aclTensor*>(argument.pointer));
  const uint64_t itemsize = c10::elementSize(scalar_type(view.dtype));
  return {.before = view.offset * itemsize, .storage_bytes = view.storage_numel * itemsize};
}

Results run_tiling(Call& call) {
  TiledPlan& plan = plan_of(call);
  custom::PackageValues values(call, {});
  for (size_t i = 0; i < values.all.size(); ++i) {
    if (plan.arguments[i].is_null) values.all[i].text = nullptr;
  }
  const char* problem = static_cast<const TiledOperator&>(call.op()).tile(values.all.data(), &plan.tiling);
  TORCH_CHECK(!problem, problem);
  if (!plan.tiling.kernel) return as_given(call);

  plan.data.assign(plan.tiling.data, plan.tiling.data_size);
  TORCH_CHECK(plan.tiling.workspace_size < uint64_t{1} << 48, "the tiling function asks for a workspace of ",
              plan.tiling.workspace_size, " bytes");
  // Shipped kernels that ask for none still return at once if theirs is null: DrivingSDK's dynamic_voxelization.
  plan.tiling.workspace_size = std::max(plan.tiling.workspace_size, kLeastWorkspace);
  size_t workspace = plan.tiling.workspace_size;
  for (const op::Slot& slot : std::span(plan.tiling.slots, plan.tiling.slot_count)) {
    const at::Tensor& tensor = call.tensor(slot.argument);
    std::optional<size_t>& staged_at = plan.arguments[slot.argument].staged_at;
    if (!tensor.defined() || tensor.is_contiguous() || slot.keeps_strides || staged_at) continue;
    staged_at = padded_in_workspace(workspace);
    workspace = *staged_at + tensor.nbytes();
  }
  call.require_workspace(workspace);
  return as_given(call);
}

char* device_address_of(const Span& span) {
  return span.size ? reinterpret_cast<char*>(span.allocation->address + span.offset()) : nullptr;
}

using OwnedDescriptor = std::unique_ptr<aclTensor, decltype(&aclDestroyTensor)>;

OwnedDescriptor describe_at(char* address, const at::Tensor& like, c10::IntArrayRef strides, size_t bytes) {
  const int64_t storage = bytes / like.itemsize();
  return {aclCreateTensor(like.sizes().data(), like.dim(), acl_dtype(like.scalar_type()), strides.data(), 0,
                          ACL_FORMAT_ND, &storage, 1, address),
          aclDestroyTensor};
}

// A view, and its contiguous copy.
struct StagedView {
  OwnedDescriptor view, copy;
  bool is_written;
};

void submit_copy(Stream& stream, const OwnedDescriptor& target, const OwnedDescriptor& source) {
  CallPtr copy = begin_call(*find_operator("aclnnInplaceCopy"));
  Parameter<Out>::add(*copy, target.get());
  Parameter<Copied<In>>::add(*copy, source.get());
  copy->validate();
  stream.submit(std::move(copy));
}

void submit_zeros(Stream& stream, const OwnedDescriptor& target) {
  CallPtr fill = begin_call(*find_operator("aclnnInplaceZero"));
  Parameter<Out>::add(*fill, target.get());
  fill->validate();
  stream.submit(std::move(fill));
}

void submit_tiled(Call& call, const TiledPlan& plan, char* workspace, aclrtStream handle) {
  using Kind = ascendc::Argument::Kind;
  const auto stream = stream_for_work(handle);
  std::map<uint32_t, StagedView> staged;
  std::deque<std::string> names;
  std::vector<ascendc::Argument> arguments;
  ascendc::OutputDtypes dtypes;
  for (const op::Slot& slot : std::span(plan.tiling.slots, plan.tiling.slot_count)) {
    const Passed& passed = plan.arguments[slot.argument];
    const at::Tensor& tensor = call.tensor(slot.argument);
    const Operand& operand = call.operands()[call.arguments()[slot.argument].first];
    check_reachable(operand.span, stream->device());
    const char* name = names.emplace_back(call.op().parameter(slot.argument)).c_str();
    Kind kind = operand.access == Access::kRead ? Kind::kInput : Kind::kPointer;
    // The gaps of a view that keeps its strides are not the kernel's to write.
    if (operand.access == Access::kWrite && !slot.keeps_strides) kind = Kind::kOutput;
    char* const address = device_address_of(operand.span);
    if (address && slot.starts_at_zero) {
      submit_zeros(*stream, describe_at(address, tensor, tensor.strides(), operand.span.size));
    }
    if (address && kind == Kind::kOutput) dtypes[arguments.size()] = tensor.scalar_type();
    if (!address) {
      arguments.push_back({Kind::kPointer, nullptr, 0, name});
    } else if (passed.staged_at) {
      char* const copy = workspace + *passed.staged_at;
      staged.try_emplace(slot.argument, describe_at(address, tensor, tensor.strides(), operand.span.size),
                         describe_at(copy, tensor, c10::contiguous_strides(tensor.sizes()), tensor.nbytes()),
                         writes(operand.access));
      arguments.push_back({kind, copy, tensor.nbytes(), name});
    } else {
      const uint64_t after = passed.storage_bytes - passed.before - operand.span.size;
      arguments.push_back({kind, address, operand.span.size, name, passed.before, after});
    }
  }
  arguments.push_back({Kind::kScratch, workspace, plan.tiling.workspace_size, "workspace"});
  arguments.push_back({Kind::kData, plan.data.data(), plan.data.size(), "tiling"});

  // Outputs are copied in too, since a kernel may add to what is there, or leave some of it.
  for (const auto& [_, each] : staged) submit_copy(*stream, each.copy, each.view);
  ascendc::submit({static_cast<const ascendc::Kernel*>(plan.tiling.kernel), plan.tiling.blocks, arguments.data(),
                   arguments.size(), plan.tiling.key},
                  handle, dtypes);
  for (const auto& [_, each] : staged) {
    if (each.is_written) submit_copy(*stream, each.view, each.copy);
  }
}

}  // namespace

SIM_EXPORT op::PlanTiled npusimPlanTiled;
SIM_EXPORT op::Launch npusimLaunchTiled;

aclnnStatus npusimPlanTiled(const char* name, const char* names, const op::Argument* arguments, uint64_t count,
                            op::Tile tile, uint64_t* size, aclOpExecutor** executor) {
  const Operator description{.name = name, .results = run_tiling, .kernel = nullptr, .signature = names};
  return plan(tiled_operator({description, tile}), size, executor, [&](Call& call) {
    TiledPlan& fresh = plan_of(call);
    fresh = {};
    for (const op::Argument& argument : std::span(arguments, count)) {
      custom::add_argument(call, argument);
      fresh.arguments.push_back(passed_as(argument));
    }
  });
}

aclnnStatus npusimLaunchTiled(const char* name, void* workspace, uint64_t size, aclOpExecutor* executor,
                              aclrtStream stream) {
  return entry(name, [&] {
    const CallPtr call = take_call(executor);
    SIM_CHECK(call->op().results == run_tiling && std::string_view(call->op().name) == name, ACLNN_ERR_PARAM_INVALID,
              "the executor is one of ", call->op().name);
    const size_t needed = call->workspace_bytes();
    SIM_CHECK(needed == 0 || (workspace && size >= needed), ACLNN_ERR_PARAM_INVALID, "it needs a workspace of ", needed,
              " bytes, but was given ", workspace ? size : 0);
    const TiledPlan& plan = plan_of(*call);
    if (plan.tiling.kernel) submit_tiled(*call, plan, static_cast<char*>(workspace), stream);
  });
}

}  // namespace npusim
