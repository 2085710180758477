"""The simulator's calls for kernels, in terms of NumPy's arrays. csrc/ascend/npusim.h says what each does."""

from __future__ import annotations

import ctypes
from collections.abc import Callable

import numpy as np

from npu_tools._simulator import kernels
from npu_tools._simulator.bindings import call, library

# The columns of a table of ranges, and the values of ACCESS.
ADDRESS, SIZE, COUNT, STRIDE, ACCESS, HOST_ADDRESS = range(6)
READ, WRITE = 1, 2


class InvalidAccess(Exception):
    """Its argument is the simulator's report."""


def _address(table: np.ndarray) -> int:
    return table.__array_interface__["data"][0]


def submit(name: str, run: Callable[[], None], arguments: np.ndarray) -> None:
    kernels.submit(name, run, _address(arguments), len(arguments))


def reach(address: int, size: int) -> int:
    """Where the host finds these bytes of the device's, or 0 if the kernel cannot reach them."""
    table = np.array([address, size, 1, 0, 0, 0], np.int64)
    call("npusimReachFromKernel", _address(table))
    return int(table[HOST_ADDRESS])


def note_blind_kernel(name: str, *, loads: bool, stores: bool) -> None:
    call("npusimNoteBlindKernel", name.encode(), loads, stores)


def wants_accesses() -> bool:
    return library().npusimWantsKernelAccesses()


def report_accesses(table: np.ndarray) -> None:
    call("npusimReportKernelAccesses", _address(table), len(table))


def report_invalid_access(what: str, where: str, fix: str, *, can_go_on: bool) -> None:
    try:
        call("npusimReportInvalidAccess", what.encode(), where.encode(errors="replace"), fix.encode(), can_go_on)
    except RuntimeError as error:
        raise InvalidAccess(str(error).removeprefix("npusimReportInvalidAccess: ")) from None


def judge(*, programs: int = 0, block_bytes: int = 0) -> None:
    call("npusimJudgeKernel", programs, block_bytes)


def accepts_block(size: int) -> bool:
    return library().npusimAcceptsBlock(size)


def cube_cores() -> int:
    count = ctypes.c_int64()
    call("aclGetDeviceCapability", 0, 0, ctypes.byref(count))
    return count.value
