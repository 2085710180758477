"""Ctrl-C ends every wait behind a collective that is stuck."""

import datetime
import os
import signal
import threading

import pytest
import torch
import torch.distributed as dist
from helpers import in_a_fresh_process

import npu_backend
from npu_tools import sim

pytestmark = pytest.mark.simulator


def stuck():
    """Gives a tensor whose stream waits for a collective, and a pinned one."""
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
    dist.init_process_group("hccl", store=dist.HashStore(), rank=0, world_size=1)
    x, pinned = torch.ones(4, device="npu"), torch.ones(4).pin_memory()
    torch.empty(30 << 20, dtype=torch.uint8, device="npu")
    with sim.delay_collective(600):
        dist.all_reduce(x)
    return x, pinned


def for_ever(launch):
    while True:
        launch()


def interrupt(wait):
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        wait()


@in_a_fresh_process(NPU_SIM_MEMORY="64M", NPU_SIM_DEVICES=2, timeout=60)
def test_waits():
    x, pinned = stuck()
    interrupt(torch.npu.empty_cache)
    interrupt(lambda: torch.empty(50 << 20, dtype=torch.uint8, device="npu"))
    interrupt(lambda: x.to("npu:1"))
    interrupt(lambda: pinned.npu())
    interrupt(lambda: torch.npu.Stream("npu:1").wait_stream(torch.npu.current_stream()))
    interrupt(torch.npu.current_stream().synchronize)
    interrupt(dist.barrier)
    assert torch.npu.memory_allocated() > 0
    without_rank_0 = npu_backend._C.create_hccl_backend(dist.HashStore(), 1, 2, datetime.timedelta(seconds=600))
    interrupt(lambda: without_rank_0.allreduce([x]))
    interrupt(dist.destroy_process_group)
    os._exit(0)


@in_a_fresh_process(timeout=60)
def test_launches_that_fill_the_queue():
    x, pinned = stuck()
    interrupt(lambda: for_ever(lambda: x.add_(1)))
    interrupt(lambda: for_ever(lambda: x.copy_(pinned, non_blocking=True)))
    interrupt(lambda: for_ever(lambda: dist.all_reduce(x.clone())))
    os._exit(0)
