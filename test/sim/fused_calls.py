"""Valid calls of the fused operators, with blank operands, which a test bends by keyword."""

import functools

import torch
from helpers import torch_npu

f16, bf16, f32 = torch.float16, torch.bfloat16, torch.float32
i8, i16, i32, i64 = torch.int8, torch.int16, torch.int32, torch.int64


def t(*shape, of=f16):
    return torch.zeros(shape, dtype=torch.uint8 if of.itemsize == 1 else of, device="npu").view(of)


@functools.cache
def triangle(rows=2048):
    return torch.ones(rows, 2048, dtype=torch.bool).triu(1).npu()


def matrix(rows, columns, transposed=False, of=f16):
    return t(columns, rows, of=of).T if transposed else t(rows, columns, of=of)


def heads(layout, b, n, s, d, of=f16):
    sizes = {"B": b, "N": n, "S": s, "D": d, "H": n * d, "T": b * s}
    return t(*(sizes[letter] for letter in layout.partition("_")[0]), of=of)


def ends(b, s):
    return list(range(s, b * s + 1, s))


# Attention has b sequences of s queries and kv keys, and n heads of size d, of which the keys have `shared`.


def train(layout="BNSD", b=1, n=2, s=16, kv=16, d=64, dv=None, **options):
    if layout == "TND":
        options = {"actual_seq_qlen": ends(b, s), "actual_seq_kvlen": ends(b, kv), **options}
    if options.get("sparse_mode", 0) >= 2:
        options.setdefault("atten_mask", triangle(3072 if options["sparse_mode"] == 6 else 2048))
    q, k, v = heads(layout, b, n, s, d), heads(layout, b, n, kv, d), heads(layout, b, n, kv, dv or d)
    torch_npu.npu_fusion_attention(q, k, v, n, layout, **options)


def attend(function, layout, b=1, n=2, shared=0, s=16, kv=16, d=128, dv=None, of=f16, cache=None, **options):
    """`cache` is the shape of a paged cache, in which each sequence has one block."""
    k, v = (t(*cache) if cache else heads(layout, b, shared or n, kv, size, of) for size in (d, dv or d))
    if cache:
        options = {"block_table": t(b, 1, of=i32), "block_size": cache[-2], **options}
    if options.get("sparse_mode", 0) >= 2:
        options.setdefault("atten_mask", triangle())
    names = ("num_query_heads" if "learnable_sink" in options else "num_heads", "num_key_value_heads")
    function(
        heads(layout, b, n, s, d, of),
        k,
        v,
        input_layout=layout,
        **dict(zip(names, (n, shared), strict=True)),
        **options,
    )


def prompt(layout="BNSD", **options):
    attend(torch_npu.npu_prompt_flash_attention, layout, **options)


def step(layout="BNSD", **options):
    if "cache" in options:
        options["actual_seq_lengths"] = [16] * options.get("b", 1)
    attend(torch_npu.npu_incre_flash_attention, layout, s=1, **options)


def infer(layout="BNSD", b=1, s=16, **options):
    if "T" in layout:
        options = {"actual_seq_lengths": ends(b, s), "actual_seq_lengths_kv": ends(b, 16), **options}
    elif "cache" in options:
        options["actual_seq_lengths_kv"] = [16] * b
    attend(torch_npu.npu_fused_infer_attention_score, layout, b=b, s=s, **options)


def latent(layout="BNSD", n=2, s=1, d=512, rope=64, rope_of=f16, **options):
    ropes = {"query_rope": heads(layout, 1, n, s, rope, rope_of), "key_rope": heads(layout, 1, 1, 16, rope, rope_of)}
    infer(layout, n=n, shared=1, s=s, d=d, **ropes, **options)


def sink(layout="TND", of=bf16):
    options = {"actual_seq_qlen": [16], "actual_seq_kvlen": [16], "learnable_sink": t(2, of=of)}
    attend(torch_npu.npu_fused_infer_attention_score_v2, layout, of=bf16, **options)


def latent_cache(of=f16, gamma=f16, index=i64, angles=2, room=4, width=512, scales=()):
    caches = [t(2, 1, room, size, of=i8 if i < len(scales) else of) for i, size in enumerate((64, width))]
    options = {name: t(size, of=f32) for name, size in zip(scales, (64, width), strict=False)}
    cos, kv = t(angles, 1, 4, 64), t(2, 1, 4, width + 64, of=of)
    torch_npu.npu_kv_rmsnorm_rope_cache(kv, t(width, of=gamma), cos, cos, t(2, 4, of=index), *caches, **options)


def scatter_cache(of=f16, value_heads=2):
    tokens, caches = ([t(*lead, n, 32, of=of) for n in (2, value_heads)] for lead in ([3], [2, 16]))
    torch_npu.npu_scatter_pa_kv_cache(*tokens, *caches, t(3, of=i32), cache_mode="Norm")


def scatter_nd(of=f32, lead=(2,)):
    torch_npu.npu_scatter_nd_update_(t(4, 8, of=of), t(*lead, 1, of=i32), t(*lead, 8, of=of))


def rotary(x=(2, 4, 2, 128), angles=(1, 4, 1, 128), of=f16, mode="half"):
    torch_npu.npu_rotary_mul(t(*x, of=of), t(*angles, of=of), t(*angles, of=of), mode)


def rotary_gradients(b):
    x, cos = t(b, 1, 32, 64), t(1, 1, 1, 64).requires_grad_()
    torch_npu.npu_rotary_mul_backward(x, x, cos, cos)


def rotary_in_place(d=128, angles=2, angles_of=f16, mode="half"):
    cos = t(angles, 4, 1, d, of=angles_of)
    torch_npu.npu_apply_rotary_pos_emb(t(2, 4, 2, d), t(2, 4, 2, d), cos, cos, "BSND", mode)


def interleave(d=64, of=f16):
    torch_npu.npu_interleave_rope(t(2, 2, 4, d, of=of), t(2, 1, 4, d, of=of), t(2, 1, 4, d, of=of))


def mrope(axes=(), d=128, cache_of=f16, **options):
    torch_npu.npu_mrope(t(*axes, 4, of=i64), t(4, 2 * d), t(4, d), t(8, d, of=cache_of), d, **options)


def rms_norm(width=32, of=f16, gamma=None):
    torch_npu.npu_rms_norm(t(2, width, of=of), t(width, of=gamma or of))


def group_norm_silu(eps=1e-5, bias=f16):
    torch_npu.npu_group_norm_silu(t(2, 4, 8), t(4), t(4, of=bias), 2, eps)


def masked_softmax(width=32, of=torch.bool, triangular=False):
    torch_npu.npu_scaled_masked_softmax(t(1, 2, 32, width), t(1, 1, 32, width, of=of), 1.0, triangular)


def loss(rows=4, of=f32, target=i64, **options):
    torch_npu.npu_cross_entropy_loss(t(rows, 8, of=of), t(rows, of=target), **options)


def loss_gradient(**options):
    torch_npu.npu_cross_entropy_loss_backward(t(1, of=f32), t(4, 8, of=f32), t(4, of=i64), **options)


def top_k_top_p(p=f16, k=i32):
    torch_npu.npu_top_k_top_p(t(2, 8), t(2, of=p), t(2, of=k) + 1)


def logits(width=32, of=f16):
    torch_npu.npu_fused_linear_online_max_sum(t(8, width, of=of), t(128, width, of=of), t(8, of=i64), 0, 127, False)


def logits_gradient(rows=128, grad=f32):
    operands = t(8, of=grad), t(8, 32), t(rows, 32), t(1, of=torch.uint8), t(8, of=i64)
    torch_npu.npu_fused_linear_cross_entropy_loss_with_max_sum_backward(
        *operands, 0.0, t(8, of=f32), t(8, of=f32), None
    )


def gate(experts=16, of=f32, **options):
    torch_npu.npu_moe_gating_top_k(t(4, experts, of=of), 2, **options)


def unpermute(k=2, positions=i32):
    torch_npu.npu_moe_token_unpermute(t(4 * k, 8), t(4 * k, of=positions), t(4, k))


def route(experts=4, of=f16, ids=i32, **options):
    options = {"expert_num": experts, "active_expert_range": [0, experts], "expert_tokens_num_flag": True, **options}
    torch_npu.npu_moe_init_routing_v2(t(4, 32, of=of), t(4, 2, of=ids), **options)


def finalize(rows=(8, 16), of=f16, skips=(None, None), experts=4, positions=i32):
    operands = t(experts, 16, of=of), t(4, 2, of=of), t(8, of=positions), t(4, 2, of=i32)
    torch_npu.npu_moe_finalize_routing(t(*rows, of=of), *skips, *operands)


def grouped(groups=2, k=32, n=32, of=f16, weight=None, transposed=False, **options):
    options = {"group_list": t(groups, of=i64), "split_item": 3, "group_type": 0, **options}
    torch_npu.npu_grouped_matmul([matrix(8, k, transposed, of)], [t(groups, k, n, of=weight or of)], **options)


def grouped_int8(scale=f32, out=f16, **options):
    grouped(of=i8, scale=[t(2, 32, of=scale)], output_dtype=out, **options)


def grouped_by_list(scale):
    weights, scales = [t(32, 32, of=i8)] * 2, [t(32, of=scale)] * 2
    torch_npu.npu_grouped_matmul(
        [t(8, 32, of=i8)], weights, scale=scales, group_list=[4, 8], split_item=3, group_type=0
    )


def separate(count=2, **options):
    torch_npu.npu_grouped_matmul([t(8, 32)] * count, [t(32, 32)] * count, group_type=-1, **options)


def grouped_swiglu(n=64, weight_scale=f32, x_scale=f32, **options):
    operands = t(8, 32, of=i8), [t(2, 32, n, of=i8)], [t(2, n, of=weight_scale)], t(8, of=x_scale), t(2, of=i64)
    torch_npu.npu_grouped_matmul_swiglu_quant_v2(*operands, **options)


def transposing(k=32, n=32, of=f16, **options):
    permutations = {"perm_x1": [1, 0, 2], "perm_x2": [0, 1, 2], "perm_y": [1, 0, 2]}
    torch_npu.npu_transpose_batchmatmul(t(4, 2, k, of=of), t(2, k, n, of=of), **permutations, **options)


def quantize(of=f32, scale=f32, zero=None, axis=-1, divides=True):
    torch_npu.npu_quantize(t(8, 8, 8, of=of), t(8, of=scale), zero, torch.qint8, axis, divides)


def dequantize(scale=f32, to=f16):
    torch_npu.npu_anti_quant(t(4, 8, of=i8), t(8, of=scale), dst_dtype=to, src_dtype=i8)


def dynamic_quant(of=f16, smooth=f16, ends=i32):
    torch_npu.npu_dynamic_quant(t(4, 8, of=of), smooth_scales=t(2, 8, of=smooth), group_index=t(2, of=ends) + 4)


def norm_quant(width=32, of=f16, gamma=None, scale=f32, scales=None, **options):
    x = t(4, width, of=of)
    torch_npu.npu_add_rms_norm_quant(x, x, t(width, of=gamma or of), t(scales or width, of=scale), None, **options)


def norm_dynamic_quant(lead=(4,), **options):
    torch_npu.npu_add_rms_norm_dynamic_quant(t(*lead, 32), t(*lead, 32), t(32), **options)


def int8_product(k=32, scale=f32, out=f16, **options):
    torch_npu.npu_quant_matmul(t(8, k, of=i8), t(k, 32, of=i8), t(32, of=scale), output_dtype=out, **options)


def nz_product(columns):
    torch.npu.config.allow_internal_format = True
    try:
        torch.nn.functional.linear(t(4, 64), torch_npu.npu_format_cast(t(columns, 64), 29))
    finally:
        torch.npu.config.allow_internal_format = False


def int4_product(out):
    torch_npu.npu_quant_matmul(t(8, 8, of=i32), t(64, 4, of=i32), t(32, of=f32), output_dtype=out)


def weight_only(lead=(8,), k=64, of=f16, scale=f16, **options):
    torch_npu.npu_weight_quant_batchmatmul(t(*lead, k, of=of), matrix(k, 64, True, i8), t(64, of=scale), **options)


# No communicator has the name that these pass, which an operator finds out after its limits.


def gather_product(ranks=2, k=256, of=f16, **options):
    torch_npu.npu_all_gather_base_mm(t(4, k, of=of), t(k, 8, of=of), "nobody", ranks, **options)


def dispatch(ranks=2, tokens=4, width=1024, k=2, of=f16, ids=i32, **options):
    options.setdefault("shared_expert_num", 0)
    torch_npu.npu_moe_distribute_dispatch_v2(
        t(tokens, width, of=of), t(tokens, k, of=ids), "nobody", ranks, 0, 16 * ranks, **options
    )


def combine(**options):
    operands = t(16, 1024), t(4, 2, of=i32), t(2048, of=i32), t(32, of=i32), t(4, 2, of=f32)
    torch_npu.npu_moe_distribute_combine_v2(*operands, "nobody", 2, 0, 32, **options)
