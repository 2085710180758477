"""Changes another package in this process, where it has no registration point. `make docs` lists every `Hook`."""

from __future__ import annotations

import dataclasses
import importlib.util
import sys
from collections.abc import Callable, Mapping, MutableMapping
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any


@dataclasses.dataclass(frozen=True)
class Hook:
    what: str
    why: str

    def patch(self, owner: Any, replacements: Mapping[Any, Any]) -> None:
        """Sets attributes of a module or a class, or items of a registry."""
        for name, value in replacements.items():
            if isinstance(owner, MutableMapping):
                owner[name] = value
            else:
                setattr(owner, name, value)

    def add_finder(self, finder: Any, *, last: bool = False) -> None:
        sys.meta_path.insert(len(sys.meta_path) if last else 0, finder)


_AFTER_IMPORT = Hook(
    "Adds import hooks that act at the end of an import",
    "To start the client after `import torch`, and to serve Triton once it is imported",
)


class _Finder:
    """A finder that calls `action` once the module named has been executed."""

    def __init__(self, module: str, action: Callable[[], object]) -> None:
        self._module, self._action = module, action
        self._searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != self._module or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_then_act(module: ModuleType) -> None:
            execute(module)
            self._action()

        _AFTER_IMPORT.patch(spec.loader, {"exec_module": execute_then_act})
        return spec


def after_import(module: str, action: Callable[[], object]) -> None:
    """If the module has been imported already, this acts at once."""
    if sys.modules.get(module) is not None:
        action()
    else:
        _AFTER_IMPORT.add_finder(_Finder(module, action))
