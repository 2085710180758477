// The fused operators that communicate. Each takes one turn among its communicator's collectives.
#include "sim/base/findings.h"
#include "sim/hccl/communicator.h"
#include "sim/ops/fused/int8.h"

namespace npusim {
namespace {

using hccl::Communicator;

// Phase one. The ranks must agree on the operator, and on `terms`, which has all that decides what they exchange.
std::shared_ptr<Communicator> join(Call& call, Text group, const std::string& terms, bool is_empty = false) {
  const auto comm = hccl::find_communicator(group);
  hccl::Header header{hccl::Kind::kFused};
  if (is_empty) header.count = 0;
  c10::str(call.op().name, "(", terms, ")").copy(header.purpose.data(), header.purpose.size() - 1);
  call.carry_in(comm->carrier(header, [&call] { call.compute(); }));
  return comm;
}

// For an operator that exchanges one matrix.
std::shared_ptr<Communicator> join(Call& call, Text group, Dtype dtype, Ints sizes) {
  return join(call, group, c10::str(dtype_name(dtype), " ", sizes), c10::multiply_integers(sizes) == 0);
}

// Every rank's tensor, one after another along the first dimension.
at::Tensor gathered(Communicator& comm, In part) {
  const at::Tensor rows = comm.gather_rows(part.contiguous().view(-1).view(at::kByte));
  return rows.view(-1).view(part.scalar_type()).view(with_size(part.sizes(), 0, comm.size() * part.size(0)));
}

// This rank's share, along the first dimension, of the sum over the ranks.
at::Tensor share_of_sum(Communicator& comm, In term) {
  std::vector tensors{term.to(at::kFloat).contiguous()};
  comm.finish(comm.gloo().allreduce(tensors));
  return tensors[0].unflatten(0, {comm.size(), term.size(0) / comm.size()})[comm.rank()];
}

// What the second versions add, for quantized operands.
struct Quantization {
  Ins scales = {};
  int64_t block_size = 0, group_size = 0;
};

void expect_product(Call& call, In x1, In x2, In bias, int64_t turn, const Quantization& quantization) {
  expect_absent(call, quantization.scales);
  expect_absent({{"block_size", quantization.block_size != 0}, {"group_size", quantization.group_size != 0}});
  TORCH_CHECK(turn == 0, "comm_turn is ", turn, ", but it accepts only 0");
  for (In matrix : {x1, x2}) expect_rank(call, matrix, 2, 2);
  expect_shape(call, x2, {x1.size(1), x2.size(1)});
  expect_shape(call, bias, {x2.size(1)});
  TORCH_CHECK(x1.is_floating_point() && x1.dtype() == x2.dtype(),
              note_gap("the operands must have one floating point dtype: quantized ones are not simulated"));
}

at::Tensor biased_product(In x1, In x2, In bias) {
  return bias.defined() ? at::addmm(wide(bias), wide(x1), wide(x2)) : at::mm(wide(x1), wide(x2));
}

Results gather_product_results(Call& call, In x1, In x2, In bias, Text group, int64_t gather_index, int64_t turn,
                               const Quantization& quantization = {}) {
  expect_product(call, x1, x2, bias, turn, quantization);
  TORCH_CHECK(gather_index == 0, "gather_index is ", gather_index, ", but it accepts only 0");
  const int64_t rows = x1.size(0) * join(call, group, x1.scalar_type(), x1.sizes())->size();
  return several(shaped({rows, x2.size(1)}, x1), shaped({rows, x1.size(1)}, x1));
}

void gather_product(In x1, In x2, In bias, Text group, In out, In gather_out) {
  const at::Tensor whole = gathered(*hccl::find_communicator(group), x1);
  store({out, gather_out}, std::tuple(biased_product(whole, x2, bias), whole));
}

Result scatter_product_result(Call& call, In x1, In x2, In bias, Text group, Text reduction, int64_t turn,
                              const Quantization& quantization = {}) {
  expect_product(call, x1, x2, bias, turn, quantization);
  TORCH_CHECK(reduction == "sum", "reduce_op is '", reduction, "', but it accepts only sum");
  const int ranks = join(call, group, x1.scalar_type(), {x1.size(0), x2.size(1)})->size();
  TORCH_CHECK(x1.size(0) % ranks == 0, x1.size(0), " rows cannot be shared among ", ranks, " ranks");
  return shaped({x1.size(0) / ranks, x2.size(1)}, x1);
}

void scatter_product(In x1, In x2, In bias, Text group, In out) {
  store(out, share_of_sum(*hccl::find_communicator(group), biased_product(x1, x2, bias)));
}

// Note [Expert parallelism]
// Each rank has a run of the experts. A choice is one expert of one token, and choices are numbered through all ranks,
// each padded to the same number of tokens. What dispatch hands on to combine, whose layout is a card's secret, is here
// the number of each received row's choice.
struct ExpertGroup {
  Text name;
  int64_t ranks, rank, experts, all_tokens;

  int64_t own_experts() const { return experts / ranks; }

  // The most rows that a rank can receive.
  int64_t check(Call& call, In rows, In ids, In active, int64_t tensor_ranks, int64_t shared_ranks) const {
    TORCH_CHECK(tensor_ranks <= 1 && shared_ranks == 0,
                note_gap("tp_world_size and shared_expert_rank_num are not simulated"));
    expect_rank(call, ids, 2, 2);
    const auto comm = join(call, name,
                           c10::str("global_bs ", all_tokens, ", ", ids.size(1), " of ", experts, " experts, rows of ",
                                    rows.size(-1), " x ", dtype_name(rows.scalar_type())));
    TORCH_CHECK(comm->size() == ranks && comm->rank() == rank, "ep_rank_id is ", rank, " and ep_world_size ", ranks,
                ", but in group_ep this is rank ", comm->rank(), " of ", comm->size());
    TORCH_CHECK(experts > 0 && experts % ranks == 0, experts, " experts cannot be shared among ", ranks, " ranks");
    TORCH_CHECK(all_tokens % ranks == 0 && all_tokens / ranks >= ids.size(0), "global_bs is ", all_tokens,
                ", but must be ep_world_size times the most tokens that a rank has, and this has ", ids.size(0));
    if (active.defined()) expect_shape(call, active, active.dim() == 1 ? ids.sizes().slice(0, 1) : ids.sizes());
    return all_tokens * std::min(own_experts(), ids.size(1));
  }

  at::Tensor padded(In by_token, int64_t value) const {
    return at::constant_pad_nd(by_token, {0, 0, 0, all_tokens / ranks - by_token.size(0)}, value);
  }
};

struct Dispatched {
  at::Tensor rows, scales, choices, totals, totals_by_rank;
};

void fill_start(In out, In values) {
  TORCH_CHECK(values.size(0) <= out.size(0), "a token chooses one expert twice");
  out.zero_().narrow(0, 0, values.size(0)).copy_(values);
}

void dispatch(const ExpertGroup& group, In x, In ids, In smooth, In active, bool as_counts, const Dispatched& out) {
  const auto comm = hccl::find_communicator(group.name);
  const at::Tensor is_idle =
      active.defined() ? active.logical_not().view({ids.size(0), -1}) : at::zeros({1}, at::kBool);
  const at::Tensor is_valid = (ids.ge(0) & ids.lt(group.experts)) | is_idle;
  const at::Tensor chosen = gathered(*comm, group.padded(ids.to(at::kLong).masked_fill(is_idle, -1), -1)).view(-1);
  const at::Tensor tokens = gathered(*comm, group.padded(x, 0));
  TORCH_CHECK(is_valid.all().item<bool>(), "an expert's number is not below moe_expert_num, ", group.experts);

  const at::Tensor own = chosen - group.rank * group.own_experts();
  const at::Tensor unsorted = (own.ge(0) & own.lt(group.own_experts())).nonzero().view(-1);
  const at::Tensor choices = unsorted.index({own.index({unsorted}).argsort(/*stable=*/true, 0)});
  at::Tensor rows = tokens.index({choices.floor_divide(ids.size(1))});
  at::Tensor scales = at::zeros({0}, at::kFloat);
  if (out.rows.scalar_type() == at::kChar) {
    std::tie(rows, scales) = int8_per_row(smooth.defined() ? rows * smooth.index({chosen.index({choices})}) : rows);
  }
  const at::Tensor sender = choices.floor_divide(chosen.numel() / group.ranks);
  const at::Tensor by_rank = at::bincount(own.index({choices}) * group.ranks + sender, {}, group.experts);
  const at::Tensor counts = by_rank.view({-1, group.ranks}).sum(1);
  fill_start(out.rows, rows);
  fill_start(out.scales, scales);
  fill_start(out.choices, choices);
  fill_start(out.totals, as_counts ? counts : counts.cumsum(0));
  fill_start(out.totals_by_rank, by_rank.cumsum(0));
}

void combine(const ExpertGroup& group, In rows, In choices, In totals_by_rank, In weights, In active, In shared,
             In out) {
  const int64_t count = totals_by_rank[group.experts - 1].item<int64_t>(), k = weights.size(1);
  const at::Tensor by_choice = at::zeros({group.all_tokens * k, rows.size(1)}, at::kFloat);
  by_choice.index_copy_(0, choices.narrow(0, 0, count).to(at::kLong), rows.narrow(0, 0, count).to(at::kFloat));
  const at::Tensor own = share_of_sum(*hccl::find_communicator(group.name), by_choice).unflatten(0, {-1, k});
  const at::Tensor terms = own.narrow(0, 0, weights.size(0)) * weights.unsqueeze(-1);
  if (active.defined()) terms.masked_fill_(active.logical_not().view({weights.size(0), -1, 1}), 0);
  const at::Tensor sum = terms.sum(1);
  store(out, shared.defined() ? sum + shared.reshape(sum.sizes()) : sum);
}

Results dispatch_results(Call& call, const ExpertGroup& group, In x, In ids, In smooth, int64_t quant_mode,
                         int64_t count_type, int64_t most_rows) {
  TORCH_CHECK(quant_mode == 0 || quant_mode == 2,
              note_gap("quant_mode ", quant_mode, " is not simulated; 0 and 2 are"));
  expect_absent({{"an x of packed int4", is_int4(x)}});
  TORCH_CHECK(quant_mode != 0 || !smooth.defined(), "scales go only with quant_mode 2");
  TORCH_CHECK(count_type == 0 || count_type == 1, "expert_token_nums_type must be 0 or 1");
  expect_shape(call, x, {ids.size(0), x.size(-1)});
  expect_shape(call, smooth, {group.experts, x.size(1)});
  return several(shaped({most_rows, x.size(1)}, bit(quant_mode ? at::kChar : x.scalar_type())),
                 shaped({most_rows}, bit(at::kFloat)), room_for({most_rows}, bit(at::kInt)),
                 shaped({group.own_experts()}, bit(at::kLong)), room_for({group.experts}, bit(at::kInt)), unwritten(),
                 unwritten());
}

Result combine_result(Call& call, const ExpertGroup& group, In rows, In ids, In totals, In weights, In shared,
                      int64_t most_rows, Ins unsimulated, Unsimulated options) {
  expect_absent(call, unsimulated);
  expect_absent(options);
  expect_shape(call, rows, {most_rows, rows.size(-1)});
  expect_shape(call, weights, ids.sizes());
  expect_numel(call, shared, ids.size(0) * rows.size(1));
  TORCH_CHECK(totals.dim() == 1 && totals.numel() >= group.experts, call.describe(totals), " is not from a dispatch");
  return shaped({ids.size(0), rows.size(1)}, rows);
}

}  // namespace

// `stream_mode` says whether a stream stops at a failure, and torch_npu always asks that it does. The pages: `mode`
// only chooses the processor that communicates.
SIM_FUSED_OP(aclnnAllGatherMatmul,
             (In x1, In x2, OptionalIn bias, Text group, int64_t gather_index, int64_t turn,
              Ignored<int64_t> stream_mode, Out out, OptionalOut gather_out),
             gather_product_results(call, x1, x2, bias, group, gather_index, turn),
             gather_product(x1, x2, bias, group, out, gather_out));
SIM_FUSED_OP(aclnnAllGatherMatmulV2,
             (In x1, In x2, OptionalIn bias, OptionalIn x1_scale, OptionalIn x2_scale, OptionalIn quant_scale,
              int64_t block_size, Text group, int64_t gather_index, int64_t turn, Ignored<int64_t> stream_mode,
              int64_t group_size, Ignored<Text> mode, Out out, OptionalOut gather_out, OptionalIn amax),
             gather_product_results(call, x1, x2, bias, group, gather_index, turn,
                                    {{x1_scale, x2_scale, quant_scale, amax}, block_size, group_size}),
             gather_product(x1, x2, bias, group, out, gather_out));
SIM_FUSED_OP(aclnnMatmulReduceScatter,
             (In x1, In x2, OptionalIn bias, Text group, Text reduction, int64_t turn, Ignored<int64_t> stream_mode,
              Out out),
             scatter_product_result(call, x1, x2, bias, group, reduction, turn),
             scatter_product(x1, x2, bias, group, out));
SIM_FUSED_OP(aclnnMatmulReduceScatterV2,
             (In x1, In x2, OptionalIn bias, OptionalIn x1_scale, OptionalIn x2_scale, OptionalIn quant_scale,
              int64_t block_size, Text group, Text reduction, int64_t turn, Ignored<int64_t> stream_mode,
              int64_t group_size, Ignored<Text> mode, Out out, OptionalIn amax),
             scatter_product_result(call, x1, x2, bias, group, reduction, turn,
                                    {{x1_scale, x2_scale, quant_scale, amax}, block_size, group_size}),
             scatter_product(x1, x2, bias, group, out));

#define EXPERT_GROUP (ExpertGroup{group, ranks, rank, experts, global_bs})

// The pages: `tensor_group`, `tensor_rank` and `tensor_totals` are reserved. `shard_type` and `shared_experts` place
// shared experts on ranks of their own, which is refused. `algorithm` only chooses a route, on which dispatch's
// `weights` may travel to combine as `sent_weights`.
SIM_FUSED_OP(aclnnMoeDistributeDispatchV2,
             (In x, Index ids, OptionalIn smooth, OptionalIn active, Ignored<OptionalIn> weights, Text group,
              int64_t ranks, int64_t rank, int64_t experts, Ignored<Text> tensor_group, int64_t tensor_ranks,
              Ignored<int64_t> tensor_rank, Ignored<int64_t> shard_type, Ignored<int64_t> shared_experts,
              int64_t shared_ranks, int64_t quant_mode, int64_t global_bs, int64_t count_type, Ignored<Text> algorithm,
              Out out, Out scales, Out choices, Out totals, Out totals_by_rank, OptionalOut tensor_totals,
              OptionalOut sent_weights),
             dispatch_results(call, EXPERT_GROUP, x, ids, smooth, quant_mode, count_type,
                              EXPERT_GROUP.check(call, x, ids, active, tensor_ranks, shared_ranks)),
             dispatch(EXPERT_GROUP, x, ids, smooth, active, count_type == 1,
                      {out, scales, choices, totals, totals_by_rank}));
SIM_FUSED_OP(aclnnMoeDistributeCombineV2,
             (In rows, Index ids, Index choices, Index totals_by_rank, In weights, Ignored<OptionalIn> tensor_totals,
              OptionalIn active, OptionalIn activation_scale, OptionalIn weight_scale, OptionalIn group_list,
              Ignored<OptionalIn> sent_weights, OptionalIn shared, Text group, int64_t ranks, int64_t rank,
              int64_t experts, Ignored<Text> tensor_group, int64_t tensor_ranks, Ignored<int64_t> tensor_rank,
              Ignored<int64_t> shard_type, Ignored<int64_t> shared_experts, int64_t shared_ranks, int64_t global_bs,
              int64_t out_dtype, int64_t quant_mode, int64_t list_type, Ignored<Text> algorithm, Out out),
             combine_result(call, EXPERT_GROUP, rows, ids, totals_by_rank, weights, shared,
                            EXPERT_GROUP.check(call, rows, ids, active, tensor_ranks, shared_ranks),
                            {activation_scale, weight_scale, group_list},
                            {{"out_dtype", out_dtype != 0},
                             {"comm_quant_mode", quant_mode != 0},
                             {"group_list_type", list_type != 0}}),
             combine(EXPERT_GROUP, rows, choices, totals_by_rank, weights, active, shared, out));

}  // namespace npusim
