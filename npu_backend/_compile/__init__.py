"""torch.compile.

There is no device compiler to generate kernels for, so Inductor is told to keep each op as a call of ATen, which is an
aclnn call. It still traces, partitions, rewrites the graph and plans memory.
"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from npu_backend._compile import cache, kernels
from npu_tools._patch import after_import

__all__ = ["add_backend", "add_to", "kernels"]

_INDUCTORS_NAMES = ("CppWrapperCodegen", "PythonWrapperCodegen", "Scheduling", "WrapperFxCodegen")


def add_backend(name: str, backend: Callable[..., Any]) -> None:
    """Importing Dynamo takes seconds, so this waits for it."""
    registry = "torch._dynamo.backends.registry"
    after_import(registry, lambda: sys.modules[registry].register_backend(backend, name))


def _npugraphs(module: Any, inputs: Any, **_: object) -> Any:
    from npu_backend._compile import replay

    return replay.compile_with(lambda graph, _: replay.replayed(graph), module, inputs)


def add_to(npu: Any) -> None:
    """Inductor finds a backend's classes on its device module. Importing them takes seconds, so that waits for it."""
    otherwise = npu.__getattr__

    def find(name: str) -> Any:
        if name not in _INDUCTORS_NAMES:
            return otherwise(name)
        from npu_backend._compile import backend

        return getattr(backend, name)

    npu.__getattr__ = find
    add_backend("npugraphs", _npugraphs)
    cache.tag_entries()
