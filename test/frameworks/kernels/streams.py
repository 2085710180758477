"""A launch is work on the current stream."""

import pytest
import torch
import torch.distributed as dist
from common import add, copy, ready

from npu_tools import sim


@pytest.fixture(scope="module")
def hold():
    """Gives a function that keeps the current stream busy for a while."""
    dist.init_process_group("hccl", store=dist.HashStore(), rank=0, world_size=1)

    def hold(tensor):
        with sim.delay_collective(0.3):
            dist.all_reduce(tensor)
            torch.npu.current_stream().npu_stream  # noqa: B018  (empties torch_npu's own queue)

    yield hold
    dist.destroy_process_group()


def test_kernels_and_operators_alternate():
    x = ready(8)
    for _ in range(20):
        x.sub_(0.5)
        add[(1,)](x, x, x, 8, 8)
    assert x.tolist() == [1] * 8


@pytest.mark.parametrize("wait", ["copy", "empty_cache"])
def test_a_kernel_waits_behind_a_collective_while_the_host_goes_on(hold, wait):
    x = ready(8)
    hold(x)
    add[(1,)](x, x, x, 8, 8)
    y = x + 1
    assert not torch.npu.current_stream().query()
    if wait == "empty_cache":  # which waits with the GIL held
        torch.npu.empty_cache()
    assert y.tolist() == [3] * 8


def test_a_queued_failure_is_reported_by_the_next_wait(hold):
    x = ready(8)
    hold(x)
    copy[(1,)](x, x, 1 << 40, 1, 8)
    with pytest.raises(RuntimeError, match=r"(?s)invalid access.*program \(0, 0, 0\).*common.py:\d+"):
        torch.npu.current_stream().synchronize()
