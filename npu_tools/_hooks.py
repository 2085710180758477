"""What the simulator asks of Python. csrc/sim/python/call.cpp calls these functions, with a string and for one."""

from __future__ import annotations

import gc
import sys
import threading
import weakref
from typing import Any

from npu_tools import _wheel_blocks


def other_threads(_: str = "") -> str:
    """The names of the Python threads, other than this one, that could still do something."""
    return " ".join(thread.name for thread in threading.enumerate() if thread is not threading.current_thread())


_scalers: weakref.WeakSet[Any] = weakref.WeakSet()


def gradient_scaler_in_use(_: str = "") -> str:
    """Not empty if a GradScaler has scaled a loss."""
    kind = sys.modules["torch"].amp.GradScaler
    if not _scalers:
        _scalers.update(each for each in gc.get_objects() if issubclass(type(each), kind) and each._enabled)
    return "yes" if any(scaler._scale is not None for scaler in _scalers) else ""


def catch_up_on_blocks(_: str = "") -> str:
    """Our backend shows the simulator its allocator's blocks as they come and go, and torch_npu does not."""
    if "torch_npu._C" in sys.modules:
        _wheel_blocks.started().catch_up()
    return ""
