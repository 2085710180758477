"""Each argument of a fused operator takes effect, is refused by name, or is one that a card ignores too."""

import pytest
import torch
from helpers import OURS, OURS_FIRST, runs_under, torch_npu
from torch.testing import assert_close

pytestmark = runs_under("--check --chip 910B", TASK_QUEUE_ENABLE=0)

TRIANGLE = torch.ones(2048, 2048, dtype=torch.bool).triu(1)


def values(*shape):
    return torch.randn(*shape).half().npu()


def attend(q, k, hidden):
    q, k = q.cpu().float(), k.cpu().float()
    return ((q @ k.mT / 8).masked_fill(hidden, -torch.inf).softmax(-1) @ k).half()


def infer(q, k, **options):
    options = {"num_heads": q.size(1), "input_layout": "BNSD", "scale": 0.125, **options}
    return torch_npu.npu_fused_infer_attention_score(q, k, k, **options)[0].cpu()


def train(q, k, **options):
    return torch_npu.npu_fusion_attention(q, k, k, q.size(1), "BNSD", scale=0.125, **options)[0].cpu()


def prompt(q, k, **options):
    options = {"num_heads": q.size(1), "input_layout": "BNSD", "scale_value": 0.125, **options}
    return torch_npu.npu_prompt_flash_attention(q, k, k, **options).cpu()


@pytest.mark.parametrize("attention", [train, infer, prompt])
@pytest.mark.parametrize("mode", [2, 3, 4])
def test_a_compressed_mask_must_be_the_triangle(attention, mode):
    q = values(1, 2, 16, 64)
    band = {"next_tockens" if attention is train else "next_tokens": 0}
    result = attention(q, q, atten_mask=TRIANGLE.npu(), sparse_mode=mode, **band)
    assert_close(result, attend(q, q, TRIANGLE[:16, :16]), rtol=1e-2, atol=1e-2)
    for wrong, place in [(~TRIANGLE, r"true at \[0, 0\]"), (TRIANGLE.triu(2), r"false at \[0, 1\]")]:
        with pytest.raises(RuntimeError, match=rf"triu\(1\).* {place}"):
            attention(q, q, atten_mask=wrong.npu(), sparse_mode=mode, **band)


def test_the_prefix_of_sparse_mode_5_takes_effect():
    q = values(1, 2, 16, 64)
    hidden = TRIANGLE[:16, :16] & (torch.arange(16) >= 6)
    result = train(q, q, atten_mask=torch.zeros(1, 1, 16, 16, dtype=torch.bool).npu(), sparse_mode=5, prefix=[6])
    assert_close(result, attend(q, q, hidden), rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize("mode", range(5))
def test_one_query_ignores_the_sparse_mode_and_the_band(mode):
    q, k = values(2, 2, 1, 64), values(2, 2, 32, 64)
    padding = (torch.arange(32) >= 20).expand(2, 1, 1, 32).contiguous()
    band = {"sparse_mode": mode, "pre_tokens": 3, "next_tokens": 0}
    assert_close(infer(q, k, atten_mask=padding.npu(), **band), attend(q, k, padding), rtol=1e-2, atol=1e-2)
    if mode >= 2:
        assert_close(infer(q, k, atten_mask=TRIANGLE.npu(), **band), infer(q, k))


def test_the_prompt_layout_that_transposes_and_its_reserved_argument():
    q = values(1, 2, 16, 64)
    assert_close(prompt(q, q, input_layout="BNSD_BSND"), prompt(q, q).transpose(1, 2))
    assert_close(prompt(q, q, padding_mask=torch.ones(16, 16, dtype=torch.bool).npu()), prompt(q, q))


def test_what_is_not_simulated_is_named():
    q = values(1, 2, 16, 64)
    with pytest.raises(RuntimeError, match="actual_shared_prefix_len is not simulated"):
        infer(q, q, actual_shared_prefix_len=[4])


@runs_under("--check --chip 910B", clients=OURS)
def test_what_this_backend_lacks_is_named():
    with pytest.raises(RuntimeError, match="this backend does not take x_dtype"):
        torch_npu.npu_moe_init_routing_v2(values(2, 8), torch.zeros(2, 1).int().npu(), expert_num=2, x_dtype=5)


@pytest.mark.parametrize(("mode", "wanted"), [("PA", True), ("PA", False), ("Norm", True)])
def test_the_latent_outputs_are_written_only_on_request_for_a_paged_cache(mode, wanted):
    torch.npu.empty_cache()  # checked mode does not see torch_npu's allocator reuse a block
    angles, index = values(1, 1, 1, 64), torch.zeros((1,) if mode == "PA" else (1, 1), dtype=torch.long).npu()
    caches = [values(*((1, 16, 1) if mode == "PA" else (1, 1, 16)), width) for width in (64, 512)]
    inputs = values(1, 1, 1, 576), values(512), angles, angles, index, *caches
    results = torch_npu.npu_kv_rmsnorm_rope_cache(*inputs, cache_mode=mode, is_output_kv=wanted)
    for result, cache in zip(results[2:], caches, strict=True):
        if wanted and mode == "PA":
            assert torch.equal((result * 1).flatten(), cache[0, 0, 0])
        else:
            with pytest.raises(RuntimeError, match="uninitialized"):
                (result * 1).cpu()


def test_a_graph_update_uses_the_workspace_that_it_is_given():
    q, k = values(1, 2, 1, 64), values(1, 2, 9, 64)
    out, options = [torch.empty_like(q), torch.empty(0).npu()], {"num_heads": 2, "input_layout": "BNSD", "scale": 0.125}
    workspace = torch_npu._npu_fused_infer_attention_score_get_max_workspace(q, k, k, **options)

    def launch(length, workspace):
        more = {"actual_seq_lengths_kv": [length], "workspace": workspace, "out": out}
        torch_npu.npu_fused_infer_attention_score.out(q, k, k, **options, **more)

    with pytest.raises(RuntimeError, match="workspace of 512 bytes"):
        launch(9, workspace[:8])
    graph, side = torch.npu.NPUGraph(), torch.npu.Stream()
    with torch.npu.graph(graph):
        torch.npu.graph_task_group_begin(torch.npu.current_stream())
        launch(9, workspace)
        group = torch.npu.graph_task_group_end(torch.npu.current_stream())
    with torch.npu.stream(side):
        torch.npu.graph_task_update_begin(side, group)
        launch(4, workspace)
        torch.npu.graph_task_update_end(side)
    torch.npu.synchronize()
    torch.npu.empty_cache()  # which would free a workspace that the update had taken for itself
    graph.replay()
    assert_close(out[0].cpu(), attend(q, k, torch.arange(9) >= 4), rtol=1e-2, atol=1e-2)


def test_only_the_gradients_of_the_angles_need_a_small_batch():
    x, cos, sin = values(64, 32, 2, 16).requires_grad_(), values(1, 1, 2, 16), values(1, 1, 2, 16)
    torch_npu.npu_rotary_mul(x, cos, sin).sum().backward()
    low, high = sin.chunk(2, -1)
    assert_close(x.grad.cpu(), (cos + torch.cat([high, -low], -1)).cpu().expand(x.shape))
    with pytest.raises(RuntimeError, match="at most 1024"):
        torch_npu.npu_rotary_mul(x, cos.requires_grad_(), sin).sum().backward()


@runs_under("--check --chip 910B", clients=OURS, ranks=2)
def test_the_options_of_the_operators_that_communicate(rank):
    group = torch.distributed.group.WORLD._get_backend(torch.device("npu")).get_hccl_comm_name(rank)
    x, weight = torch.ones(2, 256).half().npu(), torch.ones(256, 8).half().npu()
    assert torch_npu.npu_all_gather_base_mm(x, weight, group, 2, comm_mode="aiv")[0].unique().tolist() == [256]
    assert torch_npu.npu_mm_reduce_scatter_base(x, weight, group, 2, comm_mode="aiv").unique().tolist() == [512]
    with pytest.raises(RuntimeError, match="comm_turn is 1"):
        torch_npu.npu_all_gather_base_mm(x, weight, group, 2, comm_turn=1)

    ids, where = torch.tensor([[0, 1], [1, 0]]).int().npu(), (group, 2, rank, 2)
    with pytest.raises(RuntimeError, match="scales go only with quant_mode 2"):
        torch_npu.npu_moe_distribute_dispatch_v2(x, ids, *where, scales=torch.ones(2, 256).npu())
    rows, _, assist, _, by_rank, *_ = torch_npu.npu_moe_distribute_dispatch_v2(x, ids, *where)
    sent = rows, ids, assist, by_rank, torch.ones(2, 2).npu(), *where
    combined = torch_npu.npu_moe_distribute_combine_v2(*sent, x_active_mask=torch.tensor([True, False]).npu())
    assert combined[:, 0].tolist() == [2, 0]


@runs_under("--check --chip 310P", clients=OURS_FIRST)
def test_routing_on_a_310p_gives_running_totals():
    tokens, experts = torch.randn(4, 64).half(), torch.tensor([[0, 2], [2, 3], [0, 2], [3, 2]], dtype=torch.int32)
    routed, _, totals, _ = torch_npu.npu_moe_init_routing_v2(
        tokens.npu(), experts.npu(), active_num=8, expert_num=4, active_expert_range=[0, 4], expert_tokens_num_type=1
    )
    assert torch.equal(routed.cpu(), tokens[experts.flatten().argsort(stable=True) // 2])
    assert totals.dtype == torch.int32 and totals.tolist() == [2, 2, 6, 8]
