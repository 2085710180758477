"""Lets the wheel's torchair run without the toolkit's graph engine (GE), to which its native modules are linked.

Its Python runs as it stands. So the mode `reduce-overhead` is whole, and in the default mode torchair still converts
each graph, and fails where it has no converter. What runs afterwards is the captured graph, operator by operator.
"""

from __future__ import annotations

import enum
import functools
import importlib.abc
import re
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NoReturn

from npu_tools._findings import graph_engine
from npu_tools._findings.model import Finding, Kind
from npu_tools._findings.process import chain, note_gap
from npu_tools._patch import Hook, after_import

_HOOK = Hook(
    "Under torch_npu, answers for torchair's native modules, and wraps its compiler",
    "They are linked to the graph engine, which is not simulated",
)
_NATIVE = tuple(f"torchair.core.{name}" for name in ("_torchair", "_npu_graph_executor", "_npu_utils"))
_DTYPES = "BOOL UINT8 INT8 INT16 UINT16 INT32 UINT32 INT64 UINT64 BF16 FLOAT16 FLOAT32 FLOAT64 COMPLEX64 COMPLEX128"
_NO_CONVERTER = re.compile(r"torch\.ops\.([\w.]+) ge_converter is not (?:implemented|supported)!")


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


def _first(tensor: Any, dependency: Any) -> Any:
    return tensor


def _attend(name: str, *args: Any, **kwargs: Any) -> Any:
    """The engine's attention takes its sequence lengths as tensors, and torch_npu's as lists."""
    import torch

    op = getattr(torch.ops.npu, name).default
    lists = {each.name for each in op._schema.arguments if "List[int]" in str(each.type)}
    return op(*args, **{key: x.tolist() if key in lists and x is not None else x for key, x in kwargs.items()})


def _replace_the_engines_own_ops(graph: Any) -> None:
    """They have no kernel outside it."""
    for node in graph.graph.nodes:
        namespace, _, name = str(node.target).removesuffix(".default").partition(".")
        if namespace == "air" and name == "wait_tensor":
            node.target = _first
        elif namespace == "air" and name.startswith("npu_fused_infer_attention_score"):
            node.target, node.args = _attend, (name, *node.args)
    graph.recompile()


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
        graph_engine.note_eager_run()
        _replace_the_engines_own_ops(graph)
        return graph

    _HOOK.patch(compiler, {"_gen_compiled_gm": convert_and_keep_the_graph})


def explain(message: str) -> Finding | None:
    if not (lacking := _NO_CONVERTER.search(message)):
        return None
    reason = "torchair cannot convert it for the graph engine. Write it with other ops, or use the mode reduce-overhead"
    return Finding(Kind.REFUSED, lacking[1].replace(".", "::", 1), reason=reason, source="torchair's own error")


def install() -> None:
    _HOOK.add_finder(_NativeModules())
    after_import("torchair.npu_fx_compiler", _run_converted_graphs_eagerly)
