"""add stands for every pointwise op here: it exercises the generated forms, promotion and host scalars."""

import itertools

import pytest
import torch
from helpers import assert_matches, operators_in, simulator_only, two_devices

from npu_tools import sim

DTYPES = [torch.bool, torch.uint8, torch.int32, torch.int64, torch.half, torch.bfloat16, torch.float, torch.double]
FORMS = {
    "functional": lambda a, b, alpha: torch.add(a, b, alpha=alpha),
    "reversed": lambda a, b, alpha: torch.add(b, a, alpha=alpha),
    "in place": lambda a, b, alpha: a.clone().add_(b, alpha=alpha),
    "out": lambda a, b, alpha: torch.add(a, b, alpha=alpha, out=a.new_empty(0, dtype=torch.float)),
}


def outcome(function, *arguments):
    try:
        return function(*arguments)
    except RuntimeError as error:
        return str(error).splitlines()[0]


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("dtype", [*DTYPES, torch.cfloat], ids=str)
def test_promotion_broadcasting_and_errors(form, dtype):
    others = [(torch.rand(shape) * 9).to(t) for t in DTYPES for shape in [(), (3,), (2, 1, 1), (4,)]]
    for shape, other, alpha in itertools.product([(2, 3), (), (0, 3)], [*others, 2, 2.5, True, 1j], [1, 2, 0.5]):
        a = (torch.rand(shape) * 9).to(dtype)
        expected = outcome(FORMS[form], a, other, alpha)
        is_tensor = isinstance(other, torch.Tensor)
        for moved in ([other.npu()] if is_tensor else []) + ([] if is_tensor and other.dim() else [other]):
            actual = outcome(FORMS[form], a.npu(), moved, alpha)
            if isinstance(expected, str):
                assert isinstance(actual, str) and (expected in actual or "BComplex32" in expected)  # aclnn lacks it
            else:
                assert_matches(actual, expected)


def test_strided_out():
    out = torch.zeros(3, 4, device="npu")
    torch.add(torch.ones(2, 3).npu(), 1, out=out[:, ::2].t())
    assert out.tolist() == [[2, 0, 2, 0]] * 3


def test_a_number_keeps_its_precision():
    assert (torch.tensor([1]).npu() + (2**62 + 1)).item() == 2**62 + 2
    assert (torch.tensor([1]).npu() + torch.tensor(1e-12, dtype=torch.double)).item() == 1 + 1e-12


@simulator_only
def test_each_form_is_one_operator():
    x = torch.ones(2, 3, dtype=torch.half).npu()
    with sim.trace() as calls:
        torch.add(x, x[0], alpha=2), x + 1, x.add_(x), x.add_(1)
    assert operators_in(calls) == ["aclnnAdd", "aclnnAdds", "aclnnInplaceAdd", "aclnnInplaceAdds"]
    matrix = {"dtype": "float16", "sizes": [2, 3], "strides": [3, 1]}
    row = {"dtype": "float16", "sizes": [3], "strides": [1]}
    assert next(c for c in calls if c["call"] == "aclnnAdd")["args"] == [matrix, row, 2, matrix]


@two_devices
def test_mixed_devices():
    x = torch.ones(2, device="npu:0")
    for mix in (
        lambda: x + torch.ones(2),
        lambda: x + torch.ones(2, device="npu:1"),
        lambda: torch.add(x, x, out=torch.ones(2)),
        lambda: torch.ones(()).add_(x[0]),
    ):
        with pytest.raises(RuntimeError, match="same device"):
            mix()


@pytest.mark.parametrize("function", [torch.add, torch.sub, torch.mul, torch.div])
def test_the_loop_for_small_operands_gives_the_bits_of_aten(function):
    special = torch.tensor([0.0, -0.0, 1e-45, 1.0, -3.0, 3e38, float("inf"), float("nan")])
    for a, b in [torch.cartesian_prod(special, special).t().contiguous(), torch.randn(2, 256), torch.randn(2, 257)]:
        actual, expected = function(a.npu(), b.npu()).cpu(), function(a, b)
        assert torch.equal(*(x.masked_fill(x.isnan(), 7).view(torch.int32) for x in (actual, expected)))


@pytest.mark.parametrize(
    "function",
    [lambda x: x + 0.1, lambda x: x * 1e-3, lambda x: x * 1e39, lambda x: x / 0.3, lambda x: x - 7, torch.Tensor.half],
)
def test_and_so_it_does_with_numbers_and_casts(function):
    special = torch.tensor([0.0, -0.0, 1e-45, 6e-8, 1.00048828125, 65520.0, 3e38, float("inf")])
    for x in (special, torch.randn(256), torch.randn(257)):
        assert torch.equal(*(y.nan_to_num(7).view(torch.int16) for y in (function(x.npu()).cpu(), function(x))))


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
