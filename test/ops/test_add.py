"""add stands for every pointwise op here: it exercises the generated forms, promotion and host scalars."""

import itertools

import pytest
import torch
from helpers import assert_matches, operators_in, two_devices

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


@pytest.mark.simulator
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
