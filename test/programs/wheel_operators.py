"""Checks the fused operators that only Huawei's torch_npu has against plain formulas."""

import pytest
import torch
import torch_npu
from torch.nn import functional as F
from torch.testing import assert_close

WIDTH = 16


def close(actual, expected):
    assert_close(actual.detach().cpu(), expected.detach(), rtol=1e-4, atol=1e-4)


def on_npu(*tensors):
    return [each.detach().npu().requires_grad_(each.requires_grad) for each in tensors]


def test_rms_norms():
    a, b, gamma = torch.randn(3, WIDTH), torch.randn(3, WIDTH), torch.randn(WIDTH)
    close(torch_npu.npu_gemma_rms_norm(a.npu(), gamma.npu())[0], F.rms_norm(a, [WIDTH], gamma + 1, 1e-6))
    normed, total = on_npu(a, b)
    torch_npu.npu_add_rms_norm_v2(normed, total, gamma.npu())
    close(normed, F.rms_norm(a + b, [WIDTH], gamma, 1e-6))
    close(total, a + b)


def test_layer_norms():
    a, b, gamma, beta = (torch.randn(*sizes, requires_grad=True) for sizes in [(3, WIDTH)] * 2 + [(WIDTH,)] * 2)
    y, mean, _, total = torch_npu.npu_add_layer_norm(*on_npu(a, b, gamma, beta), 1e-5, True)
    close(y, F.layer_norm(a + b, [WIDTH], gamma, beta))
    close(mean, (a + b).mean(-1, True))
    close(total, a + b)

    inputs, weights = on_npu(a, b, beta, gamma), torch.randn(3, WIDTH)
    y, expected = torch_npu.npu_deep_norm(*inputs, 0.3, 1e-5)[2], F.layer_norm(0.3 * a + b, [WIDTH], gamma, beta)
    close(y, expected)
    gradients = torch.autograd.grad(y, inputs, weights.npu())
    for pair in zip(gradients, torch.autograd.grad(expected, [a, b, beta, gamma], weights), strict=True):
        close(*pair)


def test_activations():
    x, gamma, beta = torch.randn(2, 6, 4, WIDTH), torch.randn(6), torch.randn(6)
    close(torch_npu.npu_group_norm_silu(*on_npu(x, gamma, beta), 3)[0], F.silu(F.group_norm(x, 3, gamma, beta)))
    gate, up = x.chunk(2, -1)
    close(torch_npu.npu_gelu_mul(x.npu(), approximate="tanh"), F.gelu(gate, approximate="tanh") * up)


@pytest.mark.parametrize("mode", ["half", "interleave"])
def test_rotary_embeddings_in_place(mode):
    query, key, angles = torch.randn(1, 3, 4, 128), torch.randn(1, 3, 2, 128), torch.randn(1, 3, 1, 64)
    real, imaginary = (slice(0, 64), slice(64, 128)) if mode == "half" else (slice(0, 128, 2), slice(1, 128, 2))
    both = torch.cat([angles, angles], -1) if mode == "half" else angles.repeat_interleave(2, -1)
    results = on_npu(query, key)
    torch_npu.npu_apply_rotary_pos_emb(*results, both.cos().npu(), both.sin().npu(), "BSND", mode)
    for result, x in zip(results, (query, key), strict=True):
        turned = torch.complex(x[..., real], x[..., imaginary]) * torch.exp(1j * angles)
        close(result[..., real], turned.real)
        close(result[..., imaginary], turned.imag)


def test_the_ends_of_the_experts():
    experts = torch.tensor([0, 0, 2, 2, 2], dtype=torch.int32).npu()
    assert torch_npu.npu_moe_compute_expert_tokens(experts, 4).tolist() == [2, 2, 5, 5]
