"""Lets torch_npu's Inductor run without triton-ascend's compiler.

It generates its Triton kernels, their tilings and their launchers as on a card. The interpreter then runs the kernels,
so the chip's limits and checked mode apply as they do to a kernel of the user's.
"""

from __future__ import annotations

import functools
import importlib.util
import os
import re
import sys
from typing import Any

from npu_tools import _triton
from npu_tools._findings.model import Finding, Kind
from npu_tools._findings.process import note_gap
from npu_tools._patch import Hook, after_import
from npu_tools._triton import traced

_HOOK = Hook(
    "Under torch_npu, tells its Inductor the options of triton-ascend's compiler, and cores that no source gives",
    "There is no such compiler to ask, and a tiling needs a number of cores",
)
_GUARD = Hook(
    "Under torch_npu, wraps Inductor's lowering of a graph",
    "To say at once that Triton or a compiler of the vendor's is missing. It would fail later, and not say why",
)
# The compiler's other options change only a card's speed.
_OPTIONS = ("enable_auto_blockify", "multibuffer")
# Releases of torch_npu that were written for Triton 3.2 ask for the second.
_NEEDS_THE_COMPILER = re.compile(r"No module named 'triton\.backends\.ascend'|cannot import name 'triton_key'")


def _choose_a_tiling(autotuner: Any, *args: Any, **kwargs: Any) -> None:
    """The choice is not saved, so a card never finds it in the cache."""
    from npu_tools._triton.precompiled import first_that_fits

    entries = autotuner.compiled_candidate_entries
    launches = [
        functools.partial(each["launcher"], *args, *(size for _, size in each["candidate"]["runtime_blocks"]), **kwargs)
        for each in entries
    ]
    entry = entries[first_that_fits(autotuner, launches)]
    autotuner._set_best_candidate(entry["candidate"], entry["launcher"])
    autotuner.launchers = [entry["launcher"]]


def _take_options(_: Any, given: dict[str, Any], options: dict[str, Any]) -> dict[str, Any]:
    return options | {name: given[name] for name in _OPTIONS if name in given}


def _interpret_its_kernels() -> None:
    from npu_tools._triton import precompiled

    autotuner = sys.modules["torch_npu._inductor.runtime.triton_heuristics"].NPUCachingAutotuner
    precompiled.serve(autotuner, _choose_a_tiling)
    _HOOK.patch(autotuner, {"parse_triton_ascend_options": _take_options})


def _count_vector_cores() -> None:
    config = sys.modules["torch_npu._inductor.config"]
    if not config.num_vector_core and importlib.util.find_spec("triton"):
        import triton

        _HOOK.patch(config, {"num_vector_core": triton.runtime.driver.active.utils.get_aivector_core_num()})


def _refuse_what_cannot_run(graph: Any) -> None:
    backend = os.environ.get("TORCHINDUCTOR_NPU_BACKEND", "default")
    if graph.cpp_wrapper or backend != "default":
        what = "C++ wrapper" if graph.cpp_wrapper else f"backend {backend}"
        raise NotImplementedError(note_gap(f"Inductor's {what} is not simulated: it needs the vendor's compiler"))
    if not importlib.util.find_spec("triton"):
        install = f"{sys.executable} -m pip install 'triton=={_triton.SUPPORTED}*'"
        raise ModuleNotFoundError(f"torch_npu's Inductor needs Triton, which is not installed. Run: {install}")


def _guard_the_lowering() -> None:
    from torch._inductor.graph import GraphLowering

    lower = GraphLowering.run

    @functools.wraps(lower)
    def run(graph: Any, *inputs: Any) -> Any:
        if any(getattr(each, "is_npu", False) for each in inputs):
            _refuse_what_cannot_run(graph)
        return lower(graph, *inputs)

    _GUARD.patch(GraphLowering, {"run": run})


def explain(message: str) -> Finding | None:
    if _NEEDS_THE_COMPILER.search(message):
        return Finding(Kind.NOT_SIMULATED, reason="this use of torch_npu's Inductor needs triton-ascend's own compiler")
    return None


def install() -> None:
    traced.install()
    after_import("torch_npu._inductor", _guard_the_lowering)
    after_import("torch_npu._inductor.config", _count_vector_cores)
    after_import("torch_npu._inductor.runtime.triton_heuristics", _interpret_its_kernels)
