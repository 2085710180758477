"""What holds for all work on a stream: a bound on the queue, one report of a failure, no executor left behind."""

import ctypes
from ctypes import byref, c_double, c_int64, c_uint64, c_void_p

import numpy as np
import pytest
import torch
import torch.distributed as dist
from acl import call, download, fails, get, plan, resident, tensor, view
from helpers import (
    in_a_fresh_process,
    run_function,
)

from npu_tools import sim

pytestmark = pytest.mark.simulator
alone = in_a_fresh_process(backend=False, fork=False, NPU_BACKEND_RUNTIME=None)


def start():
    call("aclInit", None)
    call("aclrtSetDevice", 0)


@in_a_fresh_process()
def test_launches_wait_behind_a_slow_collective():
    dist.init_process_group("hccl", store=dist.HashStore(), rank=0, world_size=1)
    x = torch.zeros(4, device="npu")
    with sim.delay_collective(1.5):
        dist.all_reduce(x)
    reduced = torch.npu.current_stream().record_event()
    for _ in range(8200):
        x.add_(1)
    assert reduced.query() and x.tolist() == [8200] * 4


@alone
def test_executors_that_are_never_launched_are_freed():
    start()
    x, address = tensor(np.zeros(8, np.float32))
    _, oldest = plan("aclnnInplaceOne", x)
    for _ in range(12_000):
        plan("aclnnInplaceOne", x)
    before = resident()
    for _ in range(40_000):
        _, newest = plan("aclnnInplaceOne", x)
    assert resident() - before < 4 << 20
    with fails(161002, "not a live executor"):
        call("aclnnInplaceOne", None, 0, oldest, None)
    call("aclnnInplaceOne", None, 0, newest, None)
    assert download(address, 8).tolist() == [1] * 8


@alone
def test_nor_do_they_keep_freed_memory():
    start()
    before = resident()
    for _ in range(16):
        address = get("aclrtMalloc", 16 << 20, 0)
        call("aclrtMemset", address, 16 << 20, 1, 16 << 20)
        plan("aclnnInplaceOne", view(address, [8], 8))
        call("aclrtFree", address)
    assert resident() - before < 48 << 20


@pytest.mark.parametrize(("client", "task_queue"), [("npu_backend", 0), ("torch_npu", 0), ("torch_npu", 1)])
def test_a_failed_launch_is_raised_once(client, task_queue):
    def program():
        x = torch.ones(4, device="npu")
        with pytest.raises(RuntimeError, match="507035"):
            x.index_select(0, torch.tensor([4]).npu()).cpu()
        torch.npu.synchronize()
        assert x.tolist() == [1] * 4

    run_function(program, client=client, TASK_QUEUE_ENABLE=task_queue)


@alone
def test_packages_of_version_1_run_and_those_of_a_later_version_are_refused():
    start()

    class Tensor(ctypes.Structure):
        _fields_ = (
            ("data", ctypes.POINTER(ctypes.c_float)),
            ("sizes", c_void_p),
            ("rank", c_int64),
            ("numel", c_int64),
            ("dtype", ctypes.c_int),
        )

    class Value(ctypes.Structure):
        _fields_ = (("tensors", ctypes.POINTER(Tensor)), ("rest", c_int64 * 7), ("real", c_double))

    class Argument(ctypes.Structure):
        _fields_ = (
            ("kind", ctypes.c_int32),
            ("use", ctypes.c_int32),
            ("pointer", c_void_p),
            ("integer", c_int64),
            ("real", c_double),
        )

    callback = ctypes.CFUNCTYPE(c_void_p, ctypes.POINTER(Value), c_uint64)

    @callback
    def fill(values, count):
        for i in range(values[1].tensors[0].numel):
            values[1].tensors[0].data[i] = values[0].real

    out, address = tensor(np.zeros(3, np.float32))
    arguments = (Argument * 2)(Argument(kind=7, real=2.5), Argument(kind=0, use=1, pointer=out))
    check, size, executor = callback(lambda *_: None), c_uint64(), c_void_p()
    call("npusimPlanCustom", b"aclnnOld", arguments, 2, check, fill, byref(size), byref(executor))
    call("npusimLaunchCustom", b"aclnnOld", None, 0, executor, None)
    assert download(address, 3).tolist() == [2.5] * 3
    with fails(500000, "version 99 of npusim_op.h"):
        call("npusimAcceptCustom", b"aclnnNew", 99)
