"""The fused operators that communicate. Each rank has the same seed, so it knows both ranks' tensors."""

import pytest
import torch
import torch.distributed as dist
from helpers import OURS_FIRST, runs_under, torch_npu
from torch.testing import assert_close

pytestmark = runs_under("--check --chip 910B", clients=OURS_FIRST, ranks=2)


@pytest.fixture
def group(rank):
    return dist.group.WORLD._get_backend(torch.device("npu")).get_hccl_comm_name(rank)


def close(actual, expected):
    assert_close(actual.cpu().float(), expected.float(), rtol=1e-2, atol=2e-2)


@pytest.mark.parametrize("mode", [None, "aiv"])
def test_products(mode, rank, group):
    x, weights = torch.randn(2, 6, 256).half(), torch.randn(2, 256, 8).half()
    operands = x[rank].npu(), weights[rank].npu(), group, 2
    y, whole = torch_npu.npu_all_gather_base_mm(*operands, comm_mode=mode)
    close(whole, x.flatten(0, 1))
    close(y, x.flatten(0, 1).float() @ weights[rank].float())
    share = torch_npu.npu_mm_reduce_scatter_base(*operands, comm_mode=mode)
    close(share, (x.float() @ weights.float()).sum(0).chunk(2)[rank])


@pytest.mark.parametrize("quant_mode", [0, 2])
def test_experts(quant_mode, rank, group):
    """Expert e multiplies by e + 1. The ranks have 5 tokens and 3."""
    tokens = [torch.randn(count, 32).half() for count in (5, 3)]
    chosen = [torch.rand(count, 6).topk(2).indices.int() for count in (5, 3)]
    x, ids, weights = tokens[rank], chosen[rank], torch.rand(5, 2)[: len(tokens[rank])]
    where = {"group_ep": group, "ep_world_size": 2, "ep_rank_id": rank, "moe_expert_num": 6, "global_bs": 10}
    sent = torch_npu.npu_moe_distribute_dispatch_v2(x.npu(), ids.npu(), **where, quant_mode=quant_mode)
    rows, scales, assist, counts, by_rank = sent[:5]
    rows = (rows * scales[:, None]).half() if quant_mode else rows
    own = range(3 * rank, 3 * rank + 3)
    expected = [torch.cat(tokens)[(torch.cat(chosen) == expert).any(1)] for expert in own]
    assert counts.tolist() == [len(each) for each in expected] and by_rank[5].item() == counts.sum().item()
    close(rows[: sum(counts.tolist())], torch.cat(expected))
    for expert, part in zip(own, rows[: sum(counts.tolist())].split(counts.tolist()), strict=True):
        part.mul_((expert + 1) / 8)
    result = torch_npu.npu_moe_distribute_combine_v2(rows, ids.npu(), assist, by_rank, weights.npu(), **where)
    close(result, x * ((ids + 1) / 8 * weights).sum(1, keepdim=True))
    dist.barrier(device_ids=[rank])


def gather_other_rows(rank, name):
    ones = torch.ones(256, 256, dtype=torch.half, device="npu")
    return torch_npu.npu_all_gather_base_mm(ones[: 4 + 2 * rank], ones, name, 2)[0]


def scatter_another_dtype(rank, name):
    ones = torch.ones(256, 256, dtype=torch.bfloat16 if rank else torch.half, device="npu")
    return torch_npu.npu_mm_reduce_scatter_base(ones[:4], ones, name, 2)


def dispatch_other_batches(rank, name):
    x, ids = torch.ones(4 + rank, 32, dtype=torch.half).npu(), torch.zeros(4 + rank, 1, dtype=torch.int32).npu()
    return torch_npu.npu_moe_distribute_dispatch_v2(x, ids, name, 2, rank, 2)[0]


@pytest.mark.parametrize(
    ("call", "terms"),
    [
        (gather_other_rows, (r"float16 \[4, 256\]", r"float16 \[6, 256\]")),
        (scatter_another_dtype, (r"\(float16", r"\(bfloat16")),
        (dispatch_other_batches, ("global_bs 8,", "global_bs 10,")),
    ],
)
def test_ranks_that_disagree(call, terms, rank, client):
    if client == "torch_npu":
        pytest.skip("torch_npu ends the process when a communicator fails")
    other_group = dist.new_group()
    name = other_group._get_backend(torch.device("npu")).get_hccl_comm_name(rank)
    with pytest.raises(RuntimeError, match="the ranks disagree: (?=.*{})(?=.*{})".format(*terms)):
        call(rank, name).cpu()
    dist.destroy_process_group(other_group)
