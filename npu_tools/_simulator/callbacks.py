"""All that the simulator asks of Python: npusimCallbacks, of csrc/ascend/npusim.h.

Importing this registers the table. The simulator does so when it first needs it.
"""

from __future__ import annotations

import ctypes
import gc
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from ctypes import POINTER, c_char_p, c_int, c_int64, c_size_t, c_uint64, c_void_p
from typing import Any

import torch

from npu_tools._simulator import bindings, groups, kernels, wheel_blocks

_PROBLEM_BYTES = 4096


def _has_other_threads() -> bool:
    return any(thread is not threading.current_thread() for thread in threading.enumerate())


def _with_subclasses(kind: type[object]) -> Iterator[type[object]]:
    yield kind
    for subclass in kind.__subclasses__():
        yield from _with_subclasses(subclass)


def _holds_loss_scale(addresses: Sequence[int], count: int) -> bool:
    asked = set(addresses[:count])
    # An instance refers to its class.
    objects = gc.get_referrers(*_with_subclasses(torch.amp.GradScaler))
    scales = [vars(each).get("_scale") for each in objects if issubclass(type(each), torch.amp.GradScaler)]
    return any(scale is not None and scale.data_ptr() in asked for scale in scales)


def _catch_up_on_blocks() -> None:
    # The alias has such a module too, but its allocator tells of each block at once.
    if "torch_npu._C" in sys.modules and "npu_backend" not in sys.modules:
        wheel_blocks.started().catch_up()


# In the order of the C struct: what answers, and then its parameters.
CALLBACKS: dict[str, tuple[Any, ...]] = {
    "has_other_threads": (_has_other_threads,),
    "holds_loss_scale": (_holds_loss_scale, POINTER(c_uint64), c_size_t),
    "catch_up_on_blocks": (_catch_up_on_blocks,),
    "connect_group": (groups.connect, c_char_p, c_char_p, c_int, c_char_p, c_int, c_int, c_int64, c_int64),
    "make_lone_group": (groups.stand_alone, c_char_p, c_int, c_int),
    "forget_group": (groups.forget, c_char_p),
    "run_kernel": (kernels.run_pending, c_int64),
}


def _describe(error: BaseException) -> bytes:
    lines = [str(error) if type(error) is RuntimeError else repr(error), *getattr(error, "__notes__", ())]
    return "\n".join(lines).encode(errors="replace")[: _PROBLEM_BYTES - 1].decode(errors="ignore").encode() + b"\0"


def _for_c(function: Callable[..., bool | None], *parameters: Any) -> Any:
    def answer(problem: int, *arguments: object) -> int:
        try:
            return bool(function(*(each.decode() if isinstance(each, bytes) else each for each in arguments)))
        except BaseException as error:
            text = _describe(error)
            ctypes.memmove(problem, text, len(text))
            return -1

    return ctypes.CFUNCTYPE(c_int, c_void_p, *parameters)(answer)


_functions = [_for_c(*row) for row in CALLBACKS.values()]
_table = (c_void_p * len(_functions))(*(ctypes.cast(function, c_void_p) for function in _functions))
bindings.call("npusimSetCallbacks", _table)
