import copy
import io

import pytest
import torch
from helpers import assert_matches

pytestmark = pytest.mark.filterwarnings("ignore:torch.quantize_per_tensor")
SCALES, ZEROS = torch.tensor([0.1, 0.02, 0.5]), torch.tensor([0, 7, 100])
SCHEMES = {
    "tensor": lambda x, dtype: torch.quantize_per_tensor(x, 0.05, 3, dtype),
    "tensor qparams": lambda x, dtype: torch.quantize_per_tensor(
        x, SCALES[0].to(x.device), ZEROS[1].to(x.device), dtype
    ),
    "channel": lambda x, dtype: torch.quantize_per_channel(x, SCALES.to(x.device), ZEROS.to(x.device), 1, dtype),
}


def test_zero_points_that_are_floats():
    x, scheme = torch.randn(50, 3), lambda x: torch.quantize_per_channel(x, SCALES, ZEROS / 3, 1, torch.quint8)
    assert_matches(scheme(x.npu()).dequantize(), scheme(x).dequantize())


@pytest.mark.parametrize("dtype", [torch.qint8, torch.quint8, torch.qint32])
@pytest.mark.parametrize("scheme", SCHEMES)
def test_values_survive_each_way_of_moving(scheme, dtype):
    # None is halfway between two steps, where the CPU's own kernels differ from build to build.
    x = (torch.randn(60, 3) * 400).round() / 100 + 0.003
    expected, made = SCHEMES[scheme](x, dtype), SCHEMES[scheme](x.npu(), dtype)
    torch.save(made, file := io.BytesIO())
    file.seek(0)
    for q in (made, expected.to("npu"), made.cpu().to("npu"), made.clone(), copy.deepcopy(made), torch.load(file)):
        assert q.dtype == dtype and q.qscheme() == expected.qscheme() and "npu" in repr(q)
        assert_matches(q.int_repr(), expected.int_repr())
        assert_matches(q.dequantize(), expected.dequantize())


def test_views_copies_and_the_fallback(fallback):
    def work(device):
        x = torch.linspace(-2, 2, 12).view(3, 4).to(device)
        q = SCHEMES["tensor"](x, torch.qint8)
        q[1].copy_(x[0] * 2)
        return torch.cat([q.relu().view(-1), q.t()[1]]).dequantize()

    assert_matches(work("npu"), work("cpu"))
    assert fallback() == {"aten::relu": 1, "aten::cat": 1}


@pytest.mark.parametrize(
    "fake",
    [
        lambda x, s, z: torch.fake_quantize_per_tensor_affine(x, 0.1, 2, -8, 7),
        lambda x, s, z: torch.fake_quantize_per_tensor_affine(x, s[0].detach(), z[0].int(), -8, 7),
        lambda x, s, z: torch.fake_quantize_per_channel_affine(x, s.detach(), z.int(), 1, -8, 7),
        lambda x, s, z: torch._fake_quantize_learnable_per_tensor_affine(x, s[:1], z[:1], -8, 7, 0.5),
        lambda x, s, z: torch._fake_quantize_learnable_per_channel_affine(x, s, z, 1, -8, 7, 0.5),
    ],
)
def test_fake_quantization_and_its_gradients(fake):
    inputs, weights, results = (torch.randn(40, 3), SCALES, torch.tensor([1.0, -2, 0])), torch.randn(40, 3), []
    for device in ("npu", "cpu"):
        leaves = [tensor.to(device, copy=True).requires_grad_() for tensor in inputs]
        y = fake(*leaves)
        results.append((y, *torch.autograd.grad(y, leaves, weights.to(device), materialize_grads=True)))
    torch.testing.assert_close(*results, check_device=False, atol=1e-4, rtol=1e-4)


def test_bad_input():
    x = torch.ones(2, 3, device="npu")
    for error, call in {
        "out of range": lambda: torch.quantize_per_tensor(x, 1.0, 300, torch.qint8),
        "only works on Float": lambda: torch.quantize_per_tensor(x.half(), 1.0, 0, torch.qint8),
        "each of the 2 channels": lambda: torch.quantize_per_channel(x, SCALES.npu(), ZEROS.npu(), 0, torch.qint8),
        "qint8, quint8 and qint32": lambda: torch.quantize_per_tensor(x, 1.0, 0, torch.quint4x2),
    }.items():
        with pytest.raises(RuntimeError, match=error):
            call()
