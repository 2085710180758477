"""Gives kernels that run in Python their turn in a stream: see Note [Who runs a kernel]."""

from __future__ import annotations

import atexit
import ctypes
import functools
import itertools
import os
import sys
import threading
import time
from collections.abc import Callable

import torch

from npu_tools._simulator import bindings

_numbers = itertools.count(1)
_pending: dict[int, Callable[[], None]] = {}
_devices: set[int] = set()
_running_threads: set[int] = set()


def bytes_spanned(tensor: torch.Tensor) -> int:
    """From its first element to the end of its last."""
    if tensor.is_contiguous() or not tensor.numel():
        return tensor.nbytes
    last = sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return (last + 1) * tensor.itemsize


def run_pending(number: int) -> None:
    """On a stream's thread."""
    _running_threads.add(threading.get_ident())
    try:
        _pending[number]()
    finally:
        _running_threads.discard(threading.get_ident())


def _stop() -> None:
    while bindings.library().npusimStopKernels():
        for thread in _running_threads.copy():
            _running_threads.discard(thread)
            ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(SystemExit))
        time.sleep(0.01)


def _finish(owner: int) -> None:
    """No kernel may outlive Python. Those that are queued run first, unless the program has died or is interrupted."""
    if os.getpid() != owner:
        return
    try:
        if _pending and not hasattr(sys, "last_value"):
            for device in _devices:
                torch.get_device_module("npu").synchronize(device)
    except RuntimeError as error:
        print(f"npu simulator: at exit: {error}", file=sys.stderr)
    finally:
        _stop()


@functools.cache
def _finish_at_exit() -> None:
    atexit.register(_finish, os.getpid())


def submit(name: str, run: Callable[[], None], ranges: bytes, count: int) -> None:
    """Has `run` called when the current stream gets to it: now, later, on each replay, or never in a dry run.

    `ranges` holds the arguments' `count` npusimRanges.
    """
    _finish_at_exit()
    while retired := bindings.library().npusimTakeRetiredKernel():
        _pending.pop(retired, None)
    stream = torch.get_device_module("npu").current_stream()
    _devices.add(stream.device_index)
    # Asking torch_npu for a stream's handle makes it launch what it has queued, so this kernel comes after that.
    handle = stream.npu_stream
    number, has_turn = next(_numbers), ctypes.c_bool()
    _pending[number] = run
    try:
        bindings.call("npusimLaunchKernel", name.encode(), number, ranges, count, handle, ctypes.byref(has_turn))
        if has_turn:
            run()
    finally:
        if has_turn:
            del _pending[number]
            bindings.call("npusimEndKernel")
