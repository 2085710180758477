"""Calls on either side of each condition under which the simulator or the allocator takes a quicker way."""

import itertools

import pytest
import torch
from helpers import assert_matches
from torch.nn import functional as F


@pytest.mark.parametrize("function", [torch.add, torch.sub, torch.mul, torch.div])
def test_the_loop_for_small_operands_gives_the_bits_of_aten(function):
    special = torch.tensor([0.0, -0.0, 1e-45, 1.0, -3.0, 3e38, float("inf"), float("nan")])
    for a, b in [torch.cartesian_prod(special, special).t().contiguous(), torch.randn(2, 1024), torch.randn(2, 1025)]:
        actual, expected = function(a.npu(), b.npu()).cpu(), function(a, b)
        assert torch.equal(*(x.masked_fill(x.isnan(), 7).view(torch.int32) for x in (actual, expected)))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + 0.1,
        lambda x: x * 1e-3,
        lambda x: x * 1e39,
        lambda x: x / 0.3,
        lambda x: x - 7,
        torch.Tensor.half,
    ],
)
def test_and_so_it_does_with_numbers_and_casts(function):
    special = torch.tensor([0.0, -0.0, 1e-45, 6e-8, 1.00048828125, 65520.0, 3e38, float("inf")])
    for x in (special, torch.randn(1024), torch.randn(1025)):
        assert torch.equal(*(y.nan_to_num(7).view(torch.int16) for y in (function(x.npu()).cpu(), function(x))))


def test_the_loop_rounds_to_float16_as_aten_does():
    """Each float16, and the float32 numbers at and beside the midpoint that follows it."""
    halves = torch.arange(-(2**15), 2**15, dtype=torch.int16).view(torch.float16).float()
    nudged = halves.view(torch.int32)[:, None] + torch.tensor([0, 0xFFF, 0x1000, 0x1001], dtype=torch.int32)
    x = nudged.view(torch.float32).flatten()
    actual, expected = torch.cat([part.half() for part in x.npu().split(1024)]).cpu(), x.half()
    assert torch.equal(actual.isnan(), expected.isnan())
    assert torch.equal(*(y.masked_fill(y.isnan(), 7).view(torch.int16) for y in (actual, expected)))


def test_float32_copies_in_reused_host_memory():
    """The sizes go up and down, and their copies add up to more than is kept."""
    for rows in (300, 4, 9000, 20000, 17000, 300, 9000):
        a, b = torch.randint(-3, 4, (1024, rows)).half().t(), torch.randint(-3, 4, (2048, 8)).half()[::2]
        assert_matches(a.npu() @ b.npu(), (a.float() @ b.float()).half(), rtol=0, atol=0)


def test_the_shortcut_changes_no_result_and_hides_no_error():
    x = torch.randn(6)
    for _ in range(2):  # the first call of each teaches the shortcut
        y = x.npu()
        assert_matches(y.clone().lt_(y + 1), x.clone().lt_(x + 1))
        assert_matches(y < y + 1, x < x + 1)
        assert_matches(torch.add(y, y, out=y.double()), (x + x).double())
        assert_matches(torch.add(y, y, out=y.clone()), x + x)
        assert_matches(y + y.half(), x + x.half())
        with pytest.raises(RuntimeError, match="single memory location"):
            y[1:].add_(y[:-1])


@pytest.mark.parametrize("dtype", [torch.bool, torch.half, torch.float, torch.long, torch.complex64])
def test_cat(dtype):
    for rows, dim in itertools.product((2, 3000), range(-3, 3)):
        x = (torch.randn(rows, 3, 4) * 4).to(dtype)
        for join in (
            lambda x, dim=dim: torch.cat([x, x.flip(0), x.narrow(dim, 1, 1).contiguous()], dim),
            lambda x, dim=dim: torch.cat([x.narrow(dim, 1, 1), x], dim),
            lambda x, dim=dim: torch.cat([x, x.narrow(dim, 0, 0), x.ne(0)], dim),
        ):
            assert_matches(join(x.npu()), join(x), rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [torch.float, torch.half])
@pytest.mark.parametrize("beta", [0, 1, -0.5])
def test_addmm_of_one_row(dtype, beta):
    def run(addend, a, b):
        strided = a.new_empty(1, 10)[:, ::2]
        return torch.stack([torch.addmm(addend[::2], a, b, beta=beta, alpha=2, out=out) for out in (None, strided)])

    inputs = [torch.randn(shape).to(dtype) for shape in (10, (1, 3), (3, 5))]
    inputs[0][2] = torch.nan
    assert_matches(run(*(x.npu() for x in inputs)), run(*(x.float() for x in inputs)).to(dtype))


@pytest.mark.parametrize("dtype", [torch.float, torch.bfloat16])
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
@pytest.mark.parametrize(
    "options", [{}, {"stride": (2, 1), "padding": (1, 2)}, {"stride": 3}, {"dilation": 2}, {"groups": 2}]
)
def test_convolution_with_few_and_many_positions(dtype, layout, options):
    def results(*inputs):
        inputs = [x.requires_grad_() for x in inputs]
        y = F.conv2d(*inputs, **options)
        return y, *torch.autograd.grad(y, inputs, (torch.arange(y.numel()) % 7 - 3).view_as(y).to(y))

    for channels in (2, 64):
        x, weight = torch.randn(2, 4, 5, 6), torch.randn(channels, 4 // options.get("groups", 1), 2, 3)
        inputs = [x.to(dtype, memory_format=layout), weight.to(dtype), torch.randn(channels).to(dtype)]
        actual, expected = results(*(x.npu() for x in inputs)), results(*(x.float() for x in inputs))
        for a, e in zip(actual, expected, strict=True):
            assert_matches(a, e.to(dtype), rtol=1e-4 if dtype == torch.float else 1e-2, atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float, torch.half, torch.bfloat16])
@pytest.mark.parametrize("channels", [15, 16, 35])
def test_max_pooling_keeps_the_indices_of_ties_and_nan(dtype, channels):
    x = torch.tensor([-torch.inf] * 12 + [0, 0, 1, torch.nan], dtype=dtype)[torch.randint(16, (2, channels, 7, 8))]
    for options in (
        {"kernel_size": 3, "stride": 2, "padding": 1},
        {"kernel_size": 2, "dilation": 2, "ceil_mode": True},
    ):
        for a, e in zip(*(F.max_pool2d_with_indices(t, **options) for t in (x.npu(), x)), strict=True):
            assert_matches(a, e, rtol=0, atol=0)


@pytest.mark.parametrize("invert", [False, True])
def test_isin_of_one_few_and_many(invert):
    x = torch.tensor([[1.0, 2.5, torch.nan], [40.0, -1.0, 1.0]])
    for tests in (torch.tensor(1), torch.tensor([[torch.nan]]), torch.arange(0), torch.arange(5), torch.arange(50)):
        for elements in (x, x.t(), x[0, 0], x[1].long()):
            assert_matches(
                torch.isin(elements.npu(), tests.npu(), invert=invert), torch.isin(elements, tests, invert=invert)
            )


@pytest.mark.parametrize("shape", [(1, 1), (3, 5), (1, 4, 256), (1, 1025), (0, 5)])
def test_layer_norm_of_few_and_many_elements(shape):
    x, (weight, bias) = torch.randn(shape) + 10, torch.randn(2, shape[-1])
    for inputs in ((x, weight, bias), (x, weight, None), (x.mT.contiguous().mT, weight, bias)):
        on_npu = [t if t is None else t.npu() for t in inputs]
        results = (torch.native_layer_norm(t[0], shape[-1:], *t[1:], 1e-3) for t in (on_npu, inputs))
        for a, e in zip(*results, strict=True):
            assert_matches(a, e)


def test_arange_writes_through_strides():
    out = torch.zeros(12, device="npu")
    torch.arange(0.5, 2, 0.25, out=out[::2])
    assert out.tolist() == [0.5, 0, 0.75, 0, 1, 0, 1.25, 0, 1.5, 0, 1.75, 0]


def test_parked_blocks_keep_to_their_size_and_stream():
    sizes = [512 * i for i in range(1, 41)]
    with torch.npu.stream(torch.npu.Stream()):
        elsewhere = {x.data_ptr() for x in [torch.empty(size, dtype=torch.uint8, device="npu") for size in sizes]}
    for _ in range(2):
        live = [torch.full([size], i, dtype=torch.uint8, device="npu") for i, size in enumerate(sizes)]
        assert not elsewhere & {x.data_ptr() for x in live}
        assert [x.unique().tolist() for x in live] == [[i] for i in range(len(sizes))]
        del live


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("rows", [(1,), (2, 5)])
def test_a_large_weight_is_widened_in_parts(dtype, rows):
    x, weight = torch.randn(*rows, 300).to(dtype), torch.randn(1001, 300).to(dtype)
    for matrix in (weight.T, weight.T.contiguous()):
        torch.testing.assert_close(
            (x.npu() @ matrix.npu()).cpu(), (x.float() @ matrix.float()).to(dtype), rtol=1e-2, atol=1e-3
        )
