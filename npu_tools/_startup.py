"""Starts the client that `npu-backend run` chose, at the end of `import torch`, and then its summary."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType

from npu_tools import _alias, _client, _summary


class _AfterImport:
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


def install() -> None:
    client = os.environ.get("_NPU_BACKEND_CLIENT")
    if not client:
        return
    if client == "npu_backend":
        _alias.install()
    else:
        sys.meta_path.insert(0, _AfterImport(client, _client.find_init_file))
    sys.meta_path.insert(0, _AfterImport(client, lambda: _summary.watch(client)))
    sys.meta_path.insert(0, _AfterImport("torch", lambda: importlib.import_module(client)))
    _summary.collect_until_exit()
