"""MindSpeed compiles its C++ modules at first use, against a toolkit's headers. A run serves them instead."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

from npu_tools._findings.process import note_gap
from npu_tools._patch import Hook

BUILDERS = "mindspeed.op_builder"
_HOOK = Hook(
    "Replaces the method with which MindSpeed builds its C++ modules, once it is imported",
    "They compile against a toolkit's headers, so they are served from the simulator's operators",
)


def _lacking(module: str, name: str) -> Callable[..., NoReturn]:
    """MindSpeed loads some modules as it is imported, whatever the job. So only a call is a gap."""
    if name.startswith("__"):
        raise AttributeError(name)

    def refuse(*_: object, **__: object) -> NoReturn:
        raise NotImplementedError(note_gap(f"{name}, of MindSpeed's C++ module {module}, is not simulated"))

    return refuse


@functools.cache
def _module(name: str) -> ModuleType:
    from npu_tools._clients.mindspeed.functions import MODULES

    module = ModuleType(name)
    vars(module).update({function.__name__: function for function in MODULES.get(name, ())})
    vars(module)["__getattr__"] = functools.partial(_lacking, name)
    return module


def _load(builder: Any, verbose: bool = True) -> ModuleType:
    return _module(builder.name)


def install() -> None:
    base = sys.modules[f"{BUILDERS}.builder"].MindSpeedOpBuilder
    # The builder of ATB's operators has a method of its own, which first looks for that library.
    for builder in (base, *base.__subclasses__()):
        _HOOK.patch(builder, {"load": _load})
