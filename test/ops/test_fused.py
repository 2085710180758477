"""The operators in torch.ops.npu as PyTorch sees them. programs/fused_operators.py checks their values."""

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


TRACEABLE = sorted(set(_C.fused_operators()) - {"npu_fusion_attention", "npu_fusion_attention_grad"})


@pytest.mark.parametrize("name", TRACEABLE)
def test_opcheck(name):
    checks = ["test_schema", "test_faketensor", "test_aot_dispatch_dynamic"]
    results = torch.library.opcheck(getattr(ops, name).default, samples(3)[name], test_utils=checks)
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
