"""torch.compile.

There is no device compiler to generate kernels for, so Inductor is told to keep each op as a call of ATen, which is an
aclnn call. It still traces, partitions, rewrites the graph and plans memory.
"""

from __future__ import annotations

from typing import Any

_INDUCTORS_NAMES = ("CppWrapperCodegen", "PythonWrapperCodegen", "Scheduling", "WrapperFxCodegen")


def add_to(npu: Any) -> None:
    """Inductor finds a backend's classes on its device module. Importing them takes seconds, so that waits for it."""
    otherwise = npu.__getattr__

    def find(name: str) -> Any:
        if name not in _INDUCTORS_NAMES:
            return otherwise(name)
        from npu_backend._compile import backend

        return getattr(backend, name)

    npu.__getattr__ = find
