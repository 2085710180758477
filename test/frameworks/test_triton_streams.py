"""A launch is work on the current stream."""

import pytest
import torch
from triton_kernels import add, checked, copy, hold, ready, unchecked  # noqa: F401

pytestmark = [checked, unchecked]


def test_kernels_and_operators_alternate():
    x = ready(8)
    for _ in range(20):
        x.sub_(0.5)
        add[(1,)](x, x, x, 8, 8)
    assert x.tolist() == [1] * 8


@pytest.mark.parametrize("wait", ["copy", "empty_cache"])
def test_a_kernel_waits_behind_a_collective_while_the_host_goes_on(hold, wait):  # noqa: F811
    x = ready(8)
    hold(x)
    add[(1,)](x, x, x, 8, 8)
    y = x + 1
    assert not torch.npu.current_stream().query()
    if wait == "empty_cache":  # which waits with the GIL held
        torch.npu.empty_cache()
    assert y.tolist() == [3] * 8


def test_a_queued_failure_is_reported_by_the_next_wait(hold):  # noqa: F811
    x = ready(8)
    hold(x)
    copy[(1,)](x, x, 1 << 40, 1, 8)
    with pytest.raises(RuntimeError, match=r"(?s)invalid access.*program \(0, 0, 0\).*triton_kernels.py:\d+"):
        torch.npu.current_stream().synchronize()
