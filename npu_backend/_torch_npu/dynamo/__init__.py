"""torch_npu's backends of `torch.compile`. As there, `torchair` and `npugraph_ex` can be imported by those names."""

from __future__ import annotations

import sys
from types import ModuleType
from typing import Any

from npu_backend import _compile
from npu_tools._alias.finder import missing_names

from . import npugraph_ex, torchair

__getattr__ = missing_names(__name__)


def _add_package(module: ModuleType, parts: dict[str, dict[str, Any]]) -> None:
    """Makes it a top-level package, with these submodules and their names."""
    package = module.__name__.rpartition(".")[2]
    sys.modules[package] = module
    vars(module).update(__path__=[], __getattr__=missing_names(module.__name__))
    for part, names in parts.items():
        submodule = ModuleType(f"{module.__name__}.{part}")
        vars(submodule).update(names, __path__=[], __getattr__=missing_names(submodule.__name__))
        sys.modules[f"{package}.{part}"] = sys.modules[submodule.__name__] = submodule
        parent, _, child = submodule.__name__.rpartition(".")
        setattr(sys.modules[parent], child, submodule)


def _register() -> None:
    _add_package(torchair, torchair._SUBMODULES)
    _add_package(npugraph_ex, npugraph_ex._SUBMODULES)
    _compile.add_backend("npu", lambda *graph, **more: torchair.get_npu_backend()(*graph, **more))
    _compile.add_backend("npugraph_ex", lambda *graph, **more: npugraph_ex.get_npu_backend()(*graph, **more))
