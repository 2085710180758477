"""What the tests of Ascend C share."""

import functools
from pathlib import Path

import pytest
import torch
from helpers import OURS_FIRST, ROOT, runs_under

from npu_tools import ascendc

KERNELS = Path(__file__).parent / "kernels"
CACHE = {"XDG_CACHE_HOME": str(ROOT / "build/cache")}

checked = runs_under("--check --chip 910B", clients=OURS_FIRST, strict=False, **CACHE)
unchecked = runs_under(slow=True, strict=False, **CACHE)
_segments = []


@functools.cache
def kernels(name):
    return ascendc.load(KERNELS / f"{name}.cpp")


def line_with(name, mark):
    """The place of the line that ends in this comment."""
    path = KERNELS / f"{name}.cpp"
    (number,) = (i for i, line in enumerate(path.read_text().splitlines(), 1) if line.endswith(f"// {mark}"))
    return f"{path}:{number}"


def unwritten(count):
    """torch_npu's allocator does not say when it recycles a block, so this takes a segment of its own."""
    _segments.append(torch.empty(8 << 20, device="npu"))
    return _segments[-1][:count]


def reports(pattern):
    return pytest.raises(RuntimeError, match="(?s)" + pattern)
