"""Calls that a 910B refuses, each beside the nearest that it accepts."""

import pytest
import torch
import torch.nn.functional as F
from helpers import OURS_FIRST, runs_under, torch_npu


def values(*shape, dtype=torch.float32):
    return (torch.arange(torch.Size(shape).numel()) % 5 + 1).reshape(shape).to(dtype)


def unary(function, *shape):
    return lambda device, dtype: function(values(*shape or (2, 3), dtype=dtype).to(device))


def reversed_axes(device, shape):
    return values(*shape).to(device).permute(*reversed(range(len(shape)))).contiguous()


def where(device, rank):
    x = values(*[2] * rank).to(device)
    return torch.where(x > 2, x, -x)


def attention(device, mask_shape):
    query, hidden = values(2, 4, 32, 64), torch.zeros(mask_shape, dtype=torch.bool)
    if device == "cpu":
        return F.scaled_dot_product_attention(query, query, query, ~hidden, scale=0.125)
    query = query.npu()
    return torch_npu.npu_fusion_attention(query, query, query, 4, "BNSD", atten_mask=hidden.npu(), scale=0.125)[0]


def masked_softmax(device, width):
    x, mask = values(1, 2, 32, width).to(device), torch.zeros(1, 1, 32, width, dtype=torch.bool).to(device)
    return x.softmax(-1) if device == "cpu" else torch_npu.npu_scaled_masked_softmax(x, mask)


def rotary(device, size):
    x, cos, sin = (t.to(device) for t in (values(1, 2, 2, size), torch.ones(1, 2, 1, size), torch.zeros(1, 2, 1, size)))
    return x if device == "cpu" else torch_npu.npu_rotary_mul(x, cos, sin)


def rms_norm(device, dtypes):
    x, gamma = values(2, 32, dtype=dtypes[0]).to(device), torch.ones(32, dtype=dtypes[1]).to(device)
    return F.rms_norm(x, [32], eps=1e-6) if device == "cpu" else torch_npu.npu_rms_norm(x, gamma)[0]


# The function, what is accepted, and what is refused.
CASES = {
    "narrow integer": (unary(torch.neg), torch.int8, torch.int16),
    "integer matrices": (unary(lambda x: x @ x, 2, 2), torch.float16, torch.int32),
    "float64": (unary(F.softplus), torch.float32, torch.float64),
    "complex": (unary(lambda x: x[torch.tensor([1, 0]).to(x.device)]), torch.float64, torch.complex64),
    "promoted": (lambda d, other: values(3, dtype=torch.int16).to(d).fmod(other), 1.5, 2),
    "rank": (reversed_axes, [2] * 8, [2] * 9),
    "rank of one operator": (where, 7, 8),
    "rank with one dtype": (unary(lambda x: x.mT.contiguous(), *[2] * 6), torch.int32, torch.int16),
    "argument": (lambda d, dilation: F.max_pool2d(values(1, 1, 6, 6).to(d), 2, dilation=dilation), 1, 2),
    "mask shape": (attention, (2, 1, 32, 32), (2, 1, 1, 32)),
    "alignment": (masked_softmax, 32, 48),
    "size": (rotary, 894, 896),
    "pair of dtypes": (rms_norm, (torch.float16, torch.float32), (torch.float32, torch.float16)),
}


@runs_under(clients=OURS_FIRST, NPU_SIM_CHIP="910B", NPU_BACKEND_REFUSALS="error", TASK_QUEUE_ENABLE=0)
@pytest.mark.parametrize(
    ("case", "status", "reason"),
    [
        ("narrow integer", 161002, "self is int16, but it accepts float16, bfloat16, float32, float64, int8, int32"),
        ("integer matrices", 161002, "is int32, but it accepts float16, bfloat16, float32."),
        ("float64", 161002, "self is float64, but it accepts float16, bfloat16, float32."),
        ("complex", 161002, "self is complex64"),
        ("promoted", 161002, "out is int16"),
        ("rank", 161002, "has 9 dimensions, but it accepts at most 8 dimensions"),
        ("rank with one dtype", 161002, "has 6 dimensions, but it accepts at most 5 dimensions if the input is int16"),
        ("rank of one operator", 161002, "has 8 dimensions, but it accepts at most 7 dimensions"),
        ("argument", 161002, "dilation is [2, 2], but it accepts only a dilation of 1"),
        ("mask shape", 561103, "atten_mask is bool[2, 1, 1, 32]"),
        ("alignment", 561103, "self is float32[1, 2, 32, 48], but it accepts two last sizes that are multiples of 32"),
        ("size", 561103, "an even head size below 896"),
        ("pair of dtypes", 161002, "gamma is float16[32] and self is float32[2, 32]"),
    ],
)
def test_a_910b_refuses_a_call_and_accepts_its_twin(case, status, reason):
    function, accepted, refused = CASES[case]
    torch.testing.assert_close(function("npu", accepted).cpu(), function("cpu", accepted))
    with pytest.raises(RuntimeError) as raised:
        function("npu", refused).cpu()
    error = str(raised.value)
    assert str(status) in error and "refused by the 910B profile" in error and reason in error and "Source: " in error


@runs_under(clients=OURS_FIRST, NPU_SIM_CHIP="910B", NPU_BACKEND_REFUSALS="error", TASK_QUEUE_ENABLE=0)
@pytest.mark.filterwarnings("ignore:The AccumulateGrad node's stream")  # torch 2.10 says so of any other device
def test_a_backward_pass_may_cross_devices():
    x = torch.ones(4, device="npu:0", requires_grad=True)
    (x.to("npu:1") * 2 + (x * 3).to("npu:1")).sum().backward()
    assert x.grad.tolist() == [5] * 4
