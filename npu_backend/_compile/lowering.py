"""Keeps every op on an npu tensor as a call of ATen, in place of Inductor's own lowering."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch._inductor import inductor_prims, ir, lowering
from torch._inductor.virtualized import V
from torch.utils import _pytree as pytree

from npu_backend import _torch_version
from npu_tools._patch import Hook

_HOOK = Hook(
    "Overrides Inductor's lowerings, on the first `torch.compile`",
    "There is no device compiler, so each op stays a call of ATen. Other devices keep their lowerings",
)

aten = torch.ops.aten
Lowering = Callable[..., Any]

# These read only sizes, or are Inductor's own bookkeeping.
_LEFT_ALONE = (aten.sym_size, aten.sym_stride, aten.sym_numel, aten._assert_scalar, aten._assert_tensor_metadata)


# The backward pass may draw a mask again from the same seed. The eager forms of Inductor's primitives ignore it.
@torch.library.custom_op("npu_backend::seeded_random", mutates_args=())
def _seeded_random(size: list[int], seed: torch.Tensor, mode: str, low: int, high: int) -> torch.Tensor:
    options: dict[str, Any] = {"device": seed.device, "generator": torch.Generator(seed.device).manual_seed(int(seed))}
    return torch.randint(low, high, size, **options) if mode == "randint" else getattr(torch, mode)(size, **options)


@_seeded_random.register_fake
def _(size: list[int], seed: torch.Tensor, mode: str, low: int, high: int) -> torch.Tensor:
    return seed.new_empty(size, dtype=torch.int64 if mode == "randint" else torch.float32)


def _call(op: torch._ops.OpOverload) -> Lowering:
    return lowering.fallback_handler(op, add_to_fallback_set=False)


def _with_contiguous_operands(op: torch._ops.OpOverload) -> Lowering:
    """Our convolution keeps a channels-last layout, and PyTorch's fake one for this device never does."""

    def lower(*args: Any, **kwargs: Any) -> Any:
        return _call(op)(*pytree.tree_map_only(ir.IRNode, ir.ExternKernel.require_contiguous, args), **kwargs)

    return lower


def _copied_back(functional: torch._ops.OpOverload) -> Lowering:
    """For an in-place foreach op, which not every version of Inductor can call."""

    def lower(tensors: list[ir.IRNode], *args: Any, **kwargs: Any) -> list[ir.IRNode]:
        for tensor, result in zip(tensors, _call(functional)(tensors, *args, **kwargs), strict=True):
            _call(aten.copy_.default)(tensor, result)
        return tensors

    return lower


def _is_on_npu() -> bool:
    node = V.graph.current_node
    values = pytree.tree_leaves([n.meta.get("val") for n in (node, *node.all_input_nodes)])
    return any(isinstance(value, torch.Tensor) and value.device.type == "npu" for value in values)


def _override(op: torch._ops.OpOverload, lower: Lowering) -> None:
    table = _torch_version.table_of_lowerings()
    # In the table for users, a result of None means Inductor's own lowering.
    elsewhere = table.get(op, lambda *args, **kwargs: None)

    def lower_by_device(*args: Any, **kwargs: Any) -> Any:
        return lower(*args, **kwargs) if _is_on_npu() else elsewhere(*args, **kwargs)

    _HOOK.patch(table, {op: lower_by_device})


def register() -> None:
    draw = _call(torch.ops.npu_backend.seeded_random.default)
    special: dict[Any, Lowering] = {
        inductor_prims.random: lambda size, seed, mode, **_: draw(size, seed, mode, 0, 0),
        inductor_prims.randint: lambda low, high, size, seed: draw(size, seed, "randint", low, high),
    }
    for convolution in (aten.convolution.default, aten.convolution_backward.default):
        special[convolution] = _with_contiguous_operands(convolution)
    for functional, in_place in lowering.inplaceable_foreach_ops.items():
        special[in_place] = _copied_back(functional)
    for op in [op for op in lowering.lowerings if isinstance(op, torch._ops.OpOverload)]:
        if op.namespace in ("aten", "prims") and op.overloadpacket not in _LEFT_ALONE:
            _override(op, special.get(op) or _call(op))
