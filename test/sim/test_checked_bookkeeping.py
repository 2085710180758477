"""What checked mode keeps track of, for which one client is enough."""

import ctypes
import itertools

import acl
import numpy as np
import pytest
import torch
from helpers import OURS, runs_under
from hypothesis import given
from hypothesis import strategies as st

from npu_tools import sim

pytestmark = runs_under("--check", clients=OURS)

STREAMS, EVENTS, SIZE = 3, 2, 96


@st.composite
def views(draw):
    """Of elements of 1, 2 or 4 bytes. Slices, transposed or not, never overlap themselves."""
    dtype = draw(st.sampled_from([torch.int8, torch.int16, torch.int32]))
    rows = draw(st.sampled_from([1, 2, 3, 4]))
    cuts = [slice(draw(st.integers(0, n - 1)), draw(st.integers(1, n)), draw(st.integers(1, 4))) for n in (rows, 12)]
    flipped = draw(st.booleans())

    def take(flat):
        view = flat.view(rows, -1)[tuple(cuts)]
        return view.t() if flipped else view

    elements = take(torch.arange(SIZE // dtype.itemsize)).flatten().tolist()
    return (lambda memory: take(memory.view(dtype))), {
        e * dtype.itemsize + b for e in elements for b in range(dtype.itemsize)
    }


streams, events = st.integers(0, STREAMS - 1), st.integers(0, EVENTS - 1)
steps = st.one_of(
    st.tuples(st.sampled_from(["read", "write"]), streams, views()),
    st.tuples(st.just("write"), streams, views()),
    st.tuples(st.sampled_from(["record", "wait"]), streams, events),
    st.tuples(st.sampled_from(["sync stream", "sync event", "query"]), streams, events),
)


class Oracle:
    """Keeps, for everything, the whole set of accesses that come before it."""

    def __init__(self):
        self.accesses, self.host = [], set()
        self.streams, self.events = [set() for _ in range(STREAMS)], [set() for _ in range(EVENTS)]

    def races(self, action, stream, detail):
        before = self.streams[stream] | self.host
        if action in ("read", "write"):
            for number, (other, touched) in enumerate(self.accesses):
                if number not in before and "write" in (action, other) and touched & detail[1]:
                    return True
            self.streams[stream] = before | {len(self.accesses)}
            self.accesses.append((action, detail[1]))
        elif action == "record":
            self.events[detail] = before
        elif action == "wait":
            self.streams[stream] |= self.events[detail]
        else:
            self.host |= self.streams[stream] if action == "sync stream" else self.events[detail]
        return False


def test_verdicts_match_a_brute_force_oracle():
    verdicts = []

    @given(st.lists(steps, min_size=10, max_size=40))
    def check(program):
        torch.npu.synchronize()
        memory, oracle = torch.zeros(SIZE, dtype=torch.int8, device="npu"), Oracle()
        queues, marks = [torch.npu.Stream() for _ in range(STREAMS)], [torch.npu.Event() for _ in range(EVENTS)]
        torch.npu.synchronize()
        actions = {
            "read": lambda view: view[0](memory).neg(),
            "write": lambda view: view[0](memory).fill_(1),
            "record": lambda event: marks[event].record(),
            "wait": lambda event: marks[event].wait(),
            "sync stream": lambda _: torch.npu.current_stream().synchronize(),
            "sync event": lambda event: marks[event].synchronize(),
            "query": lambda event: marks[event].query(),
        }
        for action, stream, detail in program:
            verdicts.append(oracle.races(action, stream, detail))
            with torch.npu.stream(queues[stream]):
                if not verdicts[-1]:
                    actions[action](detail)
                    continue
                with pytest.raises(RuntimeError, match="race"):
                    actions[action](detail)
                oracle.races("sync stream", stream, None)  # the backend collects a failed launch's error

    check()
    torch.npu.synchronize()
    assert 50 < sum(verdicts) < len(verdicts) / 2


def heap_in_use():
    class Info(ctypes.Structure):
        _fields_ = [("fields", ctypes.c_size_t * 10)]

    info = ctypes.CDLL(None).mallinfo2
    info.restype = Info
    return info().fields[7]


def test_bookkeeping_stays_bounded():
    """With no synchronisation at all, and views that keep changing."""
    x, host = torch.zeros(4096, device="npu"), torch.zeros(64).pin_memory()
    queues, sizes = [torch.npu.current_stream(), torch.npu.Stream()], []
    for step in range(100_000):
        mine, other = queues[step % 2], queues[1 - step % 2]
        torch.npu.set_stream(mine)
        mine.wait_stream(other)
        x[step % 1009 : 2000 + step % 997 : 1 + step % 3].neg()
        if step % 50 == 0:
            x[:64].copy_(host, non_blocking=True)
        if step % 20_000 == 19_999:
            sizes.append(heap_in_use())
    torch.npu.set_stream(queues[0])
    torch.npu.synchronize()
    assert max(sizes[1:]) < sizes[0] + (2 << 20), sizes


def test_invalid_accesses():
    torch.npu.synchronize()
    host = np.zeros(16, np.float32)
    freed, live = acl.upload(host), acl.upload(host)
    acl.call("aclrtFree", freed)
    for misuse, cause in [
        (("aclrtMemcpy", host, 64, freed, 64, acl.D2H), r"no live allocation.*\n  freed, at .*acl.py:\d+"),
        (("aclrtFree", freed), r"freed twice\?\n  freed, at .*acl.py:\d+"),
        (("aclrtMemcpy", host, 64, live + 32, 64, acl.D2H), "past the end.*"),
    ]:
        with acl.fails(107000, rf"invalid access.*{cause}\n  this call, at .*acl.py:\d+\n  Fix"):
            acl.call(*misuse)
    far = torch.ones(16, device="npu:5")
    torch.npu.synchronize(0)
    with acl.fails(107000, "invalid access: device 0 touches memory of device 5 without peer access"):
        acl.call("aclrtMemcpyAsync", live, 64, far.data_ptr(), 64, acl.D2D, None)


def test_work_behind_a_collective():
    """It runs later, on another thread, and the verdict is the same."""
    dist = torch.distributed
    dist.init_process_group("hccl", store=dist.HashStore(), rank=0, world_size=1)
    x = torch.ones(8, device="npu")
    for delay in itertools.chain([0] * 20, [0.2]):
        with sim.delay_collective(delay):
            work = dist.all_reduce(x, async_op=True)
        with pytest.raises(RuntimeError, match=r"(?s)race.*HcclAllReduce.*test_checked_bookkeeping.py.*wait\(\)"):
            x.sum()
        work.wait()
        assert sum((x + 1).sum() for _ in range(3)).item() == 48
    with sim.delay_collective(0.2):
        dist.all_reduce(x)
    with pytest.raises(RuntimeError, match=r"(?s)uninitialized.*aclnnExp.*test_checked_bookkeeping.py"):
        torch.empty_like(x).exp().cpu()
    with pytest.raises(RuntimeError, match=r"(?s)uninitialized.*HcclAllReduce"):
        dist.all_reduce(torch.empty_like(x))
        torch.npu.synchronize()
    dist.destroy_process_group()
