"""The simulator's C interface, used directly and misused."""

import concurrent.futures
import ctypes
import functools
import signal
from ctypes import c_float, c_int32, c_void_p

import acl
import numpy as np
import pytest
import torch
from acl import D2D, D2H, H2D, call, fails, get
from helpers import (
    in_a_fresh_process,
)

pytestmark = pytest.mark.simulator
ONES = np.ones(8, np.float32)


def on_a_new_thread(test):
    """The backend remembers which device it set on a thread, so these tests keep off the threads that it uses."""

    @functools.wraps(test)
    def wrapper(*arguments, **options):
        torch.npu.init()
        with concurrent.futures.ThreadPoolExecutor(1) as thread:
            thread.submit(call, "aclrtSetDevice", 4).result()
            thread.submit(test, *arguments, **options).result()

    return wrapper


def alone(**options):
    """For a test in a process that has only the C interface."""
    return in_a_fresh_process(backend=False, fork=False, NPU_BACKEND_RUNTIME=None, **options)


@alone()
def test_life_cycle():
    assert get("aclrtGetDeviceCount", kind=ctypes.c_uint32) == 8
    with fails(100001, "aclInit"):
        call("aclrtSetDevice", 0)
    call("aclInit", None)
    with fails(100002):
        call("aclInit", None)
    with fails(107002, "no device"):
        get("aclrtMalloc", 8, 0)
    with fails(107001, "no device 8"):
        call("aclrtSetDevice", 8)
    call("aclrtSetDevice", 1)
    stream, event = get("aclrtCreateStream"), get("aclrtCreateEvent")
    call("aclrtResetDevice", 1)
    with fails(107002):
        get("aclrtGetDevice")
    with fails(107017):
        call("aclrtSynchronizeStream", stream)
    call("aclFinalize")
    with fails(100037):
        call("aclFinalize")
    call("aclrtDestroyEvent", event)


@alone(status=-signal.SIGSEGV)
def test_the_host_cannot_read_device_memory():
    call("aclInit", None)
    call("aclrtSetDevice", 0)
    ctypes.string_at(get("aclrtMalloc", 8, 0), 1)


@alone(NPU_SIM_MEMORY="4G")
def test_capacity_is_per_device_and_untouched_pages_are_free():
    call("aclInit", None)
    before = acl.resident()
    for device in range(8):
        call("aclrtSetDevice", device)
        address = get("aclrtMalloc", 3 << 30, 0)
        call("aclrtMemset", address + (1 << 30), 8, 1, 8)
        assert acl.memory_info() == ((1 << 30) - 32, 4 << 30)
        with fails(207001, "free"):
            get("aclrtMalloc", 1 << 30, 0)
    assert acl.resident() - before < 64 << 20
    for _ in range(100):  # more than the range of addresses holds at once
        call("aclrtFree", address)
        address = get("aclrtMalloc", 3 << 30, 0)


@on_a_new_thread
def test_contexts():
    default = get("aclrtGetCurrentContext")
    other = get("aclrtCreateContext", 5)
    assert get("aclrtGetDevice", kind=c_int32) == 5
    call("aclrtDestroyContext", other)
    with fails(107002):
        get("aclrtGetDevice")
    with fails(107017):
        call("aclrtSetCurrentContext", other)
    call("aclrtSetCurrentContext", default)
    assert get("aclrtGetDevice", kind=c_int32) == 4
    with concurrent.futures.ThreadPoolExecutor(1) as thread, fails(107002):
        thread.submit(get, "aclrtCreateStream").result()


@on_a_new_thread
def test_copies_and_fills():
    values = np.arange(64, dtype=np.float32)
    source, target = acl.upload(values), acl.upload(np.zeros_like(values))
    pinned, stream = get("aclrtMallocHost", 256), get("aclrtCreateStream")
    call("aclrtMemcpyAsync", target, 256, source + 64, 128, D2D, stream)
    call("aclrtMemsetAsync", target + 4, 4, 0, 4, stream)
    call("aclrtMemcpyAsync", pinned, 256, target, 256, D2H, stream)
    call("aclrtSynchronizeStream", stream)
    assert np.frombuffer(ctypes.string_at(pinned, 256), np.float32).tolist() == [16, 0, *range(18, 48)] + [0] * 32


@on_a_new_thread
def test_misuse_of_memory():
    address = acl.upload(ONES)
    for status, cause, name, *arguments in [
        (100000, "size is 0", "aclrtMalloc", ctypes.byref(c_void_p()), 0, 0),
        (100000, "null", "aclrtMalloc", None, 8, 0),
        (207001, "requested", "aclrtMalloc", ctypes.byref(c_void_p()), -1, 0),
        (100000, "do not fit", "aclrtMemcpy", address, 8, ONES, 32, H2D),
        (107000, "past the end", "aclrtMemcpy", address + 4, 32, ONES, 32, H2D),
        (107000, "not a host address", "aclrtMemcpy", address, 32, ONES, 32, D2H),
        (107000, "not a device address", "aclrtMemcpy", ONES, 32, ONES, 32, H2D),
        (107000, "not a host address", "aclrtMemcpy", address, 32, None, 32, H2D),
        (100000, "no copy kind", "aclrtMemcpy", address, 32, ONES, 32, 7),
        (107008, "aligned", "aclrtMemcpyAsync", address + 4, 4, address, 4, D2D, None),
        (107000, "past the end", "aclrtMemset", address, 64, 0, 64),
        (107000, "not the start", "aclrtFree", address + 4),
        (107000, "not the start", "aclrtFreeHost", address),
    ]:
        with fails(status, cause):
            call(name, *arguments)
    call("aclrtFree", address)
    with fails(107000, "freed twice"):
        call("aclrtFree", address)
    with fails(107000, "no live allocation"):
        acl.download(address, 8)


@on_a_new_thread
def test_peer_access():
    far = acl.upload(ONES)
    call("aclrtSetDevice", 5)
    near = acl.upload(ONES * 0)
    with fails(107000, "without peer access"):
        call("aclrtMemcpyAsync", near, 32, far, 32, D2D, None)
    assert get("aclrtDeviceCanAccessPeer", 5, 4, kind=c_int32) == 1
    call("aclrtDeviceEnablePeerAccess", 4, 0)
    call("aclrtMemcpyAsync", near, 32, far, 32, D2D, None)
    call("aclrtDeviceDisablePeerAccess", 4)
    call("aclrtSynchronizeDevice")
    assert acl.download(near, 8).tolist() == [1] * 8


@on_a_new_thread
def test_streams_and_events():
    stream, timed, plain = get("aclrtCreateStream"), get("aclrtCreateEvent"), get("aclrtCreateEventExWithFlag", 1)
    for event in (timed, plain):
        call("aclrtRecordEvent", event, stream)
        call("aclrtStreamWaitEvent", None, event)
    assert get("aclrtQueryEventStatus", timed, kind=c_int32, last=True) == 1
    assert get("aclrtStreamQuery", stream, kind=c_int32, last=True) == 0
    assert get("aclrtEventElapsedTime", timed, timed, kind=c_float) == 0
    with fails(107006, "timing"):
        get("aclrtEventElapsedTime", timed, plain, kind=c_float)
    with fails(107000, "not reset"):
        call("aclrtResetEvent", plain, stream)
    with fails(107017, "not a live stream"):
        call("aclrtSynchronizeStream", timed)
    with fails(107017, "not a live event"):
        call("aclrtSynchronizeEvent", 0xDEADBEEF)
    with fails(100000, "priority"):
        get("aclrtCreateStreamWithConfig", 8, 0)
    call("aclrtSetDevice", 5)
    with fails(107003, "belongs to device 4"):
        call("aclrtRecordEvent", timed, stream)
    with fails(107003, "belongs to device 4"):
        call("aclrtRecordEvent", timed, None)
    call("aclrtDestroyStream", stream)
    with fails(107017):
        call("aclrtDestroyStream", stream)


@on_a_new_thread
def test_an_executor_outlives_its_descriptors_and_runs_once():
    address = acl.upload(np.arange(8, dtype=np.float32))
    odd, even = acl.view(address, [4], 8, [2], offset=1), acl.view(address, [4], 8, [2])
    out, result = acl.tensor(np.zeros(4, np.float32))
    alpha = acl.scalar(10)
    size, executor = acl.plan("aclnnAdd", odd, even, alpha, out)
    for descriptor in (odd, even, out, None):
        call("aclDestroyTensor", descriptor)
    call("aclDestroyScalar", alpha)
    call("aclnnAdd", None, size, executor, None)
    assert acl.download(result, 4).tolist() == [1, 23, 45, 67]
    with fails(161002, "launched once"):
        call("aclnnAdd", None, size, executor, None)
    with fails(161002, "not a live aclTensor"):
        call("aclDestroyTensor", out)


@on_a_new_thread
def test_cast_and_fill():
    source, _ = acl.tensor(ONES)
    out, result = acl.tensor(np.zeros(8, np.float16))
    acl.launch("aclnnInplaceFillScalar", source, acl.scalar(2049))
    acl.launch("aclnnCast", source, acl.FLOAT16, out)
    assert acl.download(result, 8, np.float16).tolist() == [2048] * 8
    with fails(161002, "not the dtype asked for"):
        acl.plan("aclnnCast", source, acl.INT64, out)


@on_a_new_thread
def test_phase_one_refuses_what_descriptors_show():
    x, address = acl.tensor(ONES)
    one = acl.scalar(1)
    for cause, bad in [
        ("null", None),
        ("not a live aclTensor", one),
        ("does not broadcast", acl.view(address, [3], 8)),
        ("leaves its storage", acl.view(address, [8], 8, offset=1)),
        ("leaves its storage", acl.view(address, [8], 8, [2**62])),
        ("past the end", acl.view(address, [8], 99, [2])),
        ("negative", acl.view(address, [8], 8, [-1], offset=7)),
        ("not a device address", acl.view(ONES, [8], 8)),
        ("format 29", acl.view(address, [8], 8, format=29)),
        ("aclDataType 13", acl.view(address, [8], 8, dtype=13)),
    ]:
        with fails(161002, cause):
            acl.plan("aclnnAdd", x, bad, one, x)
    with fails(161002, "desired output type, int64"):
        acl.plan("aclnnAdd", x, x, one, acl.tensor(np.zeros(8, np.int64))[0])


@on_a_new_thread
def test_a_view_with_the_shape_of_the_last_is_judged_afresh():
    """Calls are reused with their tensors, whose extents need not be worked out again."""
    out = acl.tensor(np.zeros(4, np.float32))[0]
    address = acl.upload(np.arange(8, dtype=np.float32))
    for strides, fits, too_small in [([1], 4, 3), ([2], 7, 6), ([0], 1, 0)]:
        acl.launch("aclnnNeg", acl.view(address, [4], fits, strides), out)
        for bad in (acl.view(address, [4], too_small, strides), acl.view(address, [4], fits, strides, offset=1)):
            with fails(161002, "leaves its storage"):
                acl.plan("aclnnNeg", bad, out)


@on_a_new_thread
def test_a_missing_workspace_fails_the_launch():
    address = acl.upload(np.arange(8, dtype=np.float32))
    views = acl.view(address, [7], 8, offset=1), acl.view(address, [7], 8)
    size, executor = acl.plan("aclnnInplaceCopy", *views)
    assert size == 28
    stream = get("aclrtCreateStream")
    with fails(161002, "workspace of 28 bytes"):
        call("aclnnInplaceCopy", None, 0, executor, stream)
    acl.launch("aclnnInplaceCopy", *views, stream=stream)
    call("aclrtSynchronizeStream", stream)
    assert acl.download(address, 8).tolist() == [0, 0, 1, 2, 3, 4, 5, 6]


@on_a_new_thread
def test_a_list_owns_its_members():
    member, _ = acl.tensor(ONES)
    call("aclDestroyTensorList", acl.raw("aclCreateTensorList", [member], 1, returns=c_void_p))
    with fails(161002, "not a live"):
        call("aclDestroyTensor", member)


@pytest.mark.parametrize("shared_stream", [False, True])
@on_a_new_thread
def test_many_threads(shared_stream):
    shared = get("aclrtCreateStream")

    def work(step):
        call("aclrtSetDevice", 4)
        stream = shared if shared_stream else get("aclrtCreateStream")
        x, address = acl.tensor(ONES * 0)
        for _ in range(300):
            other, memory = acl.tensor(ONES * step)
            acl.launch("aclnnInplaceAdd", x, other, acl.scalar(1), stream=stream)
            call("aclrtSynchronizeStream", stream)
            call("aclDestroyTensor", other)
            call("aclrtFree", memory)
        return acl.download(address, 8)[0]

    with concurrent.futures.ThreadPoolExecutor(8) as threads:
        assert list(threads.map(work, range(8))) == [300 * step for step in range(8)]
