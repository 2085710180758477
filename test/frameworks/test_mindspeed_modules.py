"""What a run gives MindSpeed in place of its C++ modules."""

import json
import sys
from pathlib import Path

import pytest
import torch
from helpers import THEIRS, both_clients, only_torch_2_13, run_function, runs_under, torch_npu
from torch.testing import assert_close

pytestmark = pytest.mark.simulator
theirs = runs_under("--check --chip 910B", clients=THEIRS)
BUILDERS = str(Path(__file__).with_name("programs") / "builders")
SIZES = [3, 0, 5]


def load(name, builder="MindSpeedOpBuilder"):
    sys.path.insert(0, BUILDERS)
    from mindspeed import op_builder

    return getattr(op_builder, builder)(name).load()


def close(actual, expected, tolerance=1e-4):
    assert_close(actual.detach().cpu(), expected.detach().cpu(), rtol=tolerance, atol=tolerance)


@theirs
@pytest.mark.parametrize("mode", [0, 1])
@pytest.mark.parametrize("learns_angles", [False, True])
def test_rotation(mode, learns_angles):
    given = torch.randn(5, 2, 3, 8), *torch.randn(2, 5, 1, 1, 8)
    wants = True, learns_angles, learns_angles
    x, cos, sin = on_cpu = [each.clone().requires_grad_(flag) for each, flag in zip(given, wants, strict=True)]
    on_npu = [each.npu().requires_grad_(flag) for each, flag in zip(given, wants, strict=True)]
    by_pairs = torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2)
    expected = x * cos + (by_pairs if mode else torch.cat([-x[..., 4:], x[..., :4]], -1)) * sin
    kept = []
    with torch.autograd.graph.saved_tensors_hooks(lambda each: kept.append(each.shape) or each, lambda each: each):
        actual = load("npu_rotary_position_embedding").npu_rotary_position_embedding(*on_npu, mode)
    close(actual, expected)
    assert (x.shape in kept) == learns_angles
    for result in (actual, expected):
        result.backward(given[0].to(result.device))
    for ours, reference in zip(on_npu, on_cpu, strict=True):
        if reference.requires_grad:
            close(ours.grad, reference.grad)


@theirs
def test_a_bad_rotation_is_named():
    rotate, x = load("npu_rotary_position_embedding").npu_rotary_position_embedding, torch.ones(1, 1, 1, 8).npu()
    with pytest.raises(RuntimeError, match="mode is 2"):
        rotate(x, x, x, 2)
    with pytest.raises(RuntimeError, match="must have 4 dimensions"):
        rotate(x[0], x, x)


@theirs
@pytest.mark.parametrize("groups", ["list of ends", "tensor of ends", "tensor of sizes"])
@pytest.mark.parametrize("is_transposed", [False, True])
def test_grouped_product(groups, is_transposed):
    x, weight, grad = torch.randn(8, 16).requires_grad_(), torch.randn(3, 16, 4).requires_grad_(), torch.randn(8, 4)
    expected = torch.cat([rows @ matrix for rows, matrix in zip(x.split(SIZES), weight, strict=True)])
    expected.backward(grad)
    listed = torch.tensor(SIZES) if "sizes" in groups else torch.tensor(SIZES).cumsum(0)
    listed, kind = listed.tolist() if "list" in groups else listed.npu(), int("sizes" in groups)
    module = load("grouped_matmul_v2" if kind else "grouped_matmul")
    inputs, weights = [x.npu()], [weight.mT.contiguous().npu().mT if is_transposed else weight.npu()]
    close(*module.npu_gmm(inputs, weights, [], listed, 0, kind), expected)
    (of_x,), (of_weight,), of_bias = module.npu_gmm_backward([grad.npu()], inputs, weights, listed, kind)
    close(of_x, x.grad)
    close(of_weight, weight.grad)
    assert of_bias == []
    close(*module.npu_gmm_backward_fusion([grad.npu()], weights, listed, kind)[0], x.grad)


@theirs
def test_products_are_added_in_float32():
    x, grad, start = torch.randn(8, 16).bfloat16(), torch.randn(8, 32).bfloat16(), torch.randn(3, 16, 32)
    total = start[0].npu()
    load("npu_matmul_add_fp32", "AtbOpBuilder").npu_matmul_add_fp32(x.npu(), grad.npu(), total)
    close(total, start[0] + x.float().T @ grad.float())
    total, ends = start.view(16, -1).npu(), torch.tensor(SIZES).cumsum(0).npu()
    load("npu_groupmatmul_add_fp32", "AtbOpBuilder").npu_groupmatmul_add_fp32(x.npu(), grad.npu(), ends, total)
    parts = zip(x.float().split(SIZES), grad.float().split(SIZES), strict=True)
    close(total.view(start.shape), start + torch.stack([a.T @ b for a, b in parts]))


@theirs
@only_torch_2_13("torch_npu 2.10 lacks the operator")
def test_packed_attention_over_two_blocks_merges_into_that_over_both():
    def attend(keys, ends):
        options = {"actual_seq_qlen": [3, 8], "actual_seq_kvlen": ends}
        return torch_npu.npu_fusion_attention(q, k[keys], v[keys], 2, "TND", **options)[:3]

    q, k, v = (torch.randn(8, 2, 64).npu() for _ in range(3))
    parts = *attend([0, 4, 5], [1, 3]), *attend([1, 2, 3, 6, 7], [3, 5])
    merge = load("npu_ring_attention_update").npu_ring_attention_update
    for pair in zip(merge(*parts, torch.tensor([0, 3, 8]).npu(), "TND"), attend(slice(8), [4, 8]), strict=True):
        close(*pair)


@theirs
def test_tokens_go_to_their_experts_and_back():
    tokens, experts = torch.randn(3, 8).npu(), torch.tensor([[2], [0], [1]], dtype=torch.int32).npu()
    rows, positions = load("npu_moe_token_permute").npu_moe_token_permute(tokens, experts, None, False)
    close(rows, tokens[[1, 2, 0]])
    close(load("npu_moe_token_unpermute").npu_moe_token_unpermute(rows, positions, None, False, None), tokens)


@theirs
@only_torch_2_13("torch 2.10 cannot give a storage other memory")
def test_a_tensor_and_its_views_move_into_the_memory_of_another():
    reuse = load("algorithm").reuse_data_ptr
    source, target = torch.arange(16, dtype=torch.int16).npu(), torch.zeros(4, dtype=torch.int32).npu()
    view, before = target[1:], torch.npu.memory_allocated()
    reuse(target, source, 2)
    assert torch.npu.memory_allocated() < before and target.view(torch.int16).tolist() == list(range(4, 12))
    view.zero_()
    assert source.tolist() == [*range(6), *[0] * 6, *range(12, 16)]
    for offset in (-1, 5):
        with pytest.raises(RuntimeError, match="do not fit"):
            reuse(target, source, offset)


def test_another_module_loads_and_a_call_of_it_is_not_simulated(tmp_path):
    def program():
        module = load("lcal", "AtbOpBuilder")
        torch.ones(1).npu().add_(1)
        with pytest.raises(NotImplementedError, match="matmul_all_reduce, of MindSpeed's C\\+\\+ module lcal"):
            module.matmul_all_reduce()

    run_function(program, client="torch_npu", flags=["--report", tmp_path / "report.json"])
    report = json.loads((tmp_path / "report.json").read_text())
    assert report["verdict"] == "unknown" and len(report["not_simulated"]) == 1


@both_clients
def test_triton_stays_on_the_npu_after_transfer_to_npu(client):
    def program():
        import triton
        from torch_npu.contrib import transfer_to_npu  # noqa: F401

        assert torch.cuda.is_available() and triton.runtime.driver.active.get_current_target().backend == "npu"

    pytest.importorskip("triton")
    run_function(program, client=client)
