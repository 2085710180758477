"""Controls of the simulator. They work under this backend and under torch_npu."""

from __future__ import annotations

import contextlib
import ctypes
import dataclasses
import json
import os
import tempfile
from collections.abc import Iterator
from typing import Any

from npu_tools._simulator import bindings

__all__ = [
    "Fault",
    "check_nan",
    "delay_collective",
    "fail_allocation",
    "fail_collective",
    "fail_operator",
    "lose_device",
    "trace",
]


@contextlib.contextmanager
def trace() -> Iterator[list[dict[str, Any]]]:
    """Gives a list that, after the block, holds the C calls made in it, as NPU_SIM_TRACE would write them."""
    calls: list[dict[str, Any]] = []
    token = ctypes.c_int()
    with tempfile.NamedTemporaryFile("r", prefix="npu-trace-") as file:
        bindings.call("npusimStartTrace", os.fsencode(file.name), ctypes.byref(token))
        try:
            yield calls
        finally:
            bindings.call("npusimStopTrace", token)
            calls.extend(map(json.loads, file))


@contextlib.contextmanager
def check_nan() -> Iterator[None]:
    """Within the block, the first operator that makes a NaN from inputs that have none raises a RuntimeError."""
    import torch

    # torch_npu launches from a queue, which must hold nothing from outside the block.
    npu = torch.get_device_module("npu")
    npu.synchronize()
    bindings.call("npusimCheckNan", True)
    try:
        yield
        npu.synchronize()
    finally:
        bindings.call("npusimCheckNan", False)


@dataclasses.dataclass
class Fault:
    """What the context managers below give. After the block, `strikes` says how often the fault struck.

    Each fault strikes on the `nth` occasion within its block, and on all later ones unless `times` limits it.
    """

    strikes: int = 0


@contextlib.contextmanager
def _inject(kind: str, nth: int, times: int | None) -> Iterator[Fault]:
    fault, token, strikes = Fault(), ctypes.c_int(), ctypes.c_uint64()
    text = f"{kind}@{nth}" + ("" if times is None else f"*{times}")
    try:
        bindings.call("npusimAddFault", text.encode(), ctypes.byref(token))
    except RuntimeError as error:
        if "npusimAddFault" not in str(error):
            raise
        raise ValueError(str(error).removeprefix("npusimAddFault: ")) from None
    try:
        yield fault
    finally:
        bindings.call("npusimRemoveFault", token, ctypes.byref(strikes))
        fault.strikes = strikes.value


def fail_allocation(nth: int = 1, times: int | None = None) -> contextlib.AbstractContextManager[Fault]:
    """Fails `aclrtMalloc` as if the device were full. A caching allocator calls that only when it needs a segment."""
    return _inject("allocation", nth, times)


def fail_operator(
    name: str, nth: int = 1, times: int | None = None, *, asynchronous: bool = False
) -> contextlib.AbstractContextManager[Fault]:
    """Fails the launch of an operator, such as "aclnnAdd". If `asynchronous`, only a synchronisation reports it."""
    return _inject(f"{'kernel' if asynchronous else 'operator'}={name}", nth, times)


def fail_collective(nth: int = 1, times: int | None = None) -> contextlib.AbstractContextManager[Fault]:
    """Fails a collective of this rank, which breaks its communicator on all ranks."""
    return _inject("collective", nth, times)


def delay_collective(
    seconds: float, nth: int = 1, times: int | None = None
) -> contextlib.AbstractContextManager[Fault]:
    """Holds a collective back on its stream. The host goes on."""
    return _inject(f"delay={seconds}", nth, times)


def lose_device(index: int = 0, nth: int = 1) -> contextlib.AbstractContextManager[Fault]:
    """Fails every allocation, launch, copy and wait on a device. It comes back after the block, with its memory."""
    return _inject(f"device={index}", nth, None)
