"""What a launch and `kernel.warmup` give back. On a card it is the kernel, compiled for arguments of that kind."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import triton
from triton.compiler import ASTSource
from triton.runtime.jit import create_function_from_signature

from npu_tools._findings.process import note_gap
from npu_tools._triton import driver, simulator

Arguments = dict[str, Any]
Launch = Callable[[triton.JITFunction, Any, Arguments, Arguments], None]


class Variant:
    """It can be launched again, and there is one for each time that a card would compile. It has no code."""

    def __init__(self, kernel: triton.JITFunction, types: list[Any], options: Arguments, launch: Launch) -> None:
        self._kernel, self._options, self._launch = kernel, options, launch
        self.name = kernel.__name__
        self.src = ASTSource(kernel, dict(zip(kernel.arg_names, types, strict=True)))

    def __getitem__(self, grid: Any) -> Callable[..., None]:
        def launch(*args: Any, stream: int | None = None) -> None:
            names = self._kernel.arg_names
            if len(args) != len(names):
                raise TypeError(f"{self.name} takes {len(names)} arguments, its constants too, but got {len(args)}")
            if stream not in (None, simulator.npu().current_stream().npu_stream):
                words = "launching a compiled Triton kernel on another stream than the current one is not simulated"
                raise NotImplementedError(note_gap(words))
            self._launch(self._kernel, grid, dict(zip(names, args, strict=True)), self._options)

        return launch

    def _init_handles(self) -> None:
        """There is no code to load."""

    def __getattr__(self, name: str) -> Any:
        words = f"the `{name}` of a compiled Triton kernel is not simulated"
        is_compilers = name in ("asm", "metadata", "packed_metadata", "function", "run", "n_regs", "n_spills", "hash")
        raise AttributeError(note_gap(words) if is_compilers else name)


@functools.cache
def _owns_triton() -> bool:
    """Beside a real device, Triton's caches are that device's."""
    return driver.is_active()


def bind(
    kernel: triton.JITFunction, args: Any, kwargs: Arguments, launch: Launch
) -> tuple[Variant, Arguments, Arguments]:
    """Also gives the arguments by name, and the compiler's options: those keywords that name no parameter."""
    if _owns_triton():
        variants, _, _, _, binder = kernel.device_caches[simulator.npu().current_device()]
    else:
        if "_npu_variants" not in vars(kernel):
            binder = create_function_from_signature(kernel.signature, kernel.params, driver.compiler())
            kernel._npu_variants = {}, binder
        variants, binder = kernel._npu_variants
    try:
        arguments, specialization, options = binder(*args, **kwargs)
    except TypeError as error:
        raise TypeError(f"{kernel.__name__}: {str(error).removeprefix('dynamic_func() ')}") from None
    key = f"{specialization}{options}"
    if key not in variants:
        variants[key] = Variant(kernel, [kind for kind, _ in specialization], options, launch)
    return variants[key], arguments, options
