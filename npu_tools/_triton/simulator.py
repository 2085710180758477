"""The simulator's calls for kernels. csrc/sim/triton/launch.cpp says what each does."""

from __future__ import annotations

import atexit
import ctypes
import functools
import itertools
from collections.abc import Callable

import numpy as np

from npu_tools.sim import _call, _library

# The columns of a table of ranges, and the values of ACCESS.
ADDRESS, SIZE, COUNT, STRIDE, ACCESS, HOST_ADDRESS = range(6)
READ, WRITE = 1, 2

_numbers = itertools.count(1)
_pending: dict[int, Callable[[], None]] = {}


def _pointer(table: np.ndarray) -> ctypes.c_void_p:
    return ctypes.c_void_p(table.__array_interface__["data"][0])


@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int64, ctypes.c_void_p, ctypes.c_size_t)
def _run_pending(number: int, message: int, capacity: int) -> int:
    try:
        _pending[number]()
    except BaseException as error:
        lines = [str(error) if type(error) is RuntimeError else repr(error), *getattr(error, "__notes__", ())]
        text = "\n".join(lines).encode()[: capacity - 1].decode(errors="ignore").encode() + b"\0"
        ctypes.memmove(message, text, len(text))
        return 1
    return 0


@functools.cache
def _start() -> ctypes.CDLL:
    simulator = _library()
    simulator.npusimTakeRetiredKernel.restype = ctypes.c_int64
    simulator.npusimSetKernelRunner(_run_pending)
    atexit.register(simulator.npusimSetKernelRunner, None)
    return simulator


def submit(name: str, run: Callable[[], None], arguments: np.ndarray, stream: int) -> None:
    """Has `run` called when the stream gets to it: now, later, on each replay of a graph, or never in a dry run."""
    simulator = _start()
    while retired := simulator.npusimTakeRetiredKernel():
        _pending.pop(retired, None)
    number, has_turn = next(_numbers), ctypes.c_bool()
    _pending[number] = run
    try:
        table = (_pointer(arguments), ctypes.c_size_t(len(arguments)))
        handle, turn = ctypes.c_void_p(stream), ctypes.byref(has_turn)
        _call("npusimLaunchKernel", name.encode(), ctypes.c_int64(number), *table, handle, turn)
        if has_turn:
            run()
    finally:
        if has_turn:
            del _pending[number]
            _call("npusimEndKernel")


def reach(address: int, size: int) -> int:
    """Where the host finds these bytes of the device's."""
    table = np.array([address, size, 1, 0, 0, 0], np.int64)
    _call("npusimReachFromKernel", _pointer(table))
    return int(table[HOST_ADDRESS])


def report_accesses(table: np.ndarray) -> None:
    _call("npusimReportKernelAccesses", _pointer(table), ctypes.c_size_t(len(table)))


def judge(*, programs: int = 0, block_bytes: int = 0) -> None:
    _call("npusimJudgeKernel", ctypes.c_int64(programs), ctypes.c_int64(block_bytes))


def is_checking() -> bool:
    return bool(_library().npusimIsChecking() & 0xFF)


def cube_cores() -> int:
    count = ctypes.c_int64()
    _call("aclGetDeviceCapability", 0, 0, ctypes.byref(count))
    return count.value
