"""Runs an op on each rank's part of its DTensors.

DTensor's own strategies can neither change a number, such as a count of heads, nor redistribute a keyword argument. So
these ops have a handler instead.
"""

from __future__ import annotations

import math
from typing import Any, NoReturn

import torch
from torch._ops import OpOverload
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Partial, Placement, Replicate, Shard

from npu_backend._sharding import ring
from npu_backend._sharding.rules import RULES, SUMMED, WHOLE, Arguments, Split
from npu_tools._patch import Hook

_HOOK = Hook(
    "Adds handlers to DTensor's dispatcher, once it is imported",
    "So that attention and the fused layers take DTensors, as they do under torch_npu",
)
_PRODUCTS = Hook(
    "Gives `matmul` and its gradient entries among DTensor's strategies, which leave it to be decomposed",
    "torch_npu has such entries, and torchtitan's plugin refuses to start without them",
)
_NO_SPLIT = Split({}, ())


def _by_name(op: OpOverload, args: tuple[Any, ...], kwargs: Arguments) -> Arguments:
    formals = op._schema.arguments
    defaults = {formal.name: formal.default_value for formal in formals}
    return defaults | {formal.name: value for formal, value in zip(formals, args, strict=False)} | kwargs


def _is_even(split: Split, given: Arguments, ranks: int) -> bool:
    sizes = [given[name].size(dim) for name, dim in split.inputs.items() if given[name] is not None]
    counts = [given[name] for name in split.counts]
    if counts:  # a dimension may hold the heads with their features, and the keys may have fewer heads
        dim = split.inputs["query"]
        counts.append(counts[0] * given["key"].size(dim) // max(given["query"].size(dim), 1))
    return all(size % ranks == 0 for size in sizes + counts)


def _choose(op: OpOverload, given: Arguments, mesh: DeviceMesh) -> list[Split]:
    """For each dimension of the mesh, the split that leaves the leading argument as it is, if there is one."""
    rule = RULES[op.overloadpacket]
    if not isinstance(lead := given[rule.lead], DTensor):
        return [_NO_SPLIT] * mesh.ndim
    splits = {Shard(split.inputs[rule.lead]): split for split in rule.splits(given)}
    chosen = []
    for placement in lead.placements:
        ranks = math.prod(mesh.size(i) for i, other in enumerate(lead.placements) if other == placement)
        split = splits.get(placement, _NO_SPLIT) if type(placement) is Shard else _NO_SPLIT
        chosen.append(split if _is_even(split, given, ranks) else _NO_SPLIT)
    return chosen


def _placement(cut: int | str) -> Placement:
    if isinstance(cut, int):
        return Shard(cut)
    return Partial() if cut == SUMMED else Replicate()


def _local(name: str, value: Any, splits: list[Split], mesh: DeviceMesh) -> Any:
    """A plain tensor is taken to be the same on every rank."""
    if isinstance(value, int) and any(name in split.counts for split in splits):
        return value // math.prod(mesh.size(i) for i, split in enumerate(splits) if name in split.counts)
    if not isinstance(value, DTensor):
        if not isinstance(value, torch.Tensor) or not any(name in split.inputs for split in splits):
            return value
        value = DTensor.from_local(value, mesh, [Replicate()] * mesh.ndim)
    placements = [_placement(split.inputs.get(name, WHOLE)) for split in splits]
    # Given a tensor that requires a gradient, redistribute would call detach_, which torch 2.10 cannot shard.
    local = value.detach().redistribute(mesh, placements).to_local()
    # The backward of npu_rotary_mul computes only the gradients that are required.
    return local.detach().requires_grad_() if value.requires_grad and name in ("r1", "r2") else local


def _distributed(position: int, value: Any, splits: list[Split], mesh: DeviceMesh) -> Any:
    """The seeds that attention keeps on the host stay plain."""
    if not isinstance(value, torch.Tensor) or value.device.type != mesh.device_type:
        return value
    cuts = [split.outputs[position] if position < len(split.outputs) else WHOLE for split in splits]
    return DTensor.from_local(value, mesh, list(map(_placement, cuts)))


@torch.no_grad()
def _handle(op: OpOverload, args: tuple[Any, ...], kwargs: Arguments) -> Any:
    given = _by_name(op, args, kwargs)
    mesh = next(value for value in given.values() if isinstance(value, DTensor)).device_mesh
    in_a_ring = ring.applies(op, given)
    splits = [ring.SPLITS[op.overloadpacket]] if in_a_ring else _choose(op, given, mesh)
    local = {name: _local(name, value, splits, mesh) for name, value in given.items()}
    results = ring.run(op, local, mesh) if in_a_ring else op(**local)
    if isinstance(results, torch.Tensor):
        return _distributed(0, results, splits, mesh)
    return tuple(_distributed(position, result, splits, mesh) for position, result in enumerate(results))


def _decompose(schema: object) -> NoReturn:
    """At this error DTensor decomposes a composite op, as it does one that has no strategy."""
    raise NotImplementedError(f"{schema} has no sharding strategy of its own")


def register() -> None:
    strategies = DTensor._op_dispatcher.sharding_propagator.op_strategy_funcs
    products = torch.ops.aten.matmul.default, torch.ops.aten.matmul_backward.default
    _PRODUCTS.patch(strategies, {op: _decompose for op in products if op not in strategies})
    _HOOK.patch(DTensor._op_dispatcher._custom_op_handlers, {packet.default: _handle for packet in RULES})
