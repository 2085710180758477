"""Lets `torch.compile` trace through the launch of a user's kernel, and keep it in the graph."""

from __future__ import annotations

import functools
import sys
from collections.abc import Callable
from typing import Any

from npu_tools._patch import Hook, after_import

_HOOK = Hook(
    "Replaces how `torch.compile` finds the tensors that a Triton kernel writes",
    "It reads them from compiled code. Kernels for other devices are not affected",
)
_POOL_HOOK = Hook(
    "Keeps Inductor from starting its pool of processes that compile Triton kernels",
    "The kernels are interpreted, so the pool would have nothing to do",
)


def _written(kernel: Any, tensors: list[str]) -> list[str]:
    from npu_tools._triton.outline import outline

    while not hasattr(kernel, "params"):  # an autotuner
        kernel = kernel.fn
    # A pointer that is made from no tensor may lead anywhere.
    is_blind = any(origins.isdisjoint(tensors) for origins in outline(kernel).stores)
    return [name for name in tensors if is_blind or name in outline(kernel).written]


def _as_accesses(module: Any, tensors: list[str], written: list[str]) -> Any:
    from torch._inductor.dependencies import ReadWrites, StarDep
    from torch.utils._ordered_set import OrderedSet

    reads, writes = OrderedSet[Any](map(StarDep, tensors)), OrderedSet[Any](map(StarDep, written))
    return module.TensorAccesses(ReadWrites(reads, writes, OrderedSet()), can_fuse_epilogue=False)


def _read_the_source() -> None:
    import torch

    module = sys.modules["torch._higher_order_ops.triton_kernel_wrap"]
    # Older releases of torch ask only for the names of what is written.
    wants_accesses = hasattr(module, "identify_accessed_tensors")
    name = "identify_accessed_tensors" if wants_accesses else "identify_mutated_tensors"
    for_others: Callable[..., Any] = getattr(module, name)

    @functools.wraps(for_others)
    def identify(kernel: Any, kwargs: dict[str, Any], *more: Any) -> Any:
        from torch._inductor.ir import TensorBox

        devices: dict[str, Any] = {key: x.device for key, x in kwargs.items() if isinstance(x, torch.Tensor)}
        devices |= {key: x.get_device() for key, x in kwargs.items() if isinstance(x, TensorBox)}
        if not any(device.type == "npu" for device in devices.values()):
            return for_others(kernel, kwargs, *more)
        written = _written(kernel, list(devices))
        return _as_accesses(module, list(devices), written) if wants_accesses else written

    _HOOK.patch(module, {name: identify})


def _compile_in_this_process() -> None:
    pool = sys.modules["torch._inductor.async_compile"].AsyncCompile
    _POOL_HOOK.patch(pool, {"use_process_pool": staticmethod(lambda: False), "warm_pool": staticmethod(lambda: None)})


def install() -> None:
    after_import("torch._higher_order_ops.triton_kernel_wrap", _read_the_source)
    after_import("torch._inductor.async_compile", _compile_in_this_process)
