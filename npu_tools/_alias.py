"""Makes `import torch_npu` load npu_backend/_torch_npu. Nothing is ever installed under that name."""

from __future__ import annotations

import dis
import functools
import importlib.util
import json
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from typing import Any

from npu_tools import _locations


def _directory() -> Path:
    return _locations.package() / "_torch_npu"


@functools.cache
def _real_names() -> dict[str, str]:
    """For each module of the alias, the public names of the real one. A test keeps this true."""
    return json.loads(Path(__file__).with_name("torch_npu_names.json").read_text())


def _only_in_the_real_one(qualified: str) -> str | None:
    module, _, name = qualified.rpartition(".")
    if name not in _real_names().get(module, "").split():
        return None
    return (
        f"{qualified} is in Huawei's torch_npu, but not in npu_backend's alias of it. "
        "To run the real package on the simulator, use `npu-backend run --client torch_npu`."
    )


def missing_names(module: str, otherwise: Callable[[str], Any] | None = None) -> Callable[[str], Any]:
    """A module's `__getattr__`."""

    def explain(name: str) -> Any:
        message = _only_in_the_real_one(f"{module}.{name}")
        if message is None and otherwise is not None:
            return otherwise(name)
        # hasattr() needs an AttributeError, but `from ... import` would replace one with a message of its own.
        caller = sys._getframe(1)
        if message and dis.opname[caller.f_code.co_code[caller.f_lasti]] == "IMPORT_FROM":
            raise ImportError(message)
        raise AttributeError(message or f"module '{module}' has no attribute '{name}'")

    return explain


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        if name == "torch_npu":
            return importlib.util.spec_from_file_location(name, _directory() / "__init__.py")
        if name.startswith("torch_npu.") and PathFinder.find_spec(name, path) is None:
            message = _only_in_the_real_one(name)
            if message:
                raise ModuleNotFoundError(message)
        return None


def install() -> None:
    if _Finder in sys.meta_path:
        return
    if "torch_npu" in sys.modules:
        raise RuntimeError("torch_npu has been imported already, so it cannot become an alias")
    sys.meta_path.insert(0, _Finder)
