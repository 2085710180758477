"""Attention and the fused layers on DTensors."""

import pytest
import torch
import torch.nn.functional as F
from helpers import OURS, OURS_FIRST, runs_under, torch_npu

pytestmark = pytest.mark.filterwarnings("ignore")  # DTensor's, of what is experimental
ours = runs_under("--chip 910B --check", clients=OURS, ranks=2)
HEADS = (2, 4, 8, 64)


def fusion_attention(q, k, v):
    return torch_npu.npu_fusion_attention(q, k, v, 4, "BNSD", scale=0.125)[0]


def causal(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


# Each has its inputs' shapes, and the dimensions in which its result stays sharded.
CASES = {
    "attention": (causal, [HEADS] * 3, {0, 1}),
    "fusion_attention": (fusion_attention, [HEADS] * 3, {0, 1}),
    "rms_norm": (lambda x, gamma: torch_npu.npu_rms_norm(x, gamma)[0], [HEADS, (64,)], {0, 1, 2}),
    "add_rms_norm": (
        lambda *x: torch.add(*torch_npu.npu_add_rms_norm(*x)[::2]),
        [HEADS, HEADS, (64,)],
        {0, 1, 2},
    ),
    "add_rms_norm alone": (lambda *x: torch_npu.npu_add_rms_norm(*x)[0], [HEADS, HEADS, (64,)], {0, 1, 2}),
    "rotary": (lambda *inputs: torch_npu.npu_rotary_mul(*inputs), [HEADS, (1, 1, 8, 64), (1, 1, 8, 64)], {0, 1, 2}),
    "swiglu": (lambda x: torch_npu.npu_swiglu(x), [HEADS], {0, 1, 2}),
    "geglu": (lambda x: torch_npu.npu_geglu(x)[0], [HEADS], {0, 1, 2}),
    "fast_gelu": (lambda x: torch_npu.npu_fast_gelu(x), [HEADS], {0, 1, 2, 3}),
}


def with_gradients(function, inputs):
    result = function(*[each.requires_grad_() for each in inputs])
    return [result, *torch.autograd.grad((result * result).sum(), inputs)]


@ours
@pytest.mark.parametrize("name", CASES)
def test_results_and_gradients_are_one_devices(rank, name):
    from torch.distributed.tensor import Replicate, Shard, distribute_tensor

    function, shapes, kept = CASES[name]
    mesh, generator = torch.distributed.init_device_mesh("npu", (2,)), torch.Generator().manual_seed(0)
    inputs = [torch.randn(shape, generator=generator).npu() for shape in shapes]
    expected = with_gradients(function, inputs)
    for dim in range(4):
        placed = [
            distribute_tensor(x.detach(), mesh, [Shard(dim) if x.shape == HEADS else Replicate()]) for x in inputs
        ]
        results = with_gradients(function, placed)
        assert results[0].placements == (Shard(dim) if dim in kept else Replicate(),)
        torch.testing.assert_close([each.full_tensor() for each in results], expected, rtol=1e-3, atol=1e-3)


@runs_under("--chip 910B", clients=OURS_FIRST, ranks=2)
def test_context_parallel(rank):
    from torch.distributed.tensor.experimental import context_parallel
    from torch.distributed.tensor.experimental._attention import context_parallel_unshard

    mesh, generator = torch.distributed.init_device_mesh("npu", (2,)), torch.Generator().manual_seed(0)
    inputs = [torch.randn(1, 2, 16, 64, generator=generator).npu() for _ in range(3)]
    expected = with_gradients(causal, [x.clone() for x in inputs])
    with context_parallel(mesh, buffers=inputs, buffer_seq_dims=[2] * 3, no_restore_buffers=set(inputs)):
        results = [each.detach() for each in with_gradients(causal, inputs)]
        results = context_parallel_unshard(mesh, results, [2] * 4)
    torch.testing.assert_close(list(results), expected, rtol=1e-3, atol=1e-3)


@ours
def test_matmul_has_a_strategy_to_wrap_and_is_still_decomposed(rank):
    from torch.distributed.tensor import DTensor, Shard, distribute_tensor, init_device_mesh

    assert torch.ops.aten.matmul.default in DTensor._op_dispatcher.sharding_propagator.op_strategy_funcs
    mesh, x, weight = init_device_mesh("npu", (2,)), torch.arange(24.0).view(2, 3, 4), torch.arange(8.0).view(4, 2)
    with torch.inference_mode():  # in which the composite op itself reaches DTensor
        product = distribute_tensor(x.npu(), mesh, [Shard(0)]) @ distribute_tensor(weight.npu(), mesh, [Shard(1)])
        assert torch.equal(product.full_tensor().cpu(), x @ weight)
