"""What `--check --chip 910B` must find, and the correct kernels beside each."""

import inspect
import re
from pathlib import Path

import pytest
import torch
import triton
import triton.language as tl
from triton_kernels import add, checked, copy, hold, ready  # noqa: F401

pytestmark = checked

LOAD_LINE = inspect.getsourcelines(copy.fn)[1] + 3
_segments = []


def unwritten(count):
    """torch_npu's allocator does not say when it recycles a block, so this takes a segment of its own."""
    _segments.append(torch.empty(8 << 20, device="npu"))
    return _segments[-1][:count]


def peak_memory():
    return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0]) << 10


def reports(pattern):
    return pytest.raises(RuntimeError, match="(?s)" + pattern)


@pytest.fixture(autouse=True)
def _quiet():
    yield
    torch.npu.synchronize()


def test_an_access_that_leaves_its_tensor():
    short, long = ready(20), ready(24)
    place = rf"program \(2, 0, 0\) of the Triton kernel copy, at \S*triton_kernels.py:{LOAD_LINE}\n"
    with reports(f"invalid access: a load .* element 20 of source, which spans 20.*{place}"):
        copy[(3,)](short, long, 0, 1, 8)
    with reports("invalid access: a load .* element -1 of source"):
        copy[(1,)](long[4:], long, -1, 1, 8)
    with reports("invalid access: a store .* element 8 of target"):
        copy[(2,)](long, long[:8], 0, 1, 8)


def test_only_the_elements_that_a_kernel_writes_are_written():
    x = unwritten(64)
    copy[(2,)](ready(64), x, 0, 2, 16)
    assert x[::2].sum().item() == 32
    copy[(2,)](x, ready(64), 0, 2, 16)
    with reports("uninitialized.*aclnn"):
        x.sin()
    with reports("uninitialized.*Triton kernel copy.*bugs.py"):
        copy[(1,)](x, ready(64), 0, 1, 2)


def test_a_kernel_may_read_what_it_has_written():
    @triton.jit
    def kernel(source, scratch, target):
        copy(source, scratch, 0, 1, 8)
        copy(scratch, target, 0, 1, 8)

    target = unwritten(8)
    kernel[(1,)](ready(8), unwritten(8), target)
    assert target.sum().item() == 8


def test_streams_race_only_on_the_same_elements():
    source, x = ready(16), ready(16)
    with torch.npu.stream(torch.npu.Stream()):
        copy[(1,)](source, x, 0, 2, 8)
    copy[(1,)](source, x, 1, 2, 8)
    with reports("race.*written by the Triton kernel copy.*bugs.py.*read by aclnnSin"):
        x.sin()
    with reports("race.*written by the Triton kernel copy.*read by the Triton kernel add"):
        add[(1,)](x, x, source, 16, 16)


def test_a_queued_kernel_races_on_what_it_may_store_to(hold):  # noqa: F811
    source, x, held = ready(8), ready(8), ready(8)
    hold(held)
    copy[(1,)](source, x, 0, 1, 8)
    with torch.npu.stream(torch.npu.Stream()):
        source.sin()
        with reports("race.*written by the Triton kernel copy"):
            x.sin()


def test_the_chips_limits():
    x = ready(49153)
    with reports("refused by the 910B profile: programs is 65536.*coreDim"):
        add[(256, 256)](x, x, x, 0, 1)
    add[(256, 256)](x, x, x, 0, 1, enable_auto_blockify=True)
    copy[(1,)](x, x, 0, 1, 49152)
    with pytest.raises(triton.OutOfResources, match=r"needs at least 196612 bytes.*ub overflow"):
        copy[(1,)](x, x, 0, 1, 49153)
    tuned = triton.autotune([triton.Config({"BLOCK": size}) for size in (32768, 16384)], key=[])(add)
    tuned[(1,)](x, x, ready(8), 8)
    assert tuned.best_config.kwargs == {"BLOCK": 16384}


def test_what_is_remembered_grows_with_the_data_and_not_with_the_grid():
    @triton.jit
    def share(out, weights, N: tl.constexpr):
        number = tl.program_id(0)
        tl.store(out + number, 1 / tl.sum(tl.load(weights + (number + 2 * tl.arange(0, N)) % (2 * N))))

    weights, out = ready(4096), ready(4096)
    share[(64,)](out, weights, 2048)
    before = peak_memory()
    share[(2048,)](out, weights, 2048)
    assert peak_memory() - before < 64 << 20 and out[:2048].unique().tolist() == [1 / 2048]
