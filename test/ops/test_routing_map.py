"""Sorting tokens by a map of their experts, against plain loops."""

import pytest
import torch
from helpers import OURS, THEIRS, runs_under, torch_npu
from torch.testing import assert_close

checked = runs_under("--check --chip 910B")
ROUTES = torch.tensor([[0, 1, 1], [1, 0, 1], [0, 1, 1], [1, 1, 0], [0, 1, 1]]).bool()


def places(pads):
    """The token and the expert of each row. With padding an expert has three rows, filled up with other tokens."""
    if not pads:
        return [(token, expert) for expert in range(3) for token in range(5) if ROUTES[token, expert]]
    return [(token, expert) for expert, tokens in enumerate([(1, 3, 0), (0, 2, 3), (0, 1, 2)]) for token in tokens]


def compare(on_npu, on_cpu, *inputs):
    results = []
    for function, device in ((on_npu, "npu"), (on_cpu, "cpu")):
        leaves = [each.detach().to(device).requires_grad_() for each in inputs]
        outputs = function(*leaves)
        weights = [torch.arange(each.numel()).sin().view(each.shape).to(device) for each in outputs]
        results.append([each.detach().cpu() for each in (*outputs, *torch.autograd.grad(outputs, leaves, weights))])
    assert_close(*results)


def permute(tokens, pads, probs=None, routes=ROUTES):
    options = {"probs": probs, "num_out_tokens": 10, "drop_and_pad": pads}
    return torch_npu.npu_moe_token_permute_with_routing_map(tokens, routes.npu(), **options)


@checked
@pytest.mark.parametrize("pads", [False, True])
@pytest.mark.parametrize("dtype", [torch.bool, torch.int8])
def test_permute(pads, dtype):
    owners, experts = map(list, zip(*places(pads), strict=True))
    tokens, probs = torch.randn(5, 8), torch.rand(5, 3)
    compare(lambda x: permute(x, pads, routes=ROUTES.to(dtype))[:1], lambda x: [x[owners]], tokens)
    compare(lambda x, p: permute(x, pads, p)[:2], lambda x, p: [x[owners], p[owners, experts]], tokens, probs)
    by_token = sorted(range(len(owners)), key=owners.__getitem__)
    assert permute(tokens.npu(), pads)[2].tolist() == (owners if pads else by_token)


@checked
@pytest.mark.parametrize("pads", [False, True])
def test_unpermute(pads):
    def on_npu(rows, probs=None):
        options = {"probs": probs, "routing_map": ROUTES.npu(), "drop_and_pad": pads}
        return [torch_npu.npu_moe_token_unpermute_with_routing_map(rows, positions, [5, 8], **options)]

    def on_cpu(rows, probs=None):
        sums = [torch.zeros(8)] * 5
        for row, (token, expert) in zip(rows, places(pads), strict=True):
            sums[token] = sums[token] + (row if probs is None else row * probs[token, expert])
        return [torch.stack(sums)]

    positions = permute(torch.ones(5, 8).npu(), pads)[2]
    compare(on_npu, on_cpu, torch.randn(len(positions), 8))
    compare(on_npu, on_cpu, torch.randn(len(positions), 8), torch.rand(5, 3))


@runs_under("", clients=OURS)
def test_bad_input_is_named():
    tokens, unpermute = torch.ones(5, 8).npu(), torch_npu.npu_moe_token_unpermute_with_routing_map
    rows, _, positions = permute(tokens, False)
    for call, words in [
        (lambda: permute(tokens, False, routes=torch.ones(5, 3).bool())[0], "must give every token 2 experts"),
        (lambda: permute(tokens, False, routes=ROUTES.float())[0], "must be bool or int8"),
        (lambda: permute(tokens, True, routes=ROUTES[:, :1])[0], "has only 5 places"),
        (lambda: unpermute(rows, positions + 1, [5, 8]), "sorted_indices must be from 0 to 9"),
        (lambda: unpermute(rows, positions, [5, 8], drop_and_pad=True), "tokens must be from 0 to 4"),
        (lambda: unpermute(rows, positions, [3, 8]), "cannot be shared equally by 3 tokens"),
        (lambda: unpermute(rows, positions, [5, 8], probs=torch.ones(5, 3).npu()), "probs need routing_map"),
        (lambda: unpermute(rows, positions, [5]), "restore_shape must have 2 items"),
    ]:
        with pytest.raises(RuntimeError, match=words):
            call().cpu()


@runs_under("--check --chip 910B", clients=THEIRS)
def test_a_grouped_product_adds_to_stacked_rows():
    x, weight, start = torch.randn(6, 4).half(), torch.randn(6, 8).half(), torch.randn(8, 8)
    total = torch_npu.npu_grouped_matmul_add_(start.npu(), x.npu(), weight.npu(), torch.tensor([2, 6]).npu())
    products = [x[part].float().T @ weight[part].float() for part in (slice(2), slice(2, 6))]
    assert_close(total.cpu(), start + torch.cat(products))
