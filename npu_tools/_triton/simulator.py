"""The simulator's calls for kernels. csrc/ascend/npusim.h says what each does."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from npu_tools._simulator import kernels
from npu_tools._simulator.bindings import call, library

# The values of an npusimRange's access, and of npusimEnding.
READ, WRITE = 1, 2
_KEEP_BATCH, _UNDO_BATCH, _UNDO_GROUP = range(3)


class Failure(RuntimeError):
    """Its argument is the simulator's report of a bug, or its refusal."""


def npu() -> Any:
    """`torch.npu`, of whichever client."""
    return torch.get_device_module("npu")


def _call(name: str, *arguments: object) -> None:
    try:
        call(name, *arguments)
    except RuntimeError as error:
        raise Failure(str(error).removeprefix(f"{name}: ")) from None


def submit(name: str, run: Callable[[], None], arguments: list[tuple[int, ...]]) -> None:
    kernels.submit(name, run, np.array(arguments, np.int64).tobytes(), len(arguments))


def note_blind_kernel(name: str, *, loads: bool, stores: bool) -> None:
    call("npusimNoteBlindKernel", name.encode(), loads, stores)


def checks_kernels() -> bool:
    return library().npusimChecksKernels()


def begin_programs(order: bytes) -> None:
    call("npusimBeginPrograms", order, len(order) // 2)


def _end_programs(ending: int) -> bool:
    is_done = ctypes.c_bool()
    call("npusimEndPrograms", ending, ctypes.byref(is_done))
    return is_done.value


def keep_batch() -> None:
    _end_programs(_KEEP_BATCH)


def undo_batch() -> None:
    _end_programs(_UNDO_BATCH)


def undo_group() -> bool:
    return _end_programs(_UNDO_GROUP)


def report_bug(kind: str, what: str, where: str, fix: str, *, is_error: bool = True, can_go_on: bool = True) -> None:
    words = (text.encode(errors="replace") for text in (kind, what, where, fix))
    _call("npusimReportKernelBug", *words, is_error, can_go_on)


def judge(*, programs: int = 0, live_bytes: int = 0, buffer_bytes: int = 0, dtype: str = "", passed: str = "") -> None:
    _call("npusimJudgeKernel", programs, live_bytes, buffer_bytes, dtype.encode(), passed.encode(errors="replace"))


def cube_cores() -> int:
    count = ctypes.c_int64()
    call("aclGetDeviceCapability", 0, 0, ctypes.byref(count))
    return count.value
