"""Tensors in the format FRACTAL_NZ, which only torch_npu has."""

import ctypes

import pytest
import torch
import torch.nn.functional as F
from helpers import THEIRS, runs_under, torch_npu

from npu_tools._simulator import bindings

pytestmark = [pytest.mark.simulator, runs_under("--check --check-nan", clients=THEIRS, TASK_QUEUE_ENABLE=0)]
NZ = 29


@pytest.fixture(autouse=True)
def private_formats():
    torch.npu.config.allow_internal_format = True


def tiled(matrices, width):
    padded = F.pad(matrices, (0, -matrices.size(-1) % width, 0, -matrices.size(-2) % 16))
    return padded.unflatten(-1, (-1, width)).unflatten(-3, (-1, 16)).movedim(-2, -4).contiguous()


def stored_in(tensor, count):
    """Reads the bytes as a kernel would, with no operator in between."""
    host = torch.empty(count, dtype=tensor.dtype)
    torch.npu.synchronize()
    pointer, size = ctypes.c_void_p, ctypes.c_size_t(host.nbytes)
    assert bindings.library().aclrtMemcpy(pointer(host.data_ptr()), size, pointer(tensor.data_ptr()), size, 2) == 0
    return host


def integers(*shape, dtype=torch.int8):
    return torch.randint(-8, 8, shape, dtype=dtype)


@pytest.mark.parametrize(("dtype", "width"), [(torch.float16, 16), (torch.int8, 32), (torch.float32, 16)])
@pytest.mark.parametrize("shape", [(32, 64), (24, 40), (3, 20, 70)])
def test_the_bytes_lie_as_on_a_card(shape, dtype, width):
    matrices = integers(*shape, dtype=dtype)
    cast, expected = torch_npu.npu_format_cast(matrices.npu(), NZ), tiled(matrices, width).flatten()
    assert torch_npu.get_npu_format(cast) == NZ
    assert torch.equal(stored_in(cast, len(expected)), expected)
    assert torch.equal(cast.cpu(), matrices)


def test_views_reach_the_host_through_legacy_operators():
    matrices = integers(3, 20, 70, dtype=torch.float16)
    cast = torch_npu.npu_format_cast(matrices.npu(), NZ)
    for view in (lambda x: x.mT, lambda x: x[1], lambda x: x[:, 3:9, 5:], lambda x: x.view(60, 70)):
        assert torch.equal(view(cast).cpu(), view(matrices))


def test_products():
    x, weight, bias = torch.randn(5, 40).half(), torch.randn(24, 40).half(), torch.randn(24).half()
    cast = torch_npu.npu_format_cast(weight.npu(), NZ)
    for given in (None, bias):
        result = F.linear(x.npu(), cast, given if given is None else given.npu())
        torch.testing.assert_close(result.cpu(), F.linear(x, weight, given), rtol=1e-2, atol=1e-2)

    x, weight = integers(4, 64), integers(64, 96)
    cast = torch_npu.npu_format_cast(weight.npu(), NZ)
    result = torch_npu.npu_quant_matmul(x.npu(), cast, torch.ones(96).npu(), output_dtype=torch.int32)
    assert torch.equal(result.cpu(), x.int() @ weight.int())


def test_int4_that_torch_npu_tiles_on_the_host():
    x, weight = integers(4, 32, dtype=torch.float16), integers(32, 128, dtype=torch.int32)
    packed = torch_npu.npu_convert_weight_to_int4pack(torch_npu.npu_format_cast(weight.npu(), NZ))
    result = torch_npu.npu_weight_quant_batchmatmul(x.npu(), packed, torch.ones(1, 128).half().npu())
    assert torch.equal(result.cpu(), x @ weight.half())


@pytest.mark.parametrize("way", ["cast", "cast and viewed", "by hand"])
def test_the_weights_of_experts(way):
    x, weights = integers(4, 64), integers(2, 64, 64)
    given = tiled(weights, 32).npu() if way == "by hand" else torch_npu.npu_format_cast(weights.npu(), NZ)
    if way == "cast and viewed":
        given = given.view(2, 2, 4, 16, 32)
    scales, ends = ([torch.ones(2, 64).npu() / 256], torch.ones(4).npu()), torch.tensor([0, 4]).npu()
    y, y_scale = torch_npu.npu_grouped_matmul_swiglu_quant_v2(x.npu(), [given], *scales, ends)
    gate, up = (x.float() @ weights[1].float() / 256).chunk(2, -1)
    torch.testing.assert_close((y * y_scale[:, None]).cpu(), F.silu(gate) * up, rtol=0, atol=y_scale.max().item())


def test_checked_mode_follows_unwritten_values_into_the_tiles():
    # Large enough for a segment of its own. Checked mode does not see torch_npu reuse a block.
    weight = torch.empty(1000, 1000, dtype=torch.float16, device="npu")
    weight[:, :-1] = 1
    cast = torch_npu.npu_format_cast(weight, NZ)
    with pytest.raises(RuntimeError, match="nothing has written"):
        F.linear(torch.ones(2, 1000).half().npu(), cast).cpu()
