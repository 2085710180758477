"""Chapter 12: PyTorch's database of operators, against the toy. Choose one with `-k`, as in `-k "mul or conv2d"`."""

import itertools

import pytest
import torch
from torch.utils._pytree import tree_map_only

import toy_chapters

NAME = toy_chapters.load()

from torch.testing._internal.common_methods_invocations import op_db  # noqa: E402  (it looks for devices)

SAMPLES = 3
KNOWN_FAILURES = {
    "the toy has no compressed sparse layouts": "sparse.mm.reduce sparse.sampled_addmm",
    "the toy draws other numbers than the CPU": "randint randn",
}


def is_comparable(op):
    """PyTorch's own comparison with the CPU leaves out the ops whose results are random or undefined."""
    is_left_out = any(getattr(each, "test_name", None) == "test_compare_cpu" for each in op.decorators)
    return op.supports_dtype(torch.float32, "cpu") and not is_left_out and not op.name.startswith("jiterator")  # CUDA's


def case(op):
    reasons = [reason for reason, names in KNOWN_FAILURES.items() if op.full_name in names.split()]
    return pytest.param(op, id=op.full_name, marks=[pytest.mark.xfail(reason=reason) for reason in reasons])


@pytest.mark.filterwarnings("ignore")  # the samples use what is deprecated on purpose
@pytest.mark.parametrize("op", [case(op) for op in op_db if is_comparable(op)])
def test_matches_the_cpu(op):
    for sample in itertools.islice(op.sample_inputs(NAME, torch.float32), SAMPLES):
        args, kwargs = tree_map_only(torch.Tensor, torch.Tensor.cpu, ((sample.input, *sample.args), sample.kwargs))
        expected = op(*args, **{key: "cpu" if key == "device" else value for key, value in kwargs.items()})
        actual = op(sample.input, *sample.args, **sample.kwargs)
        torch.testing.assert_close(actual, expected, check_device=False, equal_nan=True, rtol=1e-3, atol=1e-3)
