"""Starts the client that `npu-backend run` chose, at the end of `import torch`."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType


class _AfterTorch:
    def __init__(self, client: str) -> None:
        self._client = client
        self._searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name != "torch" or self._searching:
            return None
        self._searching = True
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._searching = False
        if spec is None or spec.loader is None:
            return None
        execute = spec.loader.exec_module

        def execute_then_start(module: ModuleType) -> None:
            execute(module)
            importlib.import_module(self._client)

        spec.loader.exec_module = execute_then_start  # type: ignore[method-assign]
        return spec


def install() -> None:
    client = os.environ.get("_NPU_BACKEND_CLIENT")
    if client == "npu_backend":
        importlib.import_module("npu_tools._alias").install()
    if client:
        sys.meta_path.insert(0, _AfterTorch(client))
