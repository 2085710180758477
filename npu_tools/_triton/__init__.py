"""Runs Triton kernels on the simulator, under either client. This is imported at the end of `import triton`.

A kernel's Python runs as it stands, for many programs at once. Triton's own front end decides every type and raises
its usual errors, and the builder of Triton's interpreter does the arithmetic with NumPy.
"""

from __future__ import annotations

import functools
import importlib
import importlib.util
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from npu_tools._patch import Hook, after_import
from npu_tools._triton import transfer

_HOOK = Hook(
    "Wraps `triton.JITFunction.run` and adds triton-ascend's modules, once Triton is imported",
    "Triton has no registration point for a backend that does not compile",
)
SUPPORTED = "3.6."

# The modules that triton-ascend adds to Triton, and what answers for each. Those with None only hold others.
_MODULES = {
    "triton.language.extra.cann": None,
    "triton.language.extra.cann.extension": "npu_tools._triton.extension",
    "triton.language.extra.cann.libdevice": "npu_tools._triton.libdevice",
    "triton.language.extra.ascend": None,
    "triton.language.extra.ascend.libdevice": "npu_tools._triton.libdevice",
    "triton.runtime.libentry": "npu_tools._triton.libentry",
}

# Releases of triton-ascend before 3.2.0 had these in triton.language itself.
_IN_THE_LANGUAGE = ("compile_hint", "extract_slice", "get_element", "insert_slice", "multibuffer", "parallel")


def _is_for_another_device(arguments: list[Any]) -> bool:
    kinds = {getattr(getattr(argument, "device", None), "type", None) for argument in arguments}
    return "npu" not in kinds and bool(kinds - {None, "cpu"})


def _divert_launches(triton: ModuleType) -> None:
    compile_and_run = triton.JITFunction.run

    @functools.wraps(compile_and_run)
    def run(kernel: Any, *args: Any, grid: Any, warmup: bool, **kwargs: Any) -> Any:
        if _is_for_another_device([*args, *kwargs.values()]):
            return compile_and_run(kernel, *args, grid=grid, warmup=warmup, **kwargs)
        if not triton.__version__.startswith(SUPPORTED):
            raise RuntimeError(
                f"the simulator runs the kernels of Triton {SUPPORTED}x, but {triton.__version__} is installed. "
                f"Run: {sys.executable} -m pip install 'triton=={SUPPORTED}*'"
            )
        from npu_tools._triton.launch import launch

        return launch(kernel, grid, args, kwargs, warmup=warmup)

    _HOOK.patch(triton.JITFunction, {"run": run})


def _add_modules(triton: ModuleType) -> None:
    for name, ours in _MODULES.items():
        holder = importlib.util.module_from_spec(ModuleSpec(name, None, is_package=True))
        _HOOK.patch(sys.modules, {name: importlib.import_module(ours) if ours else holder})
        parent, _, child = name.rpartition(".")
        _HOOK.patch(sys.modules[parent], {child: sys.modules[name]})
    cann = triton.language.extra.cann
    _HOOK.patch(triton.language, {name: getattr(cann.extension, name) for name in _IN_THE_LANGUAGE})
    _HOOK.patch(triton.language.math, {"tanh": cann.libdevice.tanh})


@functools.cache
def install() -> None:
    triton = sys.modules["triton"]
    _divert_launches(triton)
    after_import(transfer.CUDA_DRIVER, transfer.keep_triton_on_the_npu)
    if triton.__version__.startswith(SUPPORTED):
        from npu_tools._triton import autotune, driver

        driver.register()
        autotune.register(_is_for_another_device)
        _add_modules(triton)
