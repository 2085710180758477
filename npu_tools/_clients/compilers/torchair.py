"""Lets the wheel's torchair run without the toolkit's graph engine (GE), to which its native modules are linked.

Its Python runs as it stands. So the mode `reduce-overhead` is whole, and in the default mode torchair still converts
each graph, and fails where it has no converter. What runs afterwards is the captured graph, operator by operator.
"""

from __future__ import annotations

import enum
import functools
import importlib.abc
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from npu_tools._findings.process import chain, note_gap
from npu_tools._patch import Hook, after_import

_HOOK = Hook(
    "Under torch_npu, answers for torchair's native modules, and wraps its compiler",
    "They are linked to the graph engine, which is not simulated",
)
_NATIVE = tuple(f"torchair.core.{name}" for name in ("_torchair", "_npu_graph_executor", "_npu_utils"))
_DTYPES = "BOOL UINT8 INT8 INT16 UINT16 INT32 UINT32 INT64 UINT64 BF16 FLOAT16 FLOAT32 FLOAT64 COMPLEX64 COMPLEX128"
RUNS_EAGERLY = (
    "torchair's graph engine (GE) is not simulated: the captured graph ran operator by operator, "
    "so the engine's own limits were not checked"
)


class _NeedsTheEngine(NotImplementedError):
    pass


def _lacking(name: str) -> Callable[..., NoReturn]:
    def call(*_: object, **__: object) -> NoReturn:
        raise _NeedsTheEngine(note_gap(f"torchair's {name} is not simulated: it needs the graph engine (GE)"))

    return call


def _nothing(*_: object) -> None:
    """There is no engine to start, to stop or to log."""


class _Graph:
    __init__ = _nothing
    load = set_hint_shape = compile = auto_tune = run = _lacking("stored GE graph")


def _missing_name(name: str) -> Callable[..., NoReturn]:
    if name.startswith("_"):
        raise AttributeError(name)
    return _lacking(name)


class _NativeModules(importlib.abc.Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _NATIVE else None

    def exec_module(self, module: ModuleType) -> None:
        vars(module).update(
            __getattr__=_missing_name,
            TorchDataType=enum.IntEnum("TorchDataType", _DTYPES),
            TorchNpuGraphBase=_Graph,
            InitializeGraphEngine=_nothing,
            FinalizeGraphEngine=_nothing,
            InitDeviceStdoutChannel=_nothing,
            SetDebugLogPath=_nothing,
            # It gives the engine's objection to an operator's optional arguments.
            check_cann_compat=lambda *_: "",
        )


def _run_converted_graphs_eagerly() -> None:
    compiler = sys.modules["torchair.npu_fx_compiler"]._NpuFxCompiler
    convert = compiler._gen_compiled_gm

    @functools.wraps(convert)
    def convert_and_keep_the_graph(self: Any, graph: Any, *args: Any, **kwargs: Any) -> Any:
        config = self.config
        if config.mode.value != "max-autotune" or config.debug.run_eagerly or config.export.export_mode:
            return convert(self, graph, *args, **kwargs)
        try:
            convert(self, graph, *args, **kwargs)
        except Exception as error:
            # Only the engine knows whether it has an operator for which torchair has no converter of its own.
            if not any(isinstance(each, _NeedsTheEngine) for each in chain(error)):
                raise
        note_gap(RUNS_EAGERLY)
        return graph

    _HOOK.patch(compiler, {"_gen_compiled_gm": convert_and_keep_the_graph})


def install() -> None:
    _HOOK.add_finder(_NativeModules())
    after_import("torchair.npu_fx_compiler", _run_converted_graphs_eagerly)
