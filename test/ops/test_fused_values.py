"""The vendor's fused operators, against plain formulas."""

import itertools

import pytest
import torch
from helpers import OURS_FIRST, runs_under, torch_npu
from torch.nn import functional as F

# This switch has torch_npu choose the variants of GELU and max pooling that have PyTorch's semantics.
pytestmark = runs_under(clients=OURS_FIRST, TORCH_NPU_USE_COMPATIBLE_IMPL=1)

TRIANGLE = torch.ones(2048, 2048, dtype=torch.bool).triu(1)


def check(fused, formula, *inputs, backward=True):
    for dtype, tolerance in ((torch.float32, 1e-4), (torch.float16, 2e-2)):
        reference = [x.to(dtype).float().clone().requires_grad_() for x in inputs]
        on_npu = [x.to(dtype).npu().requires_grad_(backward) for x in inputs]
        actual, expected = fused(*on_npu), formula(*reference)
        assert actual.dtype == dtype
        pairs = [(actual, expected)]
        if backward:
            weights = torch.randn(expected.shape).to(dtype)
            grads = (
                torch.autograd.grad(actual, on_npu, weights.npu()),
                torch.autograd.grad(expected, reference, weights.float()),
            )
            pairs += zip(*grads, strict=True)
        for a, e in pairs:
            torch.testing.assert_close(a.detach().cpu().float(), e.detach(), rtol=tolerance, atol=tolerance)


def attention(q, k, v, hidden=None, bias=0):
    k, v = (x.repeat_interleave(q.shape[-3] // k.shape[-3], -3) for x in (k, v))
    scores = (q @ k.mT + bias) * 0.5
    return (scores if hidden is None else scores.masked_fill(hidden, -torch.inf)).softmax(-1) @ v


def later(queries, keys, diagonal):
    return torch.ones(queries, keys, dtype=torch.bool).triu(diagonal + 1)


def fusion(*tensors, layout="BNSD", **options):
    options = {name: value.npu() if torch.is_tensor(value) else value for name, value in options.items()}
    return torch_npu.npu_fusion_attention(*tensors, 4, layout, scale=0.5, **options)[0]


def test_pointwise_operators():
    x, gamma = torch.randn(2, 3, 4, 8), torch.randn(8)
    check(lambda x, g: torch_npu.npu_rms_norm(x, g, 0.1)[0], lambda x, g: F.rms_norm(x, [8], g, 0.1), x, gamma)
    for i, formula in ((0, lambda a, b, g: F.rms_norm(a + b, [8], g, 1e-6)), (2, lambda a, b, g: a + b)):
        check(lambda *t, i=i: torch_npu.npu_add_rms_norm(*t)[i], formula, x, x.flip(0), gamma, backward=False)
    check(torch_npu.npu_fast_gelu, lambda x: x * (1.702 * x).sigmoid(), x)
    check(lambda x: torch_npu.npu_swiglu(x, 2), lambda x: F.silu(x[:, :, :2]) * x[:, :, 2:], x)
    check(lambda x: torch_npu.npu_geglu(x)[0], lambda x: x[..., :4] * F.gelu(x[..., 4:], approximate="tanh"), x)
    check(lambda x: torch_npu.npu_geglu(x, 0, 0, True)[0], lambda x: F.gelu(x[:1]) * x[1:], x)
    check(
        lambda x: torch_npu.npu_dtype_cast(torch_npu.npu_dtype_cast(x, torch.half), x.dtype),
        lambda x: x.half().float(),
        x.half().float(),
        backward=False,
    )
    leaf = x.npu().requires_grad_()
    torch_npu.npu_dtype_cast(leaf, torch.bfloat16).sum().backward()
    assert torch.equal(leaf.grad.cpu(), torch.ones_like(x))

    turns = {
        "half": lambda x: torch.cat([-x[..., 4:], x[..., :4]], -1),
        "interleave": lambda x: torch.stack([-x[..., 1::2], x[..., ::2]], -1).flatten(-2),
    }
    for mode, turn in turns.items():
        fused = lambda *t, mode=mode: torch_npu.npu_rotary_mul(*t, mode)  # noqa: E731
        check(fused, lambda x, cos, sin, turn=turn: x * cos + turn(x) * sin, x, *torch.randn(2, 1, 3, 1, 8))

    mask = torch.rand(2, 1, 32, 32) < 0.3
    fused = lambda x: torch_npu.npu_scaled_masked_softmax(x, mask.npu(), 0.5)  # noqa: E731
    check(fused, lambda x: (x * 0.5).masked_fill(mask, -1e4).softmax(-1), torch.randn(2, 3, 32, 32))


def test_training_attention():
    qkv = torch.randn(2, 4, 5, 8), *torch.randn(2, 2, 2, 7, 8)
    layouts = {
        "BNSD": lambda x: x,
        "BSND": lambda x: x.transpose(1, 2),
        "BSH": lambda x: x.transpose(1, 2).flatten(2),
        "SBH": lambda x: x.permute(2, 0, 1, 3).flatten(2),
    }
    mask = torch.rand(2, 1, 5, 7) < torch.linspace(0, 0.6, 7)
    masks = [
        ({}, None),
        ({"atten_mask": mask}, mask),
        ({"atten_mask": TRIANGLE, "sparse_mode": 2}, later(5, 7, 0)),
        ({"atten_mask": TRIANGLE, "sparse_mode": 3}, later(5, 7, 2)),
        (
            {"atten_mask": TRIANGLE, "sparse_mode": 4, "pre_tockens": 1, "next_tockens": 0},
            later(5, 7, 2) | ~later(5, 7, 0),
        ),
    ]
    for (layout, arrange), (options, hidden) in itertools.product(layouts.items(), masks):
        check(
            lambda *t, arrange=arrange, options=options, layout=layout: fusion(
                *map(arrange, t), layout=layout, **options
            ),
            lambda *t, arrange=arrange, hidden=hidden: arrange(attention(*t, hidden)),
            *qkv,
        )
    check(
        lambda q, k, v, b: fusion(q, k, v, pse=b),
        lambda q, k, v, b: attention(q, k, v, bias=b),
        *qkv,
        torch.randn(2, 4, 5, 7),
    )

    def one_by_one(q, k, v):
        parts = zip(*(x.transpose(0, 1).split(n, 1) for x, n in ((q, [2, 4]), (k, [3, 6]), (v, [3, 6]))), strict=True)
        results = [attention(q, k, v, later(q.shape[1], k.shape[1], k.shape[1] - q.shape[1])) for q, k, v in parts]
        return torch.cat(results, 1).transpose(0, 1)

    ends = {"actual_seq_qlen": [2, 6], "actual_seq_kvlen": [3, 9], "atten_mask": TRIANGLE, "sparse_mode": 3}
    check(lambda *t: fusion(*t, layout="TND", **ends), one_by_one, torch.randn(6, 4, 8), *torch.randn(2, 9, 2, 8))

    # With the identity for values, the result is the weights, which show what dropout kept.
    q, k = (torch.randn(2, 4, 16, 16).npu().requires_grad_() for _ in range(2))
    weights = fusion(q, k, torch.eye(16).repeat(2, 4, 1, 1).npu(), keep_prob=0.75)
    expected = (q @ k.mT * 0.5).softmax(-1) * (weights != 0) / 0.75
    assert 0.7 < (weights != 0).float().mean().item() < 0.8
    for a, e in zip(*((w, *torch.autograd.grad(w.square().sum(), (q, k))) for w in (weights, expected)), strict=True):
        torch.testing.assert_close(a.cpu(), e.cpu(), rtol=1e-4, atol=1e-4)


def test_softmax_statistics():
    """Ring attention merges partial results by these."""
    q, k = torch.randn(2, 2, 4, 7, 16)
    hidden = later(7, 7, -2)
    q[0, 0, 5, 0] = torch.nan
    out, largest, total = torch_npu.npu_fusion_attention(
        q.npu(), k.npu(), k.npu(), 4, "BNSD", scale=0.5, atten_mask=hidden.npu()
    )[:3]
    scores = (q @ k.mT * 0.5).masked_fill(hidden, -torch.inf)
    expected = [attention(q, k, k, hidden), scores.amax(-1, True), (scores - scores.amax(-1, True)).exp().sum(-1, True)]
    for a, e, when_blind in zip((out, largest, total), expected, (0, 0, 1), strict=True):
        e[:, :, :2] = when_blind  # the first two queries see no key
        torch.testing.assert_close(a.cpu(), e.expand(a.shape), equal_nan=True)


def test_inference_attention():
    q, (k, v) = torch.randn(2, 4, 7, 16), torch.randn(2, 2, 2, 7, 16)
    common = {"num_heads": 4, "num_key_value_heads": 2, "scale_value": 0.5, "input_layout": "BNSD"}
    prompt, increment = torch_npu.npu_prompt_flash_attention, torch_npu.npu_incre_flash_attention
    check(lambda *t: prompt(*t, **common), attention, q, k, v, backward=False)
    causal = {"atten_mask": TRIANGLE.npu(), "sparse_mode": 3}
    check(lambda *t: prompt(*t, **common, **causal), lambda *t: attention(*t, later(7, 7, 0)), q, k, v, backward=False)
    past_the_end = (torch.arange(7) >= torch.tensor([[3], [7]])).view(2, 1, 1, 7)
    for options in ({"actual_seq_lengths": [3, 7]}, {"atten_mask": past_the_end.npu()}):
        fused = lambda *t, options=options: increment(*t, **common, **options)  # noqa: E731
        check(fused, lambda *t: attention(*t, past_the_end), q[:, :, :1], k, v, backward=False)

    q, k = q.half().npu(), k.half().npu()
    for refused in (
        lambda: prompt(q, k, k, quant_offset2=q, **common),
        lambda: increment(q[:, :, :1], k, k, kv_padding_size=torch.zeros(1).long().npu(), **common),
    ):
        with pytest.raises(RuntimeError, match="is not simulated"):
            refused()
