"""Acts at the end of another package's import."""

from __future__ import annotations

import importlib.util
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType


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

        spec.loader.exec_module = execute_then_act  # type: ignore[method-assign]
        return spec


def after_import(module: str, action: Callable[[], object]) -> None:
    """If the module has been imported already, this acts at once."""
    if sys.modules.get(module) is not None:
        action()
    else:
        sys.meta_path.insert(0, _Finder(module, action))
