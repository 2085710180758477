"""Checks the vendor's int8 operators against plain formulas, under either client."""

import pytest
import torch
import torch_npu
from torch.nn import functional as F
from torch.testing import assert_close

ROWS, WIDTH, COLUMNS = 5, 64, 32


def int8(*shape):
    return torch.randint(-9, 10, shape, dtype=torch.int8)


def half(*shape):
    return torch.randn(*shape).half()


def close(actual, expected, tolerance=5e-3):
    assert_close(actual.cpu().float(), expected.float(), rtol=tolerance, atol=tolerance)


def rounds_to(actual, exact):
    assert actual.dtype == torch.int8
    assert_close(actual.cpu().float(), exact.clamp(-128, 127), rtol=0, atol=0.6)


def test_static_scales():
    x, scale, offset = 40 * torch.randn(ROWS, WIDTH), torch.rand(WIDTH) + 0.5, int8(WIDTH)
    rounds_to(torch_npu.npu_quantize(x.npu(), scale.npu(), offset.npu(), torch.qint8, -1), x / scale + offset)
    multiplied = torch_npu.npu_quantize(x.npu(), scale.npu(), offset.float().npu(), torch.qint8, -1, False)
    rounds_to(multiplied, x * scale + offset)
    q = int8(ROWS, WIDTH)
    close(torch_npu.npu_anti_quant(q.npu(), scale.npu(), offset=offset.float().npu()), (q + offset) * scale)


def test_dynamic_scales():
    x, smooth = half(ROWS, WIDTH), half(WIDTH)
    y, scale = torch_npu.npu_dynamic_quant(x.npu(), smooth_scales=smooth.npu())
    smoothed = x.float() * smooth
    close(scale * 127, smoothed.abs().amax(-1))
    rounds_to(y, smoothed / scale.cpu()[:, None])
    y, scale, offset = (each.cpu() for each in torch_npu.npu_dynamic_quant_asymmetric(x.npu()))
    assert y.amin(-1).tolist() == [-128] * ROWS and y.amax(-1).tolist() == [127] * ROWS
    rounds_to(y, x / scale[:, None] + offset[:, None])


def test_a_norm_and_its_quantization():
    a, b, gamma, scale = half(ROWS, WIDTH), half(ROWS, WIDTH), half(WIDTH), torch.rand(WIDTH) / 10 + 0.05
    normed, inputs = F.rms_norm(a.float() + b, [WIDTH], gamma.float(), 1e-6), [x.npu() for x in (a, b, gamma)]
    y, _, total = torch_npu.npu_add_rms_norm_quant(*inputs, scale.npu(), None)
    rounds_to(y, normed / scale)
    close(total, a + b)
    y, _, total, scale, _ = torch_npu.npu_add_rms_norm_dynamic_quant(*inputs, output_mask=[True, False])
    close(scale * 127, normed.abs().amax(-1))
    rounds_to(y, normed / scale.cpu()[:, None])


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_product_of_int8(dtype):
    x, weight, bias = int8(ROWS, WIDTH), int8(WIDTH, COLUMNS), int8(COLUMNS).int()
    scale, row_scale = torch.rand(COLUMNS) / 100, torch.rand(ROWS)
    expected, operands = (x.int() @ weight.int() + bias) * scale, [each.npu() for each in (x, weight, scale)]
    close(torch_npu.npu_quant_matmul(*operands, bias=bias.npu(), output_dtype=dtype), expected, 1e-2)
    result = torch_npu.npu_quant_matmul(*operands, bias=bias.npu(), pertoken_scale=row_scale.npu(), output_dtype=dtype)
    close(result, expected * row_scale[:, None], 1e-2)
    packed = torch_npu.npu_trans_quant_param(scale.npu())
    rounds_to(torch_npu.npu_quant_matmul(*operands[:2], packed, bias=bias.npu()), expected)


@pytest.mark.parametrize("group", [0, 32])
def test_a_product_with_an_int8_weight(group):
    groups = WIDTH // group if group else 1
    x, weight, scale, offset = half(ROWS, WIDTH), int8(WIDTH, COLUMNS), half(groups, COLUMNS) / 8, half(groups, COLUMNS)
    operands = (each.npu() for each in (x, weight, scale, offset))
    restored = (weight.view(groups, -1, COLUMNS) + offset.float()[:, None]) * scale[:, None]
    result = torch_npu.npu_weight_quant_batchmatmul(*operands, antiquant_group_size=group)
    close(result, x.float() @ restored.flatten(0, 1), 2e-2)


def test_grouped_products_of_int8():
    x, weights, experts = int8(ROWS, WIDTH), int8(3, WIDTH, COLUMNS), torch.tensor([0, 0, 2, 2, 2])
    scale, row_scale = torch.rand(3, COLUMNS) / 100, torch.rand(ROWS)
    options = {"scale": [scale.npu()], "per_token_scale": [row_scale.npu()], "output_dtype": torch.float16}
    options |= {"group_list": torch.tensor([2, 0, 3]).npu(), "group_list_type": 1, "group_type": 0, "split_item": 2}
    (result,) = torch_npu.npu_grouped_matmul([x.npu()], [weights.npu()], **options)
    products = torch.einsum("rw,rwc->rc", x.float(), weights[experts].float())
    close(result, products * scale[experts] * row_scale[:, None])


def test_a_product_with_an_int4_weight():
    x, weight, scale = half(ROWS, WIDTH), torch.randint(-8, 8, (WIDTH, COLUMNS), dtype=torch.int32), half(COLUMNS) / 8
    pack = torch_npu.npu_convert_weight_to_int4pack
    for packed in (pack(weight.npu()), pack(weight.T.contiguous().npu()).T):
        result = torch_npu.npu_weight_quant_batchmatmul(x.npu(), packed, scale.npu())
        close(result, x.float() @ (weight * scale.float()), 2e-2)
