"""The operators that only Huawei's torch_npu calls, against plain formulas."""

import pytest
import torch
from helpers import THEIRS, runs_under, torch_npu
from torch.nn import functional as F
from torch.testing import assert_close

pytestmark = runs_under("--check --chip 910B", clients=THEIRS)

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


@runs_under("--check", clients=THEIRS)  # a 910B has only the mode half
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


@pytest.mark.skipif(not hasattr(torch_npu, "npu_fused_linear_online_max_sum"), reason="torch_npu 2.10 lacks it")
@pytest.mark.parametrize("keeps_logits", [True, False])
def test_a_loss_over_a_vocabulary_in_two_parts(keeps_logits):
    x, weight, target = torch.randn(11, WIDTH).half(), torch.randn(256, WIDTH).half() / 4, torch.randint(256, [11])
    inputs = [each.float().requires_grad_() for each in (x, weight)]
    expected = F.cross_entropy(F.linear(*inputs), target, reduction="none")
    dx, dweight = torch.autograd.grad(expected.sum(), inputs)

    x, parts = x.npu(), weight.npu().chunk(2)
    ranks = [
        torch_npu.npu_fused_linear_online_max_sum(x, part, target.npu(), first, first + 127, keeps_logits)
        for part, first in zip(parts, (0, 128), strict=True)
    ]
    top = torch.maximum(ranks[0][0], ranks[1][0])
    total = sum(rank[1] * (rank[0] - top).exp() for rank in ranks)
    predicted = torch.where(target.npu() < 128, *(rank[2] + rank[0] - top for rank in ranks))
    grads = []
    for part, (*_, mask, own_target, logits) in zip(parts, ranks, strict=True):
        finish = torch_npu.npu_fused_cross_entropy_loss_with_max_sum
        loss, softmax = finish(top, total, predicted, vocab_parallel_logits=logits)
        close(loss, expected)
        backward = torch_npu.npu_fused_linear_cross_entropy_loss_with_max_sum_backward
        grads.append(backward(torch.ones_like(loss), x, part, mask, own_target, 0.0, top, total, softmax))
    assert_close((grads[0][0] + grads[1][0]).cpu(), dx.half(), rtol=1e-2, atol=1e-2)
    assert_close(torch.cat([grads[0][1], grads[1][1]]).cpu(), dweight.half(), rtol=1e-2, atol=1e-2)


@pytest.mark.parametrize("kind", [torch.nn.LSTM, torch.nn.GRU])
@pytest.mark.parametrize("options", [{}, {"num_layers": 2, "bidirectional": True}])
# torch_npu warns of the operators that it chooses itself.
@pytest.mark.filterwarnings("ignore:torch_npu.npu_gru is deprecated", "ignore:LSTM fallback to acl_op")
def test_recurrent_layers(kind, options):
    layer, x, results = kind(5, WIDTH, **options), torch.randn(4, 3, 5), []
    for device in ("cpu", "npu"):
        inputs = [x.to(device).requires_grad_(), *layer.to(device).parameters()]
        y, states = layer(inputs[0])
        loss = y.sin().sum() + sum(state.square().sum() for state in states)
        results.append([y, *torch.autograd.grad(loss, inputs)])
        x = x.detach()
    for expected, actual in zip(*results, strict=True):
        close(actual, expected)


def test_add_relu():
    a, b = torch.randn(2, 3, WIDTH)
    for alpha in (1, 0.5):
        close(torch._add_relu(a.npu(), b.npu(), alpha=alpha), a.add(b, alpha=alpha).relu())
