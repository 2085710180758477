"""The operators in torch.ops.npu as PyTorch sees them. test_fused_values.py checks their values."""

import pytest
import torch

from npu_backend import _C

ops = torch.ops.npu


def samples(batch):
    def tensor(*shape):
        return torch.randn(batch, *shape, device="npu", requires_grad=True)

    x, half = tensor(2, 32, 32), tensor(2, 32, 16)
    gamma = torch.randn(32, device="npu", requires_grad=True)
    mask = torch.rand(batch, 1, 32, 32, device="npu") < 0.3
    q, k, v = (tensor(length, 32).detach().half() for length in (1, 4, 4))
    plain, rstd = x.detach(), torch.ones(batch, 2, 32, 1, device="npu")
    return {
        "npu_rms_norm": (x, gamma),
        "npu_rms_norm_backward": (plain, plain, gamma.detach(), rstd),
        "npu_add_rms_norm": (x, tensor(2, 32, 32), gamma),
        "npu_rotary_mul": (x, tensor(1, 32, 32), tensor(1, 32, 32)),
        "npu_rotary_mul_backward": (plain, plain, plain, plain),
        "npu_swiglu": (x,),
        "npu_swiglu_backward": (half.detach(), plain),
        "npu_geglu": (x,),
        "npu_geglu_grad": (half.detach(), plain, half.detach()),
        "npu_fast_gelu": (x,),
        "npu_fast_gelu_backward": (plain, plain),
        "npu_scaled_masked_softmax": (x, mask, 0.5),
        "npu_scaled_masked_softmax_backward": (plain, plain, mask, 0.5, False),
        "npu_dtype_cast": (x, 5),
        "npu_prompt_flash_attention": (k, k, v),
        "npu_incre_flash_attention": (q, k, v),
    }


def inference_samples():
    """Each is the arguments, and last the keywords."""

    def of(dtype):
        return lambda *shape: torch.ones(shape, dtype=dtype, device="npu")

    f32, f16, i8, i32, i64 = map(of, (torch.float32, torch.float16, torch.int8, torch.int32, torch.int64))
    x, positions, ends = f16(4, 64), torch.arange(8, dtype=torch.int32, device="npu"), i64(2).cumsum(0) * 2
    tokens, cache = f16(4, 2, 16), f16(3, 16, 2, 16)
    routes, by_map = torch.ones(4, 2, dtype=torch.bool, device="npu"), (positions % 4, [4, 64])
    padded = {"probs": f32(4, 2).requires_grad_(), "routing_map": routes, "drop_and_pad": True}
    routing = {"expert_num": 4, "expert_tokens_num_flag": True, "quant_mode": 1, "active_expert_range": [0, 4]}
    return {
        "npu_add_rms_norm_dynamic_quant": (x, x, f16(64), {"smooth_scale1": f16(64), "smooth_scale2": f16(64)}),
        "npu_add_rms_norm_quant": (x, x, f16(64), f32(64), None, None, f32(64), {}),
        "npu_anti_quant": (i8(4, 64), f32(64), {}),
        "npu_clipped_swiglu": (x, {}),
        "npu_convert_weight_to_int4pack": (i32(4, 16), {}),
        "npu_cross_entropy_loss": (f32(4, 64).requires_grad_(), i64(4), {}),
        "npu_cross_entropy_loss_backward": (f32(1), f32(4, 64), i64(4), {}),
        "npu_dynamic_quant": (x, {}),
        "npu_dynamic_quant_asymmetric": (x, {}),
        "npu_format_cast": (x, 2, {}),
        "npu_fused_infer_attention_score": (x[None], x[None], x[None], {"softmax_lse_flag": True}),
        "npu_fused_infer_attention_score_v2": (x[None], x[None], x[None], {"return_softmax_lse": True}),
        "npu_gather_pa_kv_cache": (cache, cache, i32(1, 1), i32(1) * 4, tokens, tokens.clone(), {}),
        "npu_grouped_matmul": ([x], [f16(2, 64, 8)], {"group_list": ends, "group_type": 0, "split_item": 2}),
        "npu_grouped_matmul_swiglu_quant_v2": (i8(4, 64), [i8(2, 64, 32)], [f32(2, 32)], f32(4), ends, {}),
        "npu_interleave_rope": (f16(1, 2, 3, 64), f16(1, 1, 3, 64), f16(1, 1, 3, 64), {}),
        "npu_moe_finalize_routing": (f16(8, 64), None, None, None, f16(4, 2), positions, None, {}),
        "npu_moe_gating_top_k": (f32(4, 8).cumsum(1).requires_grad_(), 2, {"out_flag": True, "norm_type": 1}),
        "npu_moe_gating_top_k_backward": (f32(4, 8), f32(4, 2), i32(4, 2), {"norm_type": 1}),
        "npu_moe_gating_top_k_softmax": (x, None, 2, {}),
        "npu_moe_init_routing_v2": (x, i32(4, 2), routing),
        "npu_moe_token_permute": (f32(4, 64).requires_grad_(), i32(4, 2), {}),
        "npu_moe_token_permute_grad": (x, f16(8, 64), i32(4, 2), positions, {}),
        "npu_moe_token_unpermute": (f32(8, 64).requires_grad_(), positions, f32(4, 2).requires_grad_(), {}),
        "npu_moe_token_unpermute_grad": (f16(8, 64), x, positions, f16(4, 2), {}),
        "npu_moe_token_permute_with_routing_map": (
            f32(4, 64).requires_grad_(),
            routes,
            {"probs": padded["probs"], "num_out_tokens": 8},
        ),
        "npu_moe_token_permute_with_routing_map_grad": (f16(8, 64), f16(8), positions, routes, 2, 4, False, {}),
        "_npu_moe_token_unpermute_with_routing_map": (f32(8, 64).requires_grad_(), *by_map, padded),
        "npu_moe_token_unpermute_with_routing_map": (f32(8, 64).requires_grad_(), *by_map, padded),
        "npu_moe_token_unpermute_with_routing_map_grad": (
            *(x, positions, positions, routes, f16(8, 64), f16(4, 2), False, [4, 64]),
            {},
        ),
        "npu_mrope": (i64(4), x, x, f16(9, 32), 32, {}),
        "npu_quant_matmul": (i8(4, 64), i8(64, 8), f32(8), {}),
        "npu_quantize": (x, f32(64), None, 1, {}),
        "npu_scatter_nd_update": (x, i64(1, 1), f16(1, 64), {}),
        "npu_scatter_pa_kv_cache": (tokens, tokens, cache, cache.clone(), positions[:4], {"cache_mode": "Norm"}),
        "npu_top_k_top_p": (x, f16(4), i32(4), {}),
        "npu_trans_quant_param": (f32(8), {}),
        "npu_transpose_batchmatmul": (f16(2, 4, 16), f16(2, 16, 16), {}),
        "npu_weight_quant_batchmatmul": (x, i8(64, 8), f16(8), {}),
    }


RETURN_A_SEED = {"npu_fusion_attention", "npu_fusion_attention_grad"}
RETURN_AN_ARGUMENT = {"npu_apply_adam", "npu_apply_adam_w", "npu_scatter_nd_update_", "npu_kv_rmsnorm_rope_cache"}
NEED_A_GROUP = {
    "npu_all_gather_base_mm",
    "npu_mm_reduce_scatter_base",
    "npu_moe_distribute_dispatch_v2",
    "npu_moe_distribute_combine_v2",
}
ASK_THE_RUNTIME = {name for name in _C.fused_operators() if name.endswith("_get_max_workspace")}
TRACEABLE = sorted(set(_C.fused_operators()) - RETURN_A_SEED - RETURN_AN_ARGUMENT - NEED_A_GROUP - ASK_THE_RUNTIME)


@pytest.mark.parametrize("name", TRACEABLE)
def test_opcheck(name):
    checks = ["test_schema", "test_faketensor", "test_aot_dispatch_dynamic"]
    *args, keywords = inference_samples().get(name) or (*samples(3)[name], {})
    results = torch.library.opcheck(getattr(ops, name).default, args, keywords, test_utils=checks)
    assert results == dict.fromkeys(checks, "SUCCESS")


def block(x, gamma):
    y = ops.npu_add_rms_norm(ops.npu_rms_norm(x, gamma)[0], x, gamma)[0]
    return (ops.npu_swiglu(y) * ops.npu_geglu(ops.npu_fast_gelu(y))[0]).sum()


def test_one_graph_serves_every_size():
    compiled = torch.compile(block, backend="aot_eager", fullgraph=True, dynamic=True)
    for rows, width in [(3, 8), (5, 12)]:
        inputs = [torch.randn(shape, device="npu", requires_grad=True) for shape in [(rows, width), (width,)]]
        with torch.compiler.set_stance("default" if rows == 3 else "fail_on_recompile"):
            results = [(y := f(*inputs), *torch.autograd.grad(y, inputs)) for f in (block, compiled)]
        torch.testing.assert_close(*results)


def test_compiled_autograd():
    inputs = [torch.randn(shape, device="npu", requires_grad=True) for shape in [(3, 8), (8,)]]
    expected, loss = torch.autograd.grad(block(*inputs), inputs), block(*inputs)
    with torch._dynamo.compiled_autograd._enable(torch.compile(backend="eager")):
        loss.backward()
    torch.testing.assert_close(tuple(x.grad for x in inputs), expected)


def test_compiled_attention_draws_a_new_mask_each_time():
    x = torch.randn(1, 2, 16, 16, device="npu")
    attend = torch.compile(lambda: ops.npu_fusion_attention(x, x, x, 2, "BNSD", keep_prob=0.5)[0], backend="eager")
    assert not torch.equal(attend(), attend())


def test_what_autograd_is_told():
    x, gamma = torch.randn(3, 8, device="npu", requires_grad=True), torch.ones(8, device="npu")
    y, rstd = ops.npu_rms_norm(x, gamma)
    assert y.requires_grad and not rstd.requires_grad
    gamma.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.sum().backward()
    with torch.no_grad():
        assert not ops.npu_swiglu(x).requires_grad
    with torch.autograd.forward_ad.dual_level(), pytest.raises(RuntimeError, match="jvp is not implemented"):
        ops.npu_swiglu(torch.autograd.forward_ad.make_dual(gamma, gamma))
