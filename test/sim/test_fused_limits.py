"""Each limit on a fused operator refuses one call, and accepts its nearest twin."""

import re
import sys

import fused_calls as c
import pytest
import torch
from fused_calls import bf16, f16, f32, i8, i16, i32, i64, t
from helpers import OURS, ROOT, THEIRS, runs_under, torch_npu

f64 = torch.float64


def bent(call, name, accepted, refused, **fixed):
    return lambda value: call(**{name: value}, **fixed), accepted, refused


def typed(call, name, shape, accepted, refused, **fixed):
    return lambda dtype: call(**{name: t(*shape, of=dtype)}, **fixed), accepted, refused


def shaped(call, name, of, accepted, refused, **fixed):
    """A shape of None leaves the tensor out."""
    return lambda shape: call(**{name: shape and t(*shape, of=of)}, **fixed), accepted, refused


# A call, the value with which it is accepted, and the value with which it is refused.
def permute_by_map(tokens, experts, rows, dtype=f16):
    routes, options = t(tokens, experts, of=torch.bool), {"num_out_tokens": rows, "drop_and_pad": True}
    return torch_npu.npu_moe_token_permute_with_routing_map(t(tokens, 1, of=dtype), routes, **options)


ON_A_910B = [
    typed(c.train, "atten_mask", (16, 16), torch.uint8, f16),
    shaped(c.train, "padding_mask", torch.bool, None, (16, 16)),
    typed(c.train, "pse", (1, 2, 16, 16), f16, f32),
    bent(c.train, "d", 768, 769),
    bent(c.train, "dv", 64, 80),
    shaped(c.train, "atten_mask", torch.bool, (1, 1, 16, 16), (1, 1, 1, 16)),
    shaped(c.train, "pse", f16, (1, 2, 16, 16), (1, 1, 16, 16)),
    bent(c.train, "sparse_mode", 3, 7),
    bent(c.train, "kv", 2**20, 2**20 + 1, n=1, d=16),
    (lambda b: c.train(b=b, sparse_mode=6, prefix=[4] * b), 32, 33),
    bent(c.train, "prefix", [16], [17], sparse_mode=6),
    shaped(c.train, "atten_mask", torch.bool, (16, 16), (1, 1, 16, 16), layout="TND"),
    bent(c.train, "sparse_mode", 6, 5, layout="TND", prefix=[4]),
    bent(c.train, "b", 2048, 2049, layout="TND"),
    (lambda b: c.train("TND", b, sparse_mode=6, prefix=[4] * b), 32, 33),
    shaped(c.train, "pse", f16, None, (1, 2, 16, 16), layout="TND", b=2, actual_seq_qlen=[32, 32]),
    bent(c.prompt, "n", 256, 257),
    bent(c.prompt, "n", 64, 65, shared=1),
    typed(c.prompt, "pse_shift", (1, 2, 16, 16), f16, f32),
    bent(c.prompt, "of", bf16, f32),
    bent(c.prompt, "layout", "BSH", "SBH"),
    bent(c.prompt, "sparse_mode", 3, 5),
    shaped(c.prompt, "pse_shift", f16, (1, 2, 16, 16), (1, 2, 1, 16)),
    bent(c.prompt, "n", 255, 256, layout="BSH", d=256),
    bent(c.prompt, "b", 128, 129, d=8),
    bent(c.prompt, "kv", 20 << 20, (20 << 20) + 1, n=1, d=16),
    bent(c.step, "of", bf16, f32),
    bent(c.step, "inner_precise", 0, 2),
    bent(c.step, "dv", 128, 64),
    (lambda d: c.step(d=d, pse_shift=t(1, 2, 1, 16)), 32, 24),
    bent(c.step, "kv", 262144, 262145, n=1, d=16),
    bent(c.step, "layout", "BNSD", "BSND", cache=(2, 2, 128, 128)),
    shaped(c.step, "block_table", i32, (1, 1), (2, 1), cache=(2, 128, 256)),
    bent(c.infer, "of", bf16, f32),
    bent(c.infer, "layout", "BSH", "SBH"),
    bent(c.infer, "d", 512, 528),
    bent(c.infer, "n", 64, 65, shared=1),
    bent(c.infer, "b", 128, 129, d=8),
    bent(c.infer, "kv", 262144, 262145, s=1, n=1, d=16),
    bent(c.infer, "d", 24, 20),
    bent(c.infer, "s", 2, 1, layout="BNSD_BSND"),
    bent(c.latent, "s", 16, 17, layout="BSND_NBSD"),
    bent(c.infer, "sparse_mode", 3, 5),
    bent(c.infer, "inner_precise", 1, 2, s=1),
    bent(c.infer, "antiquant_mode", 0, 2, s=1),
    bent(c.infer, "value_antiquant_mode", 0, 2),
    shaped(c.infer, "atten_mask", torch.bool, (1, 1, 16, 16), (1, 2, 16, 16)),
    (lambda size: c.infer(sparse_mode=3, atten_mask=c.triangle()[:size, :size].clone()), 2048, 16),
    typed(c.infer, "pse_shift", (1, 2, 16, 16), f16, f32),
    shaped(c.infer, "pse_shift", f16, None, (1, 2, 16, 16), layout="TND"),
    shaped(c.infer, "pse_shift", f16, (1, 2, 16, 16), (1, 1, 16, 16)),
    typed(c.infer, "block_table", (1, 1), i32, i64, cache=(2, 128, 256)),
    bent(c.infer, "cache", (2, 32, 256), (2, 24, 256), s=1),
    bent(c.infer, "cache", (2, 128, 256), (2, 64, 256)),
    bent(c.infer, "layout", "BNSD", "BSND", cache=(2, 2, 128, 128)),
    (lambda n: c.infer(n=n, d=256, cache=(1, 128, 256 * n)), 255, 256),
    shaped(c.infer, "block_table", i32, (1, 1), (2, 1), cache=(2, 128, 256)),
    shaped(c.infer, "atten_mask", torch.bool, (16, 128), (16, 16), cache=(2, 128, 256)),
    bent(c.infer, "b", 4096, 4097, layout="TND", n=1),
    bent(c.infer, "actual_seq_lengths", [16], [15], layout="TND"),
    bent(c.infer, "d", 64, 96, layout="TND"),
    bent(c.infer, "of", f16, bf16, layout="TND", inner_precise=1),
    bent(c.latent, "rope", 64, 32),
    bent(c.latent, "rope_of", f16, bf16),
    bent(c.latent, "n", 4, 3),
    bent(c.latent, "sparse_mode", 3, 2, s=2),
    bent(c.latent, "d", 512, 128, layout="BSND_NBSD"),
    bent(c.sink, "layout", "TND", "BNSD"),
    bent(c.sink, "of", bf16, f32),
    bent(c.latent_cache, "of", f16, f32),
    bent(c.latent_cache, "gamma", f16, f32),
    bent(c.latent_cache, "index", i64, i32),
    bent(c.latent_cache, "angles", 2, 1),
    bent(c.latent_cache, "scales", ["k_rope_scale", "c_kv_scale"], ["k_rope_scale"]),
    bent(c.latent_cache, "room", 4, 3),
    bent(c.latent_cache, "width", 512, 256),
    bent(c.scatter_cache, "of", torch.float8_e4m3fn, i64),
    bent(c.scatter_cache, "value_heads", 2, 1),
    bent(c.scatter_nd, "of", i64, i16),
    bent(c.scatter_nd, "lead", [1], []),
    bent(c.rotary, "of", f32, i32),
    (lambda shape: c.rotary(shape, shape), (4, 1, 128), (4, 128)),
    bent(c.rotary, "angles", (1, 4, 1, 128), (4, 1, 128)),
    (lambda d: c.rotary((1, 2, 2, d), (1, 2, 1, d)), 894, 896),
    (lambda n: c.rotary((1, 1000, n, 2), (1, 1000, 1, 2)), 999, 1000),
    bent(c.rotary, "angles", (2, 4, 2, 128), (1, 4, 2, 128)),
    bent(c.rotary, "angles", (1, 4, 1, 128), (2, 4, 1, 128), mode="interleave"),
    (lambda b: c.rotary((b, 4, 100, 128), mode="interleave"), 9, 10),
    (c.rotary_gradients, 32, 33),
    bent(c.interleave, "of", bf16, f32),
    bent(c.interleave, "d", 64, 128),
    bent(c.mrope, "cache_of", f16, f32),
    bent(c.mrope, "d", 32, 16),
    (lambda sections: c.mrope([len(sections)], mrope_section=sections), [16, 24, 24], [32, 32]),
    bent(c.mrope, "cache_mode", "default", "interleave", axes=[4], mrope_section=[16] * 4),
    bent(c.rms_norm, "of", f32, f64),
    bent(c.rms_norm, "gamma", f32, bf16),
    (lambda dtype: torch_npu.npu_add_rms_norm(t(2, 32), t(2, 32), t(32, of=dtype)), f16, f32),
    (lambda dtype: torch_npu.npu_swiglu(t(2, 32, of=dtype)), f32, i32),
    (lambda rows: torch_npu.npu_swiglu(t(rows, 32)), 1, 0),
    (lambda shape: torch_npu.npu_clipped_swiglu(t(*shape)), (1, 32), (32,)),
    (lambda dtype: torch_npu.npu_clipped_swiglu(t(2, 32), group_index=t(1, of=dtype)), i64, i32),
    bent(c.masked_softmax, "of", torch.bool, torch.uint8),
    bent(c.masked_softmax, "triangular", False, True),
    bent(c.masked_softmax, "width", 32, 48),
    bent(c.loss, "of", bf16, f64),
    bent(c.loss, "target", i64, i32),
    typed(c.loss, "weight", [8], f32, f16),
    bent(c.loss, "rows", 200000, 200001),
    bent(c.loss, "ignore_index", 7, 8),
    bent(c.loss, "return_zloss", False, True),
    bent(c.loss_gradient, "label_smoothing", 0.0, 0.1),
    bent(c.loss_gradient, "reduction", "sum", "mean", ignore_index=1),
    bent(c.top_k_top_p, "p", f16, f32),
    bent(c.top_k_top_p, "k", i32, i64),
    bent(c.gate, "of", bf16, i32),
    (lambda k: torch_npu.npu_moe_gating_top_k_softmax(t(2, 2048), None, k), 1024, 1025),
    bent(c.gate, "experts", 2048, 2049),
    bent(c.gate, "group_count", 4, 8),
    bent(c.gate, "renorm", 0, 1),
    typed(c.gate, "bias", [16], f32, f16),
    (lambda rows: torch_npu.npu_moe_token_permute(t(rows, 1), t(rows, of=i32)), 2**24 - 2, 2**24 - 1),
    (lambda padded: torch_npu.npu_moe_token_permute(t(4, 8), t(4, 2, of=i32), None, padded), False, True),
    (lambda dtype: permute_by_map(4, 2, 8, dtype), f32, i32),
    (lambda tokens: permute_by_map(tokens, 1, tokens), 2**24 - 2, 2**24 - 1),
    (lambda k: permute_by_map(2, 512, 2 * k), 511, 512),
    bent(c.unpermute, "positions", i32, i64),
    bent(c.unpermute, "k", 512, 513),
    bent(c.route, "of", i8, i32),
    bent(c.route, "ids", i32, i64),
    typed(c.route, "scale", [4], f32, f16),
    bent(c.route, "experts", 10240, 10241),
    bent(c.route, "expert_capacity", 4, 5, drop_pad_mode=1, expert_tokens_num_type=1),
    bent(c.finalize, "of", f32, i32),
    bent(c.finalize, "positions", i32, i64),
    (lambda dtype: c.finalize(skips=[t(4, 16, of=dtype), None]), f16, f32),
    (lambda order: c.finalize(skips=[t(4, 16), None][::order]), 1, -1),
    bent(c.finalize, "rows", (8, 16), (4, 2, 16)),
    bent(c.finalize, "experts", 2, 1),
    bent(c.grouped, "of", f32, i16),
    bent(c.separate, "count", 128, 129),
    bent(c.grouped, "k", 65535, 65536),
    (lambda dtype: c.grouped(of=bf16, bias=[t(2, 32, of=dtype)]), f32, bf16),
    bent(c.grouped, "output_dtype", f16, f32),
    (c.grouped_by_list, i64, f32),
    (lambda ends: c.grouped(len(ends), group_list=ends), [4, 8], [8]),
    bent(c.grouped_int8, "scale", f32, f16),
    (lambda dtype: c.grouped_int8(per_token_scale=[t(8, of=dtype)]), f32, f16),
    bent(c.grouped_int8, "out", bf16, f16, scale=bf16),
    bent(c.grouped, "groups", 1024, 1025),
    bent(c.grouped, "act_type", 0, 1),
    (lambda kind: c.grouped(group_list_type=kind, group_list=t(*[2] * kind, of=i64)), 1, 2),
    bent(c.grouped_int8, "group_type", 0, 2),
    bent(c.separate, "split_item", 0, 2),
    bent(c.grouped, "split_item", 2, 0),
    bent(c.grouped, "transposed", False, True),
    bent(c.grouped_swiglu, "n", 10240, 10272),
    bent(c.grouped_swiglu, "weight_scale", bf16, i64),
    bent(c.grouped_swiglu, "x_scale", f32, f16),
    bent(c.grouped_swiglu, "quant_mode", 0, 1),
    bent(c.transposing, "of", f32, i32),
    bent(c.transposing, "n", 16, 24),
    bent(c.transposing, "k", 32752, 32768),
    shaped(c.transposing, "bias", f16, None, [64]),
    bent(c.quantize, "of", f16, i32),
    bent(c.quantize, "scale", f32, f16),
    typed(c.quantize, "zero", [8], f32, f16, divides=False),
    bent(c.quantize, "axis", -2, -3, divides=False),
    bent(c.dequantize, "scale", bf16, f16),
    bent(c.dequantize, "to", bf16, f32),
    (lambda dtype: torch_npu.npu_trans_quant_param(t(8, of=f32), t(8, of=dtype)), f32, f16),
    bent(c.dynamic_quant, "of", bf16, f32),
    bent(c.dynamic_quant, "smooth", f16, f32),
    bent(c.dynamic_quant, "ends", i32, i64),
    (lambda dtype: torch_npu.npu_dynamic_quant_asymmetric(t(4, 8), smooth_scales=t(8, of=dtype)), f16, bf16),
    (lambda mode: torch_npu.npu_dynamic_quant_asymmetric(t(4, 8), quant_mode=mode), "pertoken", "pertensor"),
    bent(c.norm_quant, "gamma", f16, f32),
    typed(c.norm_quant, "beta", [32], f16, f32),
    bent(c.norm_quant, "scale", bf16, f32, of=bf16),
    bent(c.norm_quant, "scales", 32, 1),
    bent(c.norm_dynamic_quant, "lead", [1], [0]),
    typed(c.norm_dynamic_quant, "smooth_scale1", [32], f16, f32),
    bent(c.int8_product, "scale", f32, f16),
    typed(c.int8_product, "pertoken_scale", [8], f32, f16),
    bent(c.int8_product, "out", i32, f32),
    bent(c.int8_product, "out", bf16, f16, scale=bf16),
    bent(c.int8_product, "out", f16, bf16, scale=i64),
    (lambda out: c.int8_product(out=out, pertoken_scale=t(8, of=f32)), f16, i32),
    (lambda out: c.int8_product(out=out, offset=t(32, of=f32)), i8, bf16),
    typed(c.int8_product, "bias", [32], i32, f32),
    shaped(c.int8_product, "bias", i32, [32], [1, 32]),
    (c.int4_product, bf16, i32),
    bent(c.int8_product, "k", 65535, 65536),
    bent(c.weight_only, "scale", f16, f32),
    bent(c.weight_only, "lead", [96], [97], scale=i64),
    typed(c.weight_only, "bias", [64], f32, bf16, of=bf16, scale=bf16),
    bent(c.weight_only, "lead", [8], [2, 8]),
    bent(c.weight_only, "k", 65535, 65536),
    (lambda n: c.weight_only(quant_scale=t(64, of=i64), quant_offset=t(n, of=f32)), 64, 1),
    bent(c.gather_product, "of", bf16, f32),
    bent(c.gather_product, "of", bf16, f32, comm_mode="aiv"),
    bent(c.gather_product, "k", 256, 255),
    typed(c.gather_product, "bias", [8], f16, f32),
    bent(c.gather_product, "ranks", 8, 16),
    bent(c.gather_product, "gather_output", True, False, comm_mode="aiv"),
    bent(c.dispatch, "of", bf16, f32),
    bent(c.dispatch, "quant_mode", 2, 1),
    bent(c.dispatch, "ids", i32, i64),
    typed(c.dispatch, "expert_scales", (4, 2), f32, f16),
    typed(c.dispatch, "x_active_mask", [4], torch.bool, i32),
    bent(c.dispatch, "k", 16, 17),
    bent(c.dispatch, "tp_world_size", 1, 2),
    bent(c.dispatch, "ranks", 8, 12),
    bent(c.dispatch, "tokens", 256, 257),
    bent(c.dispatch, "shared_expert_rank_num", 0, 1, shared_expert_num=1),
    shaped(c.combine, "shared_expert_x", f16, None, (4, 1024)),
    (lambda dtype: torch.layer_norm(t(2, 8, of=f32), [8], t(8, of=dtype)), f32, bf16),
    (lambda dtype: t(4).to(dtype), bf16, torch.float8_e4m3fn),
]
ONLY_IN_TORCH_NPU = [
    bent(c.rotary_in_place, "angles_of", f16, f32),
    bent(c.rotary_in_place, "d", 64, 96),
    bent(c.rotary_in_place, "angles", 2, 1),
    bent(c.rotary_in_place, "mode", "half", "interleave"),
    (lambda dtype: torch_npu.npu_gemma_rms_norm(t(2, 32), t(32, of=dtype)), f16, f32),
    bent(c.group_norm_silu, "eps", 1e-5, 0.0),
    bent(c.group_norm_silu, "bias", f16, f32),
    (lambda width: torch_npu.npu_gelu_mul(t(2, width)), 1024, 1026),
    bent(c.logits, "of", bf16, f32),
    bent(c.logits, "width", 65534, 65535),
    (lambda dtype: torch_npu.npu_fused_cross_entropy_loss_with_max_sum(*[t(8, of=dtype)] * 3), f32, f16),
    bent(c.logits_gradient, "grad", f32, f16),
    bent(c.logits_gradient, "rows", 128, 127),
    (lambda experts: torch_npu.npu_moe_compute_expert_tokens(t(8, of=i32), experts), 2048, 2049),
    (c.nz_product, 2, 1),
]
ON_A_910C = [
    bent(c.gather_product, "ranks", 32, 64),
    bent(c.dispatch, "comm_alg", "fullmesh_v1", "fullmesh"),
    bent(c.dispatch, "width", 1024, 992),
]
ON_A_310P = [
    bent(c.prompt, "of", f16, f32),
    shaped(c.prompt, "pse_shift", f16, None, (1, 2, 16, 16)),
    bent(c.prompt, "b", 128, 129),
    bent(c.prompt, "actual_seq_lengths", None, [16]),
    bent(c.prompt, "next_tokens", 0, 1),
    bent(c.step, "b", 256, 257),
    bent(c.scatter_nd, "of", f32, i64),
    (lambda d: c.rotary((2, 4, 2, d), (1, 4, 1, d)), 128, 64),
    bent(c.rms_norm, "of", f32, i32),
    bent(c.rms_norm, "gamma", f16, f32),
    bent(c.rms_norm, "width", 16, 15),
    bent(c.route, "of", f32, i8),
    bent(c.route, "quant_mode", -1, 1),
    (lambda as_list: c.grouped(group_list=[4, 8] if as_list else t(2, of=i64)), False, True),
    bent(c.grouped, "of", f16, f32),
    bent(c.grouped, "split_item", 2, 0),
    bent(c.grouped, "n", 16, 24),
    bent(c.quantize, "of", f16, i32),
    bent(c.quantize, "axis", -1, -2, divides=False),
    bent(c.dequantize, "to", f16, f32),
    bent(c.norm_quant, "of", f16, f32),
    bent(c.norm_quant, "width", 32, 16),
    bent(c.int8_product, "out", f16, i32),
    shaped(c.weight_only, "quant_scale", i64, None, [64]),
    (lambda function: function(t(4)), torch.abs, torch.nan_to_num),
]
# The operators that ONLY_IN_TORCH_NPU calls.
NOT_IN_THE_ALIAS = "ApplyRotary|Gemma|GroupNormSilu|GeluMul|FusedLinear|WithMaxSum|ComputeExpert"


def error_of(call, value):
    try:
        call(value)
        torch.npu.synchronize()
    except RuntimeError as error:
        return str(error)
    return ""


def breaks(error, limit):
    reason = limit.accepts if limit.is_lacking else f"it accepts {limit.accepts}. Source"
    names = set(re.findall(r"\w+", error.replace("GetWorkspaceSize", "")))
    return reason in error and names & set(limit.operators) and (not limit.of or names >= set(limit.arguments))


def limits_never_broken(cases, chips):
    """Checks each case. Gives the fused operators' limits whose first chip is among `chips` and that no case broke."""
    sys.path.append(str(ROOT / "tools"))
    from chipgen.profiles import read_profiles

    profiles = read_profiles(ROOT / "csrc/sim/chips")
    pages = [profiles.sources[name] for name in ("custom", "docstrings")]
    limits = [
        limit
        for limit in profiles.limits
        if limit.operators and limit.chips[0] in chips and any(page in limit.source for page in pages)
    ]
    for number, (call, accepted, refused) in enumerate(cases):
        error = error_of(call, accepted)
        assert not error or re.search("nobody|a packed antiquant_scale is not simulated", error), (number, accepted)
        error = error_of(call, refused)
        assert error and "nobody" not in error, (number, refused)
        limits = [limit for limit in limits if not breaks(error, limit)]
    return limits


def on(chip, clients):
    return runs_under(f"--dry --chip {chip}", clients=clients, TASK_QUEUE_ENABLE=0)


def is_in_the_alias(limit):
    return not re.search(NOT_IN_THE_ALIAS, limit.operators[0])


@on("910B", OURS)
def test_a_910b():
    assert [limit.accepts for limit in limits_never_broken(ON_A_910B, ["910B"]) if is_in_the_alias(limit)] == []


@on("910B", THEIRS)
def test_a_910b_under_torch_npu():
    """It refuses a few of the other calls itself, which leaves their limits unbroken."""
    if not hasattr(torch_npu, "npu_fused_linear_online_max_sum"):
        pytest.skip("torch_npu 2.10 lacks some of the functions")
    assert all(map(is_in_the_alias, limits_never_broken(ON_A_910B + ONLY_IN_TORCH_NPU, ["910B"])))


@on("910C", OURS)
def test_a_910c():
    assert limits_never_broken(ON_A_910C, ["910C"]) == []


@on("310P", OURS)
def test_a_310p():
    assert limits_never_broken(ON_A_310P, ["310P", "910A"]) == []
