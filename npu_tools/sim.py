"""Controls of the simulator. They work under this backend and under torch_npu."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import json
import os
import tempfile
from collections.abc import Iterator
from typing import Any

from npu_tools import _locations

__all__ = ["trace"]


@functools.cache
def _library() -> ctypes.CDLL:
    import torch  # noqa: F401  (the simulator links torch's libraries)

    # A client may have loaded a copy of the simulator from elsewhere, and that is the one to control.
    with contextlib.suppress(OSError):
        library = ctypes.CDLL("libascendcl.so", mode=os.RTLD_NOLOAD)
        if not hasattr(library, "npusimStartTrace"):
            raise RuntimeError("this process runs on an Ascend toolkit, not on the simulator")
        return library
    return ctypes.CDLL(str(_locations.simulator() / "lib64/libascendcl.so"))


def _call(name: str, *arguments: object) -> None:
    library = _library()
    if getattr(library, name)(*arguments) != 0:
        library.aclGetRecentErrMsg.restype = ctypes.c_char_p
        raise RuntimeError(library.aclGetRecentErrMsg().decode(errors="replace"))


@contextlib.contextmanager
def trace() -> Iterator[list[dict[str, Any]]]:
    """Gives a list that, after the block, holds the C calls made in it, as NPU_SIM_TRACE would write them."""
    calls: list[dict[str, Any]] = []
    token = ctypes.c_int()
    with tempfile.NamedTemporaryFile("r", prefix="npu-trace-") as file:
        _call("npusimStartTrace", os.fsencode(file.name), ctypes.byref(token))
        try:
            yield calls
        finally:
            _call("npusimStopTrace", token)
            calls.extend(map(json.loads, file))
