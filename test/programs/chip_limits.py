"""Calls that a 910B refuses, each beside the nearest that it accepts. Prints how each refused call ended, as JSON."""

import json

import torch
import torch.nn.functional as F
import torch_npu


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

errors = {}
for name, (function, accepted, refused) in CASES.items():
    torch.testing.assert_close(function("npu", accepted).cpu(), function("cpu", accepted), msg=name)
    try:
        function("npu", refused).cpu()
    except RuntimeError as error:
        errors[name] = str(error)
print(json.dumps(errors))
