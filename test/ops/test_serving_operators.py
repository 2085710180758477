"""Paged attention, its cache and the operators around it, against plain formulas."""

import itertools

import pytest
import torch
from helpers import runs_under, torch_npu
from torch.testing import assert_close

pytestmark = runs_under("--check --chip 910B")

HEADS, SHARED, WIDTH, BLOCK, SCALE = 4, 2, 128, 16, 0.125
COMMON = {"num_heads": HEADS, "num_key_value_heads": SHARED, "scale": SCALE}


def infer(*tensors, **options):
    return torch_npu.npu_fused_infer_attention_score(*tensors, **options)


def causal():
    return {"atten_mask": torch.ones(2048, 2048, dtype=torch.int8).triu(1).npu(), "sparse_mode": 3}


def half(*shape):
    return torch.randn(*shape).half()


def close(actual, expected):
    assert_close(actual.cpu().float(), expected.float(), rtol=5e-3, atol=5e-3)


def attend(q, k, v, causal=False, bias=0, sink=None):
    """One sequence, as [tokens, heads, features]. Gives the result and the log-sum-exp."""
    k, v = (x.float().repeat_interleave(HEADS // SHARED, 1) for x in (k, v))
    scores = torch.einsum("qhd,khd->hqk", q.float(), k) * SCALE + bias
    if causal:
        scores.masked_fill_(torch.ones(len(q), len(k)).triu(len(k) - len(q) + 1).bool(), -torch.inf)
    if sink is not None:
        scores = torch.cat([scores, sink.float().view(-1, 1, 1).expand(-1, len(q), 1)], -1)
    return torch.einsum("hqk,khd->qhd", scores.softmax(-1)[..., : len(k)], v), scores.logsumexp(-1).T[..., None]


def filled_cache(keys, values):
    """Writes sequences to shuffled blocks of a cache that is otherwise never written. Gives it and its table."""
    table = torch.randperm(12, dtype=torch.int32)[: 3 * len(keys)].view(-1, 3)
    positions = [torch.arange(len(k)) for k in keys]
    slots = torch.cat([row[p // BLOCK] * BLOCK + p % BLOCK for row, p in zip(table, positions, strict=True)])
    caches = torch.empty(2, 12, BLOCK, SHARED, WIDTH, dtype=torch.half, device="npu").unbind()
    padded = [torch.cat([*x, half(1, SHARED, WIDTH)]).npu() for x in (keys, values)]
    slots = torch.cat([slots, torch.tensor([-1])]).int().npu()
    torch_npu.npu_scatter_pa_kv_cache(*padded, *caches, slots, cache_mode="Norm")
    return caches, table.npu()


def test_paged_attention():
    lengths, asked = [37, 5, 16], [3, 5, 1]
    keys, values = ([half(n, SHARED, WIDTH) for n in lengths] for _ in range(2))
    queries = [half(n, HEADS, WIDTH) for n in asked]
    caches, table = filled_cache(keys, values)
    joined = [cache.flatten(2) for cache in caches]
    pages = {"block_table": table, "block_size": BLOCK, "actual_seq_lengths_kv": lengths}
    ends = {"actual_seq_lengths": list(itertools.accumulate(asked)), "input_layout": "TND"}

    expected = torch.cat([attend(*x, causal=True)[0] for x in zip(queries, keys, values, strict=True)])
    for cache in (joined, [cache.transpose(1, 2) for cache in caches]):
        close(infer(torch.cat(queries).npu(), *cache, **pages, **ends, **causal(), **COMMON)[0], expected)

    last = torch.stack([q[-1:] for q in queries])
    expected = torch.stack([attend(*x)[0] for x in zip(last, keys, values, strict=True)])
    close(infer(last.npu(), *joined, input_layout="BSND", **pages, **COMMON)[0], expected)
    options = {"num_heads": HEADS, "num_key_value_heads": SHARED, "scale_value": SCALE, "block_size": BLOCK}
    step = torch_npu.npu_incre_flash_attention
    result = step(last.flatten(2).npu(), *joined, block_table=table, actual_seq_lengths=lengths, **options)
    close(result, expected.flatten(2))

    gathered = torch.zeros(2, sum(lengths), SHARED, WIDTH, dtype=torch.half).npu().unbind()
    torch_npu.npu_gather_pa_kv_cache(*caches, table, torch.tensor(lengths).int().npu(), *gathered)
    assert torch.equal(gathered[0].cpu(), torch.cat(keys)) and torch.equal(gathered[1].cpu(), torch.cat(values))

    with pytest.raises(RuntimeError, match="do not fit sequences of 48"):
        infer(last.npu(), *joined, input_layout="BSND", **pages | {"actual_seq_lengths_kv": [49]}, **COMMON)


def test_a_cache_in_pieces():
    tokens, cache = half(2, SHARED, 16), torch.zeros(3, 4, BLOCK, 8, dtype=torch.half)
    caches = cache.npu(), cache.npu()
    torch_npu.npu_scatter_pa_kv_cache(tokens.npu(), -tokens.npu(), *caches, torch.tensor([35, 1]).int().npu())
    cache[2, :, 3], cache[0, :, 1] = tokens.view(2, 4, 8)
    assert torch.equal(caches[0].cpu(), cache) and torch.equal(caches[1].cpu(), -cache)


def test_unpaged_attention():
    q, k, v = half(2, 5, HEADS, WIDTH), half(2, 9, SHARED, WIDTH), half(2, 9, SHARED, WIDTH)
    bias = half(2, HEADS, 5, 9)
    expected = [torch.stack(x) for x in zip(*(attend(q[b], k[b], v[b], True, bias[b]) for b in (0, 1)), strict=True)]
    options = {"input_layout": "BNSD_BSND", "pse_shift": bias.npu(), "softmax_lse_flag": True}
    out, lse = infer(*(x.transpose(1, 2).npu() for x in (q, k, v)), **options, **causal(), **COMMON)
    close(out, expected[0])
    close(lse, expected[1].transpose(1, 2))

    # Features that only the scores use, and a sink, with the sequences end to end.
    q, k, v, sink = q.flatten(0, 1), k.flatten(0, 1), v.flatten(0, 1), half(HEADS).bfloat16()
    more = {"query_rope": half(10, HEADS, 64), "key_rope": half(18, SHARED, 64), "learnable_sink": sink}
    whole = torch.cat([q, more["query_rope"]], -1).split([4, 6]), torch.cat([k, more["key_rope"]], -1).split([7, 11])
    expected = torch.cat([attend(*x, sink=sink)[0] for x in zip(*whole, v.split([7, 11]), strict=True)])
    options = {"num_query_heads": HEADS, "num_key_value_heads": SHARED, "softmax_scale": SCALE, "input_layout": "TND"}
    options |= {"actual_seq_qlen": [4, 10], "actual_seq_kvlen": [7, 18]} | {name: x.npu() for name, x in more.items()}
    close(torch_npu.npu_fused_infer_attention_score_v2(q.npu(), k.npu(), v.npu(), **options)[0], expected)


def test_rotary_embeddings():
    x, angles = half(2, HEADS, 3, 64), torch.randn(2, 1, 3, 32)
    turned = torch.view_as_complex(x.float().unflatten(-1, (-1, 2))) * torch.polar(torch.ones(()), angles)
    tables = [f(angles).repeat(1, 1, 1, 2).half().npu() for f in (torch.cos, torch.sin)]
    close(torch_npu.npu_interleave_rope(x.npu(), *tables), torch.cat([turned.real, turned.imag], -1))

    angles, q, k = torch.randn(20, 16), half(5, HEADS, WIDTH), half(5, SHARED, WIDTH)
    cache = torch.cat([angles.cos(), angles.sin()], -1).half().npu()
    forms = [
        (torch.randint(20, [5]), [0] * 16, {}),
        (torch.randint(20, [3, 5]), [0] * 8 + [1] * 4 + [2] * 4, {"mrope_section": [8, 4, 4]}),
        (torch.randint(20, [3, 5]), [0, 1, 2] * 4 + [0] * 4, {"mrope_section": [8, 4, 4], "cache_mode": "interleave"}),
    ]
    for (positions, axes, form), mode in itertools.product(forms, ("half", "interleave")):
        chosen = angles[positions.expand(3, 5)[axes].T, torch.arange(16)]
        options = {"rotary_mode": mode} | form
        results = torch_npu.npu_mrope(positions.npu(), q.flatten(1).npu(), k.flatten(1).npu(), cache, WIDTH, **options)
        real, imaginary = (slice(0, 16), slice(16, 32)) if mode == "half" else (slice(0, 32, 2), slice(1, 32, 2))
        for result, x in zip(results, (q.float(), k.float()), strict=True):
            turned = torch.complex(x[..., real], x[..., imaginary]) * torch.polar(torch.ones(()), chosen[:, None])
            x[..., real], x[..., imaginary] = turned.real, turned.imag
            close(result, x.flatten(1))
