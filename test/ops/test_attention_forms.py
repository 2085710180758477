"""The rarer forms of attention and its caches, against plain formulas."""

import pytest
import torch
from helpers import runs_under, torch_npu
from torch.nn import functional as F
from torch.testing import assert_close

pytestmark = runs_under("--check --chip 910B")

HEADS, WIDTH, SCALE = 2, 16, 0.25
TRIANGLE = torch.ones(2048, 2048, dtype=torch.bool).triu(1)


def close(actual, expected, tolerance=1e-4):
    assert_close(actual.detach().cpu().float(), expected.detach().float(), rtol=tolerance, atol=tolerance)


def attend(q, k, v, hidden=None, bias=0, sink=None):
    """One sequence, as [tokens, heads, features]."""
    scores = (torch.einsum("qhd,khd->hqk", q, k) + bias) * SCALE
    scores = scores if hidden is None else scores.masked_fill(hidden, -torch.inf)
    scores = scores if sink is None else torch.cat([scores, sink.view(-1, 1, 1).expand(-1, len(q), 1)], -1)
    return torch.einsum("hqk,khd->qhd", scores.softmax(-1)[..., : len(k)], v)


def later(queries, keys, diagonal):
    return torch.ones(queries, keys, dtype=torch.bool).triu(diagonal + 1)


def check(formula, queries, keys, layout="TND", sink=None, **options):
    """`formula` gives the arguments of attend() for each sequence."""
    inputs = [torch.randn(sum(lengths), HEADS, WIDTH) for lengths in (queries, keys, keys)]
    inputs += [] if sink is None else [sink]
    on_cpu, on_npu = [x.clone().requires_grad_() for x in inputs], [x.npu().requires_grad_() for x in inputs]
    parts = zip(*(x.split(n) for x, n in zip(on_cpu, (queries, keys, keys), strict=False)), strict=True)
    more = {} if sink is None else {"sink": on_cpu[3]}
    expected = torch.cat([attend(*each, **formula(i), **more) for i, each in enumerate(parts)])
    options = {name: x.npu() if torch.is_tensor(x) else x for name, x in options.items()}
    options |= {} if sink is None else {"sink": on_npu[3]}
    tensors = [x if layout == "TND" else x.unflatten(0, (len(queries), -1)) for x in on_npu[:3]]
    if layout == "TND":
        ends = [torch.tensor(lengths).cumsum(0).tolist() for lengths in (queries, keys)]
        options |= {"actual_seq_qlen": ends[0], "actual_seq_kvlen": ends[1]}
    results = torch_npu.npu_fusion_attention(*tensors, HEADS, layout, scale=SCALE, **options)
    close(results[0].view(expected.shape), expected)
    weights = torch.randn(expected.shape)
    grads = torch.autograd.grad(results[0], on_npu, weights.view(results[0].shape).npu())
    for pair in zip(grads, torch.autograd.grad(expected, on_cpu, weights), strict=True):
        close(*pair)
    return results, inputs


@pytest.mark.parametrize("layout", ["BSND", "TND"])
def test_a_sink(layout):
    check(lambda i: {}, [4, 4], [6, 6], layout, sink=torch.tensor([0.5, 3.0]))


def test_statistics_by_token():
    (_, largest, total, *_), (q, k, _) = check(lambda i: {}, [5], [7], softmax_layout="TND")
    close((largest + total.log())[..., 0], (torch.einsum("qhd,khd->qhk", q, k) * SCALE).logsumexp(-1))


def test_prefixes():
    prefix = [3, 5]
    hidden = [later(4, 6, 2) & (torch.arange(6) >= count) for count in prefix]
    options = {"prefix": prefix, "atten_mask": torch.stack(hidden)[:, None], "sparse_mode": 5}
    check(lambda i: {"hidden": hidden[i]}, [4, 4], [6, 6], "BSND", **options)
    options |= {"atten_mask": torch.cat([TRIANGLE, (torch.arange(2048) >= 1024).expand(1024, -1)]), "sparse_mode": 6}
    for layout in ("BSND", "TND"):
        check(lambda i: {"hidden": hidden[i]}, [4, 4], [6, 6], layout, **options)


def test_a_batch_that_was_cut_within_a_sequence():
    options = {"atten_mask": TRIANGLE, "sparse_mode": 7, "pre_tockens": 6, "next_tockens": -2}
    check(lambda i: {"hidden": [later(3, 3, 0), later(2, 6, 2)][i]}, [3, 2], [3, 6], **options)
    options |= {"sparse_mode": 8, "pre_tockens": 4, "next_tockens": 1}
    check(lambda i: {"hidden": [later(3, 4, 2), later(2, 5, 0)][i]}, [3, 2], [4, 5], **options)


def test_a_compressed_alibi_bias():
    positions, lengths = torch.arange(1024.0), [5, 3]
    alibi = torch.tensor([0.5, 0.25]).view(-1, 1, 1) * (positions - positions[:, None])
    options = {"atten_mask": TRIANGLE, "sparse_mode": 2, "pse": alibi[None]}

    def formula(i):
        return {"hidden": later(lengths[i], lengths[i], 0), "bias": alibi[:, : lengths[i], : lengths[i]]}

    check(formula, lengths, lengths, **options)


def test_with_no_mask_the_sparse_mode_is_ignored():
    check(lambda i: {}, [4], [4], "BSND", sparse_mode=3)


def test_the_operators_from_libatb():
    x, weight, total = torch.randn(9, 4).half(), torch.randn(9, 5).half(), torch.randn(4, 5)
    torch_npu._npu_matmul_add_fp32(x.npu(), weight.npu(), on_npu := total.npu())
    close(on_npu, total + x.float().T @ weight.float())

    q, k, v = (torch.randn(count, HEADS, WIDTH).half() for count in (1, 20, 20))
    caches = [torch.zeros(3, 16, HEADS, WIDTH, dtype=torch.half).npu() for _ in range(2)]
    slots = torch.cat([torch.arange(32, 48), torch.arange(4)]).int()
    torch_npu._npu_reshape_and_cache(k.npu(), v.npu(), *caches, slots.npu())
    table, lengths, out = torch.tensor([[2, 0]]).int().npu(), torch.tensor([20]).int(), torch.empty_like(q.npu())
    torch_npu._npu_paged_attention(q.npu(), *caches, HEADS, HEADS, SCALE, table, lengths, out)
    close(out, attend(q.float(), k.float(), v.float()), 5e-3)


@pytest.mark.parametrize("mode", ["Norm", "PA", "PA_NZ", "PA_BLK_BNSD"])
def test_the_latent_cache(mode):
    kv, gamma, angles = torch.randn(2, 1, 3, 576).half(), torch.randn(512).half(), torch.randn(2, 1, 3, 32)
    turned = torch.view_as_complex(kv[..., 512:].float().unflatten(-1, (-1, 2))) * torch.polar(torch.ones(()), angles)
    expected = torch.cat([turned.real, turned.imag], -1), F.rms_norm(kv[..., :512].float(), [512], gamma.float(), 1e-5)
    shape = (2, 1, 16) if mode == "Norm" else (2, 16, 1)
    index = {"Norm": [[0, 1, 2]] * 2, "PA_BLK_BNSD": [0, 16]}.get(mode, [0, 1, 2, 16, 17, 18])
    caches = [torch.zeros(*shape, width, dtype=torch.half).npu() for width in (64, 512)]
    tables = [f(angles).repeat(1, 1, 1, 2).half().npu() for f in (torch.cos, torch.sin)]
    inputs = kv.npu(), gamma.npu(), *tables, torch.tensor(index).npu(), *caches
    results = torch_npu.npu_kv_rmsnorm_rope_cache(*inputs, cache_mode=mode, is_output_kv=True)
    for cache, result, tokens in zip(caches, results[2:], expected, strict=True):
        if mode != "Norm":
            close(result, tokens, 1e-2)
        pages = cache.cpu().view(2, -1, 16, 16).transpose(1, 2) if mode == "PA_NZ" else cache.cpu()
        close(pages.reshape(2, 16, -1), F.pad(tokens[:, 0], (0, 0, 0, 13)), 1e-2)


def test_the_latent_cache_with_values_of_their_own():
    k, v, gamma, angles = (
        torch.randn(1, 1, 3, 192),
        torch.randn(1, 1, 3, 128),
        torch.randn(192),
        torch.randn(1, 1, 3, 32),
    )
    normed = F.rms_norm(k, [192], gamma, 1e-5)
    turned = torch.view_as_complex(normed[..., :64].unflatten(-1, (-1, 2))) * torch.polar(torch.ones(()), angles)
    caches = [torch.zeros(1, 1, 3, width, dtype=torch.half).npu() for width in (192, 128)]
    inputs = [x.half().npu() for x in (k, gamma, angles.cos().repeat(1, 1, 1, 2), angles.sin().repeat(1, 1, 1, 2))]
    torch_npu.npu_kv_rmsnorm_rope_cache(*inputs, torch.arange(3)[None].npu(), *caches, v=v.half().npu())
    close(caches[0], torch.cat([turned.real, turned.imag, normed[..., 64:]], -1), 1e-2)
    close(caches[1], v, 1e-2)


def test_rotary_positions():
    x, angles, positions = torch.randn(5, HEADS, WIDTH), torch.randn(9, WIDTH // 2), torch.tensor([4, 0, 8, 8, 1])
    turned = torch.complex(*x.chunk(2, -1)) * torch.polar(torch.ones(()), angles[positions, None])
    expected, rows = torch.cat([turned.real, turned.imag], -1), x.flatten(1).npu()
    tables = [f(angles)[positions, None].repeat(1, 1, 1, 2).npu() for f in (torch.cos, torch.sin)]
    close(torch_npu.npu_rotary_mul(x[None].npu(), *tables)[0], expected)
    cache = torch.cat([angles.cos(), angles.sin()], -1).npu()
    close(torch_npu.npu_mrope(positions.npu(), rows, rows, cache, WIDTH)[0], expected.flatten(1))


def test_an_update_changes_the_lengths_of_captured_attention():
    q, k, v = (torch.randn(1, count, HEADS, WIDTH).half() for count in (1, 9, 9))
    inputs, out = [x.npu() for x in (q, k, v)], [q.npu(), torch.empty(0, device="npu")]
    options = {"num_heads": HEADS, "scale": SCALE, "input_layout": "BSND"}
    workspace = torch_npu._npu_fused_infer_attention_score_get_max_workspace(*inputs, **options)

    def launch(length):
        more = {"actual_seq_lengths_kv": [length], "workspace": workspace, "out": out}
        torch_npu.npu_fused_infer_attention_score.out(*inputs, **options, **more)

    graph, side = torch.npu.NPUGraph(), torch.npu.Stream()
    with torch.npu.graph(graph):
        torch.npu.graph_task_group_begin(torch.npu.current_stream())
        launch(9)
        group = torch.npu.graph_task_group_end(torch.npu.current_stream())
    with torch.npu.stream(side):
        torch.npu.graph_task_update_begin(side, group)
        launch(4)
        torch.npu.graph_task_update_end(side)
    torch.npu.synchronize()
    graph.replay()
    close(out[0][0], attend(q[0].float(), k[0, :4].float(), v[0, :4].float()), 5e-3)
