"""tl.load, tl.store, the atomic operations and block pointers. What is unusual is left to Triton's front end."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import triton.language as tl

from npu_tools._triton import formats, padding, tiles
from npu_tools._triton.block import Block, block, plain, semantic
from npu_tools._triton.calls import asked_once, replaces
from npu_tools._triton.formats import Data
from npu_tools._triton.memory import Action, present_memory
from npu_tools._triton.tiles import Tile

_HINTS = {"cache_modifier", "eviction_policy", "volatile"}


@functools.lru_cache(1024)
def _fits(sizes: tuple[int, ...], into: tuple[int, ...]) -> bool:
    """Whether a block of these sizes can be broadcast to the others."""
    return len(sizes) <= len(into) and all(
        size in (1, whole) for size, whole in zip(sizes[::-1], into[::-1], strict=False)
    )


def _is_ordinary(pointer: Any, mask: Any, operand: Any) -> bool:
    """Whether an access is through plain pointers, with no mask or operand that the front end might object to."""
    if not isinstance(pointer, Block) or not pointer.dtype.is_ptr():
        return False
    element, sizes = pointer.dtype.element_ty, pointer.sizes
    if element.is_block() or element.is_bool() or (isinstance(operand, Block) and not _fits(operand.sizes, sizes)):
        return False
    return mask is None or (mask.__class__ is Block and mask.dtype.is_bool() and _fits(mask.sizes, sizes))


def _checked_axes(pointer: Any, options: dict[str, Any]) -> list[int] | None:
    """For an access through a block pointer, with no option that the front end has to read."""
    if pointer.__class__ is not Block or pointer.data.__class__ is not Tile:
        return None
    axes = options.get("boundary_check", [])
    if axes.__class__ is not list or options.get("padding_option", "") not in ("", "zero"):
        return None
    is_valid = all(axis.__class__ is int and 0 <= axis < len(pointer.data.sizes) for axis in axes)
    return axes if is_valid and len(set(axes)) == len(axes) else None


@replaces(tl.load)
def load(
    pointer: Any, mask: Any = None, other: Any = None, *args: Any, care_padding: bool = True, **options: Any
) -> Block:
    if not args and options.keys() <= _HINTS and _is_ordinary(pointer, mask, other):
        if mask is not None:
            dtype = pointer.dtype.element_ty
            filler = _filler(pointer, mask, other, care_padding)
            return block(present_memory().load(pointer.lanes, formats.held_as(dtype), mask.data, filler), dtype)
        if other is None:
            dtype = pointer.dtype.element_ty
            return block(present_memory().load(pointer.lanes, formats.held_as(dtype)), dtype)
    elif not args and mask is None and other is None and (axes := _checked_axes(pointer, options)) is not None:
        lanes, inside = pointer.data.lanes(axes)
        return block(present_memory().load(lanes, formats.held_as(pointer.data.dtype), inside), pointer.data.dtype)
    return plain(tl.load(pointer, mask, other, *args, **options, _semantic=semantic))


def _filler(pointer: Block, mask: Block, other: Any, care_padding: bool) -> Data:
    dtype = pointer.dtype.element_ty
    if other is not None:
        return semantic.cast(other, dtype).data
    if care_padding or not present_memory().is_checked or mask.data.all():
        return None
    return padding.padding(formats.held_as(dtype))


@replaces(tl.store)
def store(pointer: Any, value: Any, mask: Any = None, *args: Any, **options: Any) -> None:
    if not args and options.keys() <= _HINTS and _is_ordinary(pointer, mask, value) and not pointer.dtype.is_const():
        values = semantic.cast(value, pointer.dtype.element_ty).data
        present_memory().store(pointer.lanes, values, None if mask is None else mask.data)
        return
    if not args and mask is None and (axes := _checked_axes(pointer, options)) is not None:
        tile = pointer.data
        if isinstance(value, Block) and value.sizes == tile.sizes and value.dtype.name == tile.dtype.name:
            lanes, inside = tile.lanes(axes)
            present_memory().store(lanes, value.data, inside)
            return
    tl.store(pointer, value, mask, *args, **options, _semantic=semantic)


def _numbers(values: Any) -> list[Data]:
    listed = values if isinstance(values, list | tuple | tl.tuple) else [values]
    return [tiles.number(value.data) if isinstance(value, Block) else int(value) for value in map(plain, listed)]


@asked_once(tl.make_block_ptr)
def _make_block_ptr(
    like: Block, base: Block, shape: Any, strides: Any, offsets: Any, block_shape: Any, order: Any
) -> Block:
    tile = Tile(base.data, like.data.dtype, _numbers(shape), _numbers(strides), _numbers(offsets), like.data.sizes)
    return block(tile, like.dtype)


@asked_once(tl.advance)
def _advance(like: Block, base: Block, offsets: Any) -> Block:
    return block(base.data.advanced(_numbers(offsets)), base.dtype)


def _update(action: Action, pointer: Block, value: Any, mask: Any, expected: Any = None) -> Block:
    if not pointer.dtype.is_ptr() or pointer.dtype.is_const() or pointer.dtype.element_ty.is_block():
        raise ValueError(f"an atomic operation needs a pointer that it may write through, not {pointer.type}")
    dtype = pointer.dtype.element_ty
    if action in (Action.AND, Action.OR, Action.XOR) and not dtype.is_int():
        raise TypeError(f"atomic_{action.name.lower()} takes integers, not {dtype}")
    operands = [
        None if operand is None else semantic.cast(operand, to)
        for operand, to in ((mask, tl.int1), (value, dtype), (expected, dtype))
    ]
    for operand in operands:
        if operand is not None and not _fits(operand.sizes, pointer.sizes):
            raise ValueError(f"an atomic operation cannot broadcast {operand.type} to {pointer.type}")
    data: list[Data] = [None if operand is None else operand.data for operand in operands]
    return block(present_memory().update(action, pointer.lanes, dtype.name, *data), dtype)


def _atomic(action: Action) -> Callable[..., Block]:
    return lambda pointer, val, mask=None, sem=None, scope=None: _update(action, pointer, val, mask)


replaces(tl.atomic_add)(_atomic(Action.ADD))
replaces(tl.atomic_max)(_atomic(Action.MAX))
replaces(tl.atomic_min)(_atomic(Action.MIN))
replaces(tl.atomic_and)(_atomic(Action.AND))
replaces(tl.atomic_or)(_atomic(Action.OR))
replaces(tl.atomic_xor)(_atomic(Action.XOR))
replaces(tl.atomic_xchg)(_atomic(Action.EXCHANGE))


@replaces(tl.atomic_cas)
def atomic_cas(pointer: Block, cmp: Any, val: Any, sem: object = None, scope: object = None) -> Block:
    return _update(Action.COMPARE_AND_SWAP, pointer, val, None, cmp)
