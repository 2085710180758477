"""The operators of mixture of experts, and of a model's last steps, against plain loops."""

import pytest
import torch
from helpers import runs_under, torch_npu
from torch.nn import functional as F
from torch.testing import assert_close

pytestmark = runs_under("--check --chip 910B")

TOKENS, WIDTH, EXPERTS, K = 7, 16, 4, 2


def close(actual, expected, tolerance=1e-4):
    assert_close(actual.detach().cpu(), expected.detach().to(actual.dtype), rtol=tolerance, atol=tolerance)


def leaves(*tensors):
    return [x.clone().requires_grad_() for x in tensors], [x.npu().requires_grad_() for x in tensors]


def close_with_gradients(actual, expected, on_npu, on_cpu):
    close(actual, expected)
    weights = torch.randn(expected.shape)
    grads = torch.autograd.grad(actual, on_npu, weights.npu()), torch.autograd.grad(expected, on_cpu, weights)
    for pair in zip(*grads, strict=True):
        close(*pair)


def choices():
    return torch.rand(TOKENS, EXPERTS).topk(K).indices.int()


def test_gating_by_softmax():
    logits = torch.randn(TOKENS, EXPERTS)
    weights, experts, rows = torch_npu.npu_moe_gating_top_k_softmax(logits.npu(), None, K)
    expected = logits.softmax(-1).topk(K)
    close(weights, expected.values)
    close(experts, expected.indices)
    close(rows, torch.arange(TOKENS * K).view(K, TOKENS).T)


def test_gating_within_the_best_groups():
    logits, bias = torch.randn(TOKENS, 16), torch.randn(16)
    options = {"k_group": 2, "group_count": 4, "group_select_mode": 1, "norm_type": 1, "routed_scaling_factor": 2.5}
    weights, experts, _ = torch_npu.npu_moe_gating_top_k(logits.npu(), 3, bias=bias.npu(), **options)
    for token, scores in enumerate(logits.sigmoid()):
        biased = (scores + bias).tolist()
        groups = sorted(range(4), key=lambda g: -sum(sorted(biased[4 * g : 4 * g + 4])[-2:]))[:2]
        best = sorted((e for e in range(16) if e // 4 in groups), key=lambda e: -biased[e])[:3]
        assert experts[token].tolist() == best
        close(weights[token], 2.5 * scores[best] / scores[best].sum())


@pytest.mark.skipif(not hasattr(torch_npu, "npu_moe_gating_top_k_backward"), reason="torch_npu 2.10 lacks it")
@pytest.mark.parametrize("by_sigmoid", [False, True])
def test_the_gradient_of_gating(by_sigmoid):
    logits, grad = torch.randn(TOKENS, EXPERTS, requires_grad=True), torch.randn(TOKENS, K)
    scores = logits.sigmoid() if by_sigmoid else logits.softmax(-1)
    best, experts = scores.topk(K)
    weights = 2.5 * (best / best.sum(-1, keepdim=True) if by_sigmoid else best)
    inputs = (x.detach().npu() for x in (scores, grad, experts.int()))
    result = torch_npu.npu_moe_gating_top_k_backward(*inputs, norm_type=int(by_sigmoid), routed_scaling_factor=2.5)
    close(result, *torch.autograd.grad(weights, logits, grad))


def test_tokens_sorted_by_expert_and_put_back():
    experts, factors = choices(), torch.arange(1.0, TOKENS * K + 1)[:, None]
    (x, probs), on_npu = leaves(torch.randn(TOKENS, WIDTH), torch.rand(TOKENS, K))
    rows, positions = torch_npu.npu_moe_token_permute(on_npu[0], experts.npu())
    order = experts.flatten().argsort(stable=True)
    close(rows, x[order // K])
    result = torch_npu.npu_moe_token_unpermute(rows * factors.npu(), positions, on_npu[1])
    expected = x * (factors[order.argsort()].view(TOKENS, K) * probs).sum(1, keepdim=True)
    close_with_gradients(result, expected, on_npu, [x, probs])


@pytest.mark.parametrize("count_type", [0, 1])
def test_a_whole_layer_as_inference_runs_it(count_type):
    x, experts, probs = torch.randn(TOKENS, WIDTH), choices(), torch.rand(TOKENS, K)
    weights = torch.randn(EXPERTS, WIDTH, 8)
    options = {"expert_num": EXPERTS, "expert_tokens_num_type": count_type, "expert_tokens_num_flag": True}
    options |= {"active_num": TOKENS * K, "active_expert_range": [0, EXPERTS]}
    rows, positions, counts, _ = torch_npu.npu_moe_init_routing_v2(x.npu(), experts.npu(), **options)
    sizes = experts.flatten().bincount(minlength=EXPERTS)
    close(counts, sizes if count_type else sizes.cumsum(0))
    groups = {"group_list": counts, "group_list_type": count_type, "group_type": 0, "split_item": 2}
    (rows,) = torch_npu.npu_grouped_matmul([rows], [weights.npu()], **groups)
    expected = torch.einsum("tw,tkwo,tk->to", x, weights[experts], probs)
    close(torch_npu.npu_moe_token_unpermute(rows, positions, probs.npu()), expected)
    close(torch_npu.npu_moe_finalize_routing(rows, None, None, None, probs.npu(), positions, None, 2), expected)


def test_grouped_products():
    x, dy, weights, bias = torch.randn(9, 6), torch.randn(9, 5), torch.randn(3, 6, 5), torch.randn(3, 5)
    sizes, ends = [4, 0, 5], torch.tensor([4, 4, 9])
    expected = [part @ w + b for part, w, b in zip(x.split(sizes), weights, bias, strict=True)]
    apart = {"weight": list(weights.npu()), "bias": list(bias.npu())}
    listed = torch_npu.npu_grouped_matmul([x.npu()], **apart, group_list=ends.tolist(), split_item=1)
    members = torch_npu.npu_grouped_matmul(list(x.npu().split(sizes)), **apart, group_type=-1)
    for pair in zip([*listed, *members], expected * 2, strict=True):
        close(*pair)
    (by_depth,) = torch_npu.npu_grouped_matmul(
        [x.npu().T], [dy.npu()], group_list=ends.npu(), group_type=2, split_item=3
    )
    close(by_depth, torch.stack([a.T @ b for a, b in zip(x.split(sizes), dy.split(sizes), strict=True)]))


@pytest.mark.parametrize("reduction", ["mean", "sum", "none"])
def test_cross_entropy(reduction):
    on_cpu, on_npu = leaves(torch.randn(TOKENS, WIDTH))
    labels, weight = torch.tensor([3, 0, -100, 15, 2, 2, 9]), torch.rand(WIDTH)
    weight = None if reduction == "mean" else weight  # a card has no gradient for a weighted mean
    loss = torch_npu.npu_cross_entropy_loss(
        on_npu[0], labels.npu(), weight if weight is None else weight.npu(), reduction
    )[0]
    expected = F.cross_entropy(on_cpu[0], labels, weight, reduction=reduction).view(-1)
    close_with_gradients(loss, expected, on_npu, on_cpu)


def test_top_k_then_top_p():
    logits, k, p = torch.randn(3, 40), [5, 40, 1], [0.9, 0.5, 0.3]
    result = torch_npu.npu_top_k_top_p(logits.npu(), torch.tensor(p).npu(), torch.tensor(k).int().npu())
    for row, kept, count, mass in zip(logits, result, k, p, strict=True):
        best = row.topk(count).values
        before = best.softmax(0).cumsum(0) - best.softmax(0)
        close(kept, row.masked_fill(row < best[before < mass].min(), -torch.inf))


def test_scatter_nd_update():
    x, indices, updates = torch.randn(4, 5, 3), torch.tensor([[3, 1], [0, 4]]), torch.randn(2, 3)
    expected, on_npu = x.index_put(tuple(indices.T), updates), x.npu()
    close(torch_npu.npu_scatter_nd_update(on_npu, indices.npu(), updates.npu()), expected)
    close(on_npu, x)
    torch_npu.npu_scatter_nd_update_(on_npu, indices.npu(), updates.npu())
    close(on_npu, expected)


def test_clipped_swiglu():
    x = 6 * torch.randn(TOKENS, WIDTH)
    gate, linear = x[:, ::2].clamp(max=7), x[:, 1::2].clamp(-7, 7)
    close(torch_npu.npu_clipped_swiglu(x.npu()), gate * (1.702 * gate).sigmoid() * (linear + 1))


def test_a_product_of_transposed_batches():
    x, weight = torch.randn(5, 3, 16), torch.randn(3, 16, 32)
    result = torch_npu.npu_transpose_batchmatmul(x.npu(), weight.npu(), perm_x1=[1, 0, 2], perm_y=[1, 0, 2])
    close(result, torch.einsum("mbk,bkn->mbn", x, weight))
