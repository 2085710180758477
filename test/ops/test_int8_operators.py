"""The vendor's int8 and int4 operators, against plain formulas."""

import itertools

import pytest
import torch
from helpers import runs_under, torch_npu
from torch.nn import functional as F
from torch.testing import assert_close

pytestmark = runs_under("--check --chip 910B")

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


def test_one_dynamic_scale_for_a_tensor():
    x = half(ROWS, WIDTH)
    y, scale = torch_npu.npu_dynamic_quant(x.npu(), quant_mode="pertensor")
    close(scale * 127, x.abs().max().view(1))
    rounds_to(y, x.float() / scale.cpu())


def a_norm_of_a_sum():
    a, b, gamma = half(ROWS, WIDTH), half(ROWS, WIDTH), half(WIDTH)
    return [x.npu() for x in (a, b, gamma)], a + b, F.rms_norm(a.float() + b, [WIDTH], gamma.float(), 1e-6)


def test_a_norm_with_static_scales():
    (inputs, expected, normed), scale = a_norm_of_a_sum(), torch.rand(WIDTH) / 10 + 0.05
    y, _, total = torch_npu.npu_add_rms_norm_quant(*inputs, scale.npu(), None)
    rounds_to(y, normed / scale)
    close(total, expected)


def test_a_norm_with_dynamic_scales():
    inputs, expected, normed = a_norm_of_a_sum()
    y, _, total, scale, _ = torch_npu.npu_add_rms_norm_dynamic_quant(*inputs, output_mask=[True, False])
    close(total, expected)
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


def test_packed_scales_keep_ten_bits_of_the_mantissa():
    scale = torch.rand(COLUMNS)
    low_words = torch_npu.npu_trans_quant_param(scale.npu()).cpu().int()
    assert torch.equal(low_words, scale.view(torch.int32) >> 13 << 13)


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
    x, weight, scale = half(ROWS, WIDTH), int4(WIDTH, COLUMNS), half(COLUMNS) / 8
    for packed, precision in itertools.product((pack(weight), pack(weight.T.contiguous()).T), (0, 1)):
        result = torch_npu.npu_weight_quant_batchmatmul(x.npu(), packed, scale.npu(), inner_precise=precision)
        close(result, x.float() @ (weight * scale.float()), 2e-2)


def int4(*shape):
    return torch.randint(-8, 8, shape, dtype=torch.int32)


def pack(values):
    return torch_npu.npu_convert_weight_to_int4pack(values.flatten(0, -2).npu()).view(*values.shape[:-1], -1)


def unpack(words):
    nibbles = torch.stack([words.cpu() >> shift & 15 for shift in range(0, 32, 4)], -1).flatten(-2)
    return torch.where(nibbles > 7, nibbles - 16, nibbles)


def test_conversions_to_and_from_int4():
    x, scale = 4 * half(ROWS, WIDTH), torch.rand(WIDTH) + 0.5
    words = torch_npu.npu_quantize(x.float().npu(), scale.npu(), None, torch.quint4x2, -1, False)
    assert_close(unpack(words).float(), (x * scale).clamp(-8, 7), rtol=0, atol=0.51)
    close(torch_npu.npu_anti_quant(words, scale.npu(), src_dtype=torch.quint4x2), unpack(words) * scale)
    words, step = torch_npu.npu_dynamic_quant(x.npu(), dst_type=torch.quint4x2)
    close(step * 7, x.abs().amax(-1))
    assert_close(unpack(words).float(), x / step.cpu()[:, None], rtol=0, atol=0.51)
    values = unpack(torch_npu.npu_dynamic_quant_asymmetric(x.npu(), dst_type=torch.quint4x2)[0])
    assert values.amin(-1).tolist() == [-8] * ROWS and values.amax(-1).tolist() == [7] * ROWS


def test_a_product_of_int4():
    x, weight, scale, row_scale = int4(ROWS, WIDTH), int4(WIDTH, COLUMNS), torch.rand(COLUMNS) / 10, torch.rand(ROWS)
    for packed in (pack(weight), pack(weight.T.contiguous()).T):
        options = {"pertoken_scale": row_scale.npu(), "output_dtype": torch.float16}
        result = torch_npu.npu_quant_matmul(pack(x), packed, scale.npu(), **options)
        close(result, x @ weight * scale * row_scale[:, None])


def test_a_product_of_int8_by_int4():
    x, weight, scale, row_scale = int8(ROWS, 512), int4(512, COLUMNS), half(2, COLUMNS).float(), torch.rand(ROWS, 1)
    restored = weight * scale.repeat_interleave(256, 0)
    packed = torch_npu.npu_trans_quant_param(scale.flatten().npu()).view(2, COLUMNS)
    options = {"offset": 8 * restored.sum(0).npu(), "pertoken_scale": row_scale.npu(), "group_sizes": [0, 0, 256]}
    result = torch_npu.npu_quant_matmul(x.npu(), pack(weight), packed, output_dtype=torch.float16, **options)
    close(result, x.float() @ restored * row_scale, 1e-2)


def test_a_product_of_int8_by_int4_with_no_depth():
    x, weight = torch.empty(2, 0, dtype=torch.int8).npu(), torch.empty(0, 1, dtype=torch.int32).npu()
    options = {
        "offset": torch.ones(8).npu(),
        "pertoken_scale": torch.full((2, 1), 3.0).npu(),
        "group_sizes": [0, 0, 256],
    }
    scale = torch.empty(0, 8, dtype=torch.int64).npu()
    result = torch_npu.npu_quant_matmul(x, weight, scale, output_dtype=torch.float16, **options)
    assert result.tolist() == [[3] * 8] * 2


@pytest.mark.parametrize("bits", ["8 by 8", "8 by 4", "4 by 4"])
def test_grouped_products_with_swiglu(bits):
    if bits != "8 by 8" and torch_npu.__version__.startswith("2.10."):
        pytest.skip("torch_npu 2.10 sizes the output as if int4 weights were not packed")
    x, weights, experts = int4(ROWS, WIDTH), int4(3, WIDTH, COLUMNS), torch.tensor([0, 0, 2, 2, 2])
    scale, row_scale, smooth = half(3, COLUMNS).float() / 64, torch.rand(ROWS), torch.rand(3, COLUMNS // 2)
    restored = weights * scale[:, None]
    gate, up = (torch.einsum("rw,rwc->rc", x.float(), restored[experts]) * row_scale[:, None]).chunk(2, -1)
    expected = F.silu(gate) * up * (smooth[experts] if bits == "4 by 4" else 1)
    rows, weight, options = {
        "8 by 8": (x.char().npu(), weights.char().npu(), {}),
        "8 by 4": (x.char().npu(), pack(weights), {"weight_assist_matrix": [8 * restored.sum(1).npu()]}),
        "4 by 4": (pack(x), pack(weights), {"smooth_scale": smooth.npu()}),
    }[bits]
    scale = scale.view(torch.uint32).long() if bits == "8 by 4" else scale
    arguments = rows, [weight], [scale.npu()], row_scale.npu(), torch.tensor([2, 2, 5]).npu()
    y, step = torch_npu.npu_grouped_matmul_swiglu_quant_v2(*arguments, **options)
    close(step * 127, expected.abs().amax(-1))
    rounds_to(y, expected / step.cpu()[:, None])
