"""The arguments of one valid call of each fused operator."""

import torch


def _half(*shape):
    return torch.ones(shape, dtype=torch.float16).npu()


def _integers(*shape, dtype=torch.int32):
    return torch.zeros(shape, dtype=dtype).npu()


def _single(*shape):
    return torch.ones(shape).npu()


def _positions(count):
    return torch.arange(count, dtype=torch.int32).npu()


def _routes():
    return torch.ones(4, 2, dtype=torch.bool).npu()


def _adam_state():
    return {"out": (_half(8), _half(8), _half(8))}


# Those that need a communicator, which test/distributed compares under both clients.
COMMUNICATING = r"npu_(all_gather_base_mm|mm_reduce_scatter_base|moe_distribute_\w+)"

# A dict at the end holds the keyword arguments.
FUSED_CALLS = {
    "npu_rms_norm": lambda: (_half(2, 4, 64), _half(64)),
    "npu_add_rms_norm": lambda: (_half(2, 4, 64), _half(2, 4, 64), _half(64)),
    "npu_swiglu": lambda: (_half(4, 64),),
    "npu_geglu": lambda: (_half(4, 64),),
    "npu_fast_gelu": lambda: (_half(4, 64),),
    "npu_clipped_swiglu": lambda: (_half(4, 64),),
    "npu_rotary_mul": lambda: (_half(1, 2, 4, 64), _half(1, 1, 4, 64), _half(1, 1, 4, 64)),
    "npu_interleave_rope": lambda: (_half(1, 2, 4, 64), _half(1, 1, 4, 64), _half(1, 1, 4, 64)),
    "npu_scaled_masked_softmax": lambda: (_half(1, 2, 32, 32), _integers(1, 1, 32, 32, dtype=torch.bool)),
    "npu_fusion_attention": lambda: (*[_half(1, 2, 16, 64)] * 3, 2, "BNSD"),
    "npu_prompt_flash_attention": lambda: [_half(1, 16, 64)] * 3,
    "npu_incre_flash_attention": lambda: (_half(1, 1, 64), _half(1, 16, 64), _half(1, 16, 64)),
    "npu_fused_infer_attention_score": lambda: [_half(1, 16, 64)] * 3,
    "npu_fused_infer_attention_score_v2": lambda: [_half(1, 16, 64)] * 3,
    "npu_cross_entropy_loss": lambda: (_half(4, 64), _integers(4, dtype=torch.int64)),
    "npu_dynamic_quant": lambda: (_half(4, 64),),
    "npu_dynamic_quant_asymmetric": lambda: (_half(4, 64),),
    "npu_anti_quant": lambda: (_integers(4, 64, dtype=torch.int8), _single(64)),
    "npu_quant_matmul": lambda: (*(_integers(n, 64, dtype=torch.int8) for n in (4, 64)), _single(64)),
    "npu_weight_quant_batchmatmul": lambda: (_half(4, 64), _integers(64, 64, dtype=torch.int8), _half(64)),
    "npu_trans_quant_param": lambda: (_single(8),),
    "npu_moe_gating_top_k_softmax": lambda: (_half(4, 16), None, 2),
    "npu_moe_gating_top_k": lambda: (_half(4, 16), 2),
    "npu_moe_token_permute": lambda: (_half(4, 64).bfloat16(), _integers(4, 2)),
    "npu_moe_token_unpermute": lambda: (_half(4, 64).bfloat16(), _positions(4)),
    "npu_scatter_nd_update": lambda: (_half(4, 64), _integers(1, 1), _half(1, 64)),
    "npu_top_k_top_p": lambda: (_half(4, 64), _half(4), _integers(4) + 1),
    "npu_transpose_batchmatmul": lambda: (_half(2, 4, 16), _half(2, 16, 16)),
    "npu_dtype_cast": lambda: (_half(4, 64), torch.float32),
    "npu_format_cast": lambda: (_half(4, 64), 2),
    "npu_add_rms_norm_quant": lambda: (_half(4, 64), _half(4, 64), _half(64), _single(64), None),
    "npu_add_rms_norm_dynamic_quant": lambda: (_half(4, 64), _half(4, 64), _half(64)),
    "npu_quantize": lambda: (_half(4, 64), _single(64), None, torch.qint8),
    "npu_convert_weight_to_int4pack": lambda: (_integers(16, 64),),
    "npu_mrope": lambda: (_integers(4, dtype=torch.int64), _half(4, 256), _half(4, 128), _half(8, 128), 128),
    "npu_scatter_nd_update_": lambda: (_half(4, 64), _integers(1, 1), _half(1, 64)),
    "npu_scatter_pa_kv_cache": lambda: (
        *[_half(1, 2, 32)] * 2,
        *(_half(2, 16, 2, 32) for _ in "kv"),
        _integers(1),
        {"cache_mode": "Norm"},
    ),
    "npu_gather_pa_kv_cache": lambda: (
        *[_half(2, 16, 2, 32)] * 2,
        _integers(1, 1),
        _integers(1) + 4,
        *(_half(4, 2, 32) for _ in "kv"),
    ),
    "npu_kv_rmsnorm_rope_cache": lambda: (
        _half(1, 1, 4, 576),
        _half(512),
        *[_half(1, 1, 4, 64)] * 2,
        torch.arange(4).view(1, 4).npu(),
        _half(1, 1, 4, 64),
        _half(1, 1, 4, 512),
    ),
    "npu_grouped_matmul": lambda: (
        [_half(8, 32)],
        [_half(2, 32, 32)],
        {"group_list": torch.tensor([4, 8]).npu(), "split_item": 3, "group_type": 0},
    ),
    "npu_grouped_matmul_swiglu_quant_v2": lambda: (
        _integers(8, 32, dtype=torch.int8),
        [_integers(2, 32, 64, dtype=torch.int8)],
        [_single(2, 64)],
        _single(8),
        torch.tensor([4, 8]).npu(),
    ),
    "npu_moe_init_routing_v2": lambda: (
        _half(4, 32),
        _integers(4, 2),
        {"expert_num": 4, "active_expert_range": [0, 4], "expert_tokens_num_flag": True},
    ),
    "npu_moe_finalize_routing": lambda: (
        _half(8, 16),
        None,
        None,
        _half(4, 16),
        _half(4, 2),
        _integers(8),
        _integers(4, 2),
    ),
    "npu_apply_adam": lambda: (0.9, 0.99, 0.1, 0.9, 0.99, 1e-8, _half(8), False, False, _adam_state()),
    "npu_apply_adam_w": lambda: (0.9, 0.99, 0.1, 0.1, 0.9, 0.99, 1e-8, _half(8), None, False, False, _adam_state()),
    "npu_rms_norm_backward": lambda: (_half(4, 64), _half(4, 64), _half(64), _single(4, 1)),
    "npu_swiglu_backward": lambda: (_half(4, 32), _half(4, 64)),
    "npu_geglu_grad": lambda: (_half(4, 32), _half(4, 64), _half(4, 32), -1, 1),
    "npu_fast_gelu_backward": lambda: [_half(4, 64)] * 2,
    "npu_rotary_mul_backward": lambda: (*[_half(1, 2, 4, 64)] * 2, *[_half(1, 1, 4, 64)] * 2),
    "npu_cross_entropy_loss_backward": lambda: (_half(1), _half(4, 64), _integers(4, dtype=torch.int64)),
    "npu_scaled_masked_softmax_backward": lambda: (
        *[_half(1, 2, 32, 32)] * 2,
        _integers(1, 1, 32, 32, dtype=torch.bool),
        1.0,
        False,
    ),
    "npu_fusion_attention_grad": lambda: (
        *[_half(1, 2, 16, 64)] * 4,
        2,
        "BNSD",
        {"softmax_max": _single(1, 2, 16, 8), "softmax_sum": _single(1, 2, 16, 8), "attention_in": _half(1, 2, 16, 64)},
    ),
    "npu_moe_gating_top_k_backward": lambda: (_single(4, 16), _half(4, 2), _integers(4, 2), {"norm_type": 1}),
    "npu_moe_token_permute_with_routing_map": lambda: (
        _half(4, 64),
        _routes(),
        {"probs": _half(4, 2), "num_out_tokens": 8},
    ),
    "npu_moe_token_permute_with_routing_map_grad": lambda: (
        _half(8, 64),
        _half(8),
        _positions(8),
        _routes(),
        2,
        4,
        False,
    ),
    "npu_moe_token_unpermute_with_routing_map": lambda: (
        _half(8, 64),
        _positions(8),
        [4, 64],
        {"probs": _half(4, 2), "routing_map": _routes()},
    ),
    "npu_moe_token_unpermute_with_routing_map_grad": lambda: (
        _half(4, 64),
        _positions(8),
        _positions(8),
        _routes(),
        _half(8, 64),
        _half(4, 2),
        False,
        [4, 64],
    ),
    "npu_moe_token_permute_grad": lambda: (_half(4, 64), _half(8, 64), _integers(4, 2), _positions(8)),
    "npu_moe_token_unpermute_grad": lambda: (_half(8, 64), _half(4, 64), _positions(8), _half(4, 2)),
}
