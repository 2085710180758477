"""What torchair and npugraph_ex have in common: how a traced graph is run."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from npu_tools._alias.finder import advice
from npu_tools._findings import graph_engine, process
from npu_tools._findings.model import Finding, Kind


@dataclasses.dataclass(frozen=True)
class Plan:
    """Those of a configuration's options that do more than change a card's speed."""

    needs_the_engine: bool
    is_eager: bool
    most_captures: int
    dumps: Sequence[str]  # the options that are on, and ask for files


def compile_graph(plan: Plan, config: Any, graph: torch.fx.GraphModule, inputs: Any) -> Callable[..., Any]:
    from npu_backend._compile import replay

    for option in plan.dumps:
        process.note(Finding(Kind.MISSING, option, reason=f"the alias writes no dump. {advice(option)}"))
    for users_pass in (config.post_grad_custom_pre_pass, config.post_grad_custom_post_pass):
        if users_pass:
            users_pass.value(graph, inputs, config)
            graph.recompile()
    if plan.is_eager:
        return graph
    if plan.needs_the_engine:
        graph_engine.note_eager_run()
        return graph
    return replay.replayed(graph, plan.most_captures)


def backend(
    compiler: Callable[..., Any], set_option: Callable[[str, Any], None], decompositions: Mapping[Any, Any] | None
) -> Callable[..., Any]:
    def compile(graph: torch.fx.GraphModule, inputs: Any, options: Mapping[str, Any] | None = None, **_: Any) -> Any:
        from npu_backend._compile import replay

        for name, value in (options or {}).items():
            set_option(name, value)
        return replay.compile_with(compiler, graph, inputs, decompositions)

    return compile


def _cache_compile(
    get_backend: Callable[..., Any], func: Any, *, config: Any = None, dynamic: bool = True, **more: Any
) -> Any:
    """Nothing is stored, so each process compiles again."""
    chosen = get_backend(compiler_config=config, custom_decompositions=more.get("custom_decompositions"))
    return torch.compile(func, backend=chosen, dynamic=dynamic, fullgraph=True, options=more.get("options"))


def cache_compile_with(get_backend: Callable[..., Any]) -> Callable[..., Any]:
    return functools.partial(_cache_compile, get_backend)


def hint(*_: object, **__: object) -> contextlib.AbstractContextManager[None]:
    """For a scope that changes only a card's speed. Its operators run in order, on the current stream."""
    return contextlib.nullcontext()
