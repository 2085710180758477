"""Runs Ascend C kernels from their source, on the simulator, under either client.

kernels = ascendc.load("softsign.cpp")
kernels.softsign[8](x, y, x.numel())
"""

from __future__ import annotations

import ctypes
import functools
import numbers
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from npu_tools._ascendc import cache, compiler, launch
from npu_tools._ascendc.compiler import CompileError
from npu_tools._simulator import bindings

__all__ = ["CompileError", "Kernel", "Kernels", "load"]

_MOST_BLOCKS = 65535


class Kernel:
    """`kernel[blocks](*arguments, tiling_key=0)` launches it on the current stream."""

    def __init__(self, library: compiler.Library, name: str) -> None:
        self._compiled = launch.Kernel.in_dll(ctypes.CDLL(str(library.path)), f"npusim_kernel_{name}")
        self._parameters = library.kernels[name].parameters
        self._name = self._compiled.name.decode()

    def __getitem__(self, blocks: int) -> Callable[..., None]:
        if not isinstance(blocks, numbers.Integral):
            raise TypeError(f"the number of blocks is an integer, not {blocks!r}")
        if not 1 <= blocks <= _MOST_BLOCKS:
            raise ValueError(f"a launch takes from 1 to {_MOST_BLOCKS} blocks, not {blocks}")

        def run(*arguments: Any, tiling_key: int = 0) -> None:
            launch.launch(self._compiled, self._parameters, int(blocks), arguments, tiling_key)

        return run

    def __call__(self, *arguments: Any, **keywords: Any) -> None:
        raise TypeError(f"give the number of blocks first, as in {self._name}[8](...)")

    def __repr__(self) -> str:
        return f"<Ascend C kernel {self._name}({', '.join(self._parameters)})>"


class Kernels:
    """The kernels of a source, as attributes. `kernels["add<float>"]` compiles an instance of a template."""

    def __init__(self, compile_with: Callable[..., compiler.Library]) -> None:
        self._compile_with = compile_with
        self._library = self._compile()
        self._kernels = {name: Kernel(self._library, name) for name in self._library.kernels}

    def _compile(self, **instances: str) -> compiler.Library:
        try:
            return self._compile_with(instances=instances)
        except CompileError as error:
            for gap in error.gaps:
                bindings.call("npusimNoteGap", gap.encode())
            raise

    def __getitem__(self, name: str) -> Kernel:
        if name not in self._kernels and "<" in name:
            self._kernels[name] = Kernel(self._compile(npusim_instance=name), "npusim_instance")
        if name in self._kernels:
            return self._kernels[name]
        if name in self._library.templates:
            raise KeyError(f'{name} is a template: name an instance, as in kernels["{name}<float>"]')
        raise KeyError(f"the source has no kernel named {name}. It has {', '.join(dir(self))}")

    def __getattr__(self, name: str) -> Kernel:
        if "_kernels" not in vars(self):
            raise AttributeError(name)
        try:
            return self[name]
        except KeyError as error:
            raise AttributeError(*error.args) from None

    def __dir__(self) -> list[str]:
        return [*self._library.kernels, *self._library.templates]


def _as_file(source: str | os.PathLike[str]) -> Path:
    """Text goes in a file too, so that reports have lines to point at."""
    if not isinstance(source, str) or ("\n" not in source and "{" not in source) or os.path.isfile(source):
        return Path(source)
    return cache.cached(f"{cache.key_of(source)}.cpp", lambda path: path.write_text(source, encoding="utf-8"))


def load(
    source: str | os.PathLike[str],
    *,
    defines: Mapping[str, object] | None = None,
    include_dirs: Sequence[str | os.PathLike[str]] = (),
    preamble: str = "",
) -> Kernels:
    """Compiles a file of Ascend C, or the text of one, unless the cache has it. Raises CompileError if it cannot.

    `defines` are macros, such as {"DTYPE_X": "half"}. `preamble` is C++ to put before the source, such as a tiling
    struct.
    """
    if isinstance(include_dirs, str | os.PathLike):
        raise TypeError("include_dirs is a list of directories")
    path, folders = _as_file(source).absolute(), [Path(each).absolute() for each in include_dirs]
    kernels = Kernels(
        functools.partial(
            compiler.compile_kernels, path, defines=dict(defines or {}), include_dirs=folders, preamble=preamble
        )
    )
    if not dir(kernels):
        raise CompileError(f"{path} has no kernel: no function in it is __global__")
    return kernels
