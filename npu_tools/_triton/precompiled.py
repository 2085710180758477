"""What Inductor gets in place of a compiled kernel: one that is interpreted when it is launched."""

from __future__ import annotations

import contextvars
import functools
import hashlib
import types
from collections.abc import Callable, Sequence
from typing import Any

import triton
import triton.language as tl
from triton.runtime.errors import OutOfResources

from npu_tools._patch import Hook
from npu_tools._triton import autotune

_HOOK = Hook(
    "Wraps `triton.compile`, and the method of Inductor's autotuner that calls it",
    "To give Inductor kernels that are interpreted. Other callers and other devices are not affected",
)

_is_for_inductor = contextvars.ContextVar("is_for_inductor", default=False)
_first_program_only = contextvars.ContextVar("first_program_only", default=False)


class Kernel:
    """Has what Inductor reads of a `triton.compiler.CompiledKernel`."""

    function = packed_metadata = None
    n_regs = n_spills = shared = 0

    def __init__(self, source: Any, options: dict[str, Any]) -> None:
        self.src, self.name, self._options = source, source.name, options
        self.hash = hashlib.sha256(f"{source.hash()} {options}".encode()).hexdigest()
        self.metadata = types.SimpleNamespace(
            name=self.name, num_warps=options.get("num_warps"), num_ctas=1, cluster_dims=(1, 1, 1), required_ub_bits=0
        )
        parameters = source.fn.params
        self._names = [each.name for each in parameters if each.name in source.signature]
        self._constants = {
            parameters[path[0]].name: tl.constexpr(value) for path, value in source.constants.items() if len(path) == 1
        }
        # A launch would take a size's type from its value. Inductor has chosen one in which offsets do not overflow.
        for parameter in parameters:
            if source.signature.get(parameter.name) in ("i32", "i64", "fp32"):
                parameter.annotation_type = source.signature[parameter.name]

    def _init_handles(self) -> None:
        """There is nothing to load."""

    def launch_metadata(self, *_: object) -> None:
        """It is for Triton's profiler."""

    def run(self, x: int, y: int, z: int, *rest: Any) -> None:
        _stream, _function, _metadata, _launch_metadata, _on_entry, _on_exit, *values = rest
        grid = (min(x, 1), min(y, 1), min(z, 1)) if _first_program_only.get() else (x, y, z)
        arguments = dict(zip(self._names, values, strict=True)) | self._constants
        self.src.fn.run(grid=grid, warmup=False, **(self._options | arguments))


def _try(autotuner: Any, launch: functools.partial[None]) -> autotune.Trial | None:
    """Every program has the same blocks, so one is tried, on copies of what it updates. None if it overflows."""
    copies, named_copies = autotuner.clone_args(*launch.args, **launch.keywords)
    trial = autotune.Trial()

    def run() -> None:
        _first_program_only.set(True)
        autotune.present_trial.set(trial)
        autotune.try_once(lambda: launch.func(*copies, **named_copies, stream=None), quantiles=())

    try:
        contextvars.copy_context().run(run)
    except OutOfResources:
        return None
    return trial


def first_that_fits(autotuner: Any, launches: Sequence[functools.partial[None]]) -> int:
    """Or else the first that may fit. Or else the last, whose launch will report the overflow."""
    if not autotune.can_try():
        return 0
    doubtful = []
    for index, launch in enumerate(launches):
        trial = _try(autotuner, launch)
        if trial and not trial.may_overflow:
            return index
        if trial:
            doubtful.append(index)
    return doubtful[0] if doubtful else len(launches) - 1


@functools.cache
def _wrap_compile() -> None:
    compile_for_others = triton.compile

    @functools.wraps(compile_for_others)
    def compile(src: Any, target: Any = None, options: Any = None, **more: Any) -> Any:
        if _is_for_inductor.get():
            return Kernel(src, options)
        return compile_for_others(src, target, options, **more)

    _HOOK.patch(triton, {"compile": compile})


def serve(autotuner: Any, choose: Callable[..., None]) -> None:
    """`choose` settles an autotuner of that class on one configuration, if its kernel is for the npu."""
    precompile, choose_for_others = autotuner._precompile_config, autotuner.autotune_to_one_config

    @functools.wraps(precompile)
    def _precompile_config(self: Any, *args: Any, **kwargs: Any) -> Any:
        token = _is_for_inductor.set(self.device_props.type == "npu")
        try:
            return precompile(self, *args, **kwargs)
        finally:
            _is_for_inductor.reset(token)

    @functools.wraps(choose_for_others)
    def autotune_to_one_config(self: Any, *args: Any, **kwargs: Any) -> None:
        if self.device_props.type == "npu":
            choose(self, *args, **kwargs)
        else:
            choose_for_others(self, *args, **kwargs)

    _wrap_compile()
    _HOOK.patch(autotuner, {"_precompile_config": _precompile_config, "autotune_to_one_config": autotune_to_one_config})
