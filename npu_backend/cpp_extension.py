"""Builds C++ extensions that call aclnn. Each function is `torch.utils.cpp_extension`'s, plus our headers and library.

A built extension needs `import npu_backend` before it is imported, as it needs `import torch`.
"""

from __future__ import annotations

import os
import shutil
import sysconfig
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import setuptools
from torch.utils import cpp_extension as _torch
from torch.utils.cpp_extension import BuildExtension

__all__ = [
    "BuildExtension",
    "NpuExtension",
    "cmake_prefix_path",
    "include_paths",
    "library_paths",
    "load",
    "load_inline",
]

_PACKAGE = Path(__file__).parent

cmake_prefix_path = str(_PACKAGE / "lib/cmake")


def include_paths() -> list[str]:
    return [str(_PACKAGE / "include")]


def library_paths() -> list[str]:
    return [str(_PACKAGE / "lib")]


def _extended(options: dict[str, Any], **additions: list[str]) -> dict[str, Any]:
    return options | {name: [*(options.get(name) or []), *items] for name, items in additions.items()}


def _for_jit(options: dict[str, Any]) -> dict[str, Any]:
    if shutil.which("ninja") is None:  # it is a dependency, but the environment may not be activated
        os.environ["PATH"] = os.pathsep.join([os.environ.get("PATH", ""), sysconfig.get_path("scripts")])
    linking = [*(f"-L{path}" for path in library_paths()), "-lnpu_backend"]
    return _extended(options, extra_include_paths=include_paths(), extra_ldflags=linking)


def NpuExtension(name: str, sources: Sequence[str], *args: Any, **kwargs: Any) -> setuptools.Extension:
    """An extension for `setup.py`, to be built by `BuildExtension`."""
    options = _extended(kwargs, include_dirs=include_paths(), library_dirs=library_paths(), libraries=["npu_backend"])
    return _torch.CppExtension(name, list(sources), *args, **options)


def load(name: str, sources: str | list[str], **options: Any) -> Any:
    """Compiles source files, if they have changed, and loads the result."""
    return _torch.load(name, sources, **_for_jit(options))


def load_inline(name: str, cpp_sources: str | list[str], **options: Any) -> Any:
    """The same for source text, which is given `#include "npu_cpp_extension.h"`."""
    sources = [cpp_sources] if isinstance(cpp_sources, str) else cpp_sources
    return _torch.load_inline(name, ['#include "npu_cpp_extension.h"', *sources], **_for_jit(options))
