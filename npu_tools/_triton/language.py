"""The functions of triton.language that differ on Ascend, need the compiler, or are worth a quicker way."""

from __future__ import annotations

import builtins
import functools
import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import triton.language as tl
from triton.compiler.errors import CompileTimeAssertionFailure

from npu_tools._findings.process import note_gap
from npu_tools._patch import Hook
from npu_tools._triton import formats
from npu_tools._triton.block import Block, as_block, block, kind_of_number, plain, remembering, semantic
from npu_tools._triton.builder import builder
from npu_tools._triton.calls import add_method, callee, replaces, through_front_end

_HOOK = Hook("Replaces Triton's check of a block's shape", "triton-ascend takes sizes that are not powers of two")
_validate_powers_of_two = tl.core.validate_block_shape


def _validate_block_shape(shape: list[int]) -> int:
    if builder.memory is None:  # Triton is compiling for another device
        return _validate_powers_of_two(shape)
    if not all(isinstance(size, int) and size > 0 for size in shape):
        raise TypeError(f"a block's sizes must be positive tl.constexpr integers, not {shape}")
    count = math.prod(shape)
    if count > tl.TRITON_MAX_TENSOR_NUMEL:
        raise ValueError(f"numel ({count}) exceeds triton maximum tensor numel ({tl.TRITON_MAX_TENSOR_NUMEL})")
    return count


_HOOK.patch(tl.core, {"validate_block_shape": _validate_block_shape})


@replaces(tl.program_id)
def program_id(axis: int) -> Block:
    if axis not in (0, 1, 2):
        raise ValueError(f"program_id axis must be 0, 1, or 2 but got {axis}")
    return block(np.int32(builder.grid_idx[axis]), tl.int32)


@replaces(tl.arange)
@functools.lru_cache(256, typed=True)
def arange(start: int, end: int) -> Block:
    return semantic.arange(plain(start), plain(end))


@replaces(tl.full)
def full(shape: list[int], value: Any, dtype: tl.dtype) -> Block:
    scalar = semantic.make_scalar(plain(value), plain(dtype))
    sizes = [plain(size) for size in shape]
    _validate_block_shape(sizes)
    return block(np.full(sizes, scalar.data.reshape(()))[()], scalar.dtype)


@replaces(tl.static_range)
def static_range(arg1: int, arg2: int | None = None, step: int | None = None) -> builtins.range:
    start, stop = (0, arg1) if arg2 is None else (arg1, arg2)
    return builtins.range(start, stop, 1 if step is None else step)


@replaces(tl.range, builtins.range)
def range(arg1: Any, arg2: Any = None, step: Any = None, *hints: object, **more_hints: object) -> Iterator[Block]:
    dtypes = [as_block(bound).dtype for bound in (arg1, arg2, step) if bound is not None]
    steps = static_range(arg1, arg2, step)
    dtype = functools.reduce(semantic.integer_promote_impl, dtypes, tl.int32)
    kind = formats.held_as(dtype)
    return (block(kind(index), dtype) for index in steps)


@replaces(tl.condition)
def condition(arg1: Any, disable_licm: bool = False) -> Any:
    return arg1


@replaces(tl.multiple_of, tl.max_contiguous, tl.max_constancy)
def _hint(input: Any, values: object) -> Any:
    return input


@replaces(tl.assume)
def assume(cond: object) -> None:
    """A promise to the compiler, which nothing checks on a card."""


@replaces(tl.static_assert)
def static_assert(cond: Any, msg: str = "") -> None:
    if isinstance(cond, Block):
        raise TypeError("the condition of static_assert must be a tl.constexpr")
    if not cond:
        raise CompileTimeAssertionFailure(None, None, msg)


replaces(tl.static_print)(print)
replaces(print)(through_front_end(tl.device_print))


@replaces(isinstance)
def _isinstance(value: Any, kinds: Any) -> bool:
    wanted = tuple(kinds) if isinstance(kinds, list) else (kinds,)
    is_constant = not isinstance(value, Block | list)
    return (
        isinstance(value, wanted)
        or (tl.constexpr in wanted and is_constant)
        or (tl.tuple in wanted and isinstance(value, list | tuple))
    )


def _extremum(builtin: Callable[..., Any], of_constants: Callable[..., Any]) -> None:
    ask = through_front_end(builtin)
    quickly = remembering(builtin.__name__, builtin)

    @replaces(builtin)
    def of_two(x: Any, y: Any, propagate_nan: Any = tl.PropagateNan.NONE) -> Block:
        return quickly(as_block(x), as_block(y)) if propagate_nan == tl.PropagateNan.NONE else ask(x, y, propagate_nan)

    @replaces(of_constants)
    def of_several(*values: Any, **options: Any) -> Any:
        if not any(isinstance(value, Block) for value in values):
            return of_constants(*values)
        return functools.reduce(functools.partial(of_two, **options), values)


_extremum(tl.minimum, min)
_extremum(tl.maximum, max)


@replaces(tl.where)
def where(condition: Any, x: Any, y: Any) -> Block:
    if isinstance(x, Block) != isinstance(y, Block):  # a number takes the type of a block that can hold it
        typed, number = (x, y) if isinstance(x, Block) else (y, x)
        is_wide = typed.dtype.name in ("fp32", "int32", "int64")
        if is_wide and kind_of_number(number) in ((int, float) if typed.dtype.is_floating() else (int,)):
            constant = semantic.scalar_constant(number, typed.dtype)
            x, y = (x, constant) if x is typed else (constant, y)
    if isinstance(x, Block) and isinstance(y, Block) and x.dtype.name == y.dtype.name:
        chosen: Any = np.where(semantic.cast(condition, tl.int1).data, x.data, y.data)
        return block(chosen[()], x.dtype)
    return plain(tl.where(semantic.cast(condition, tl.int1), x, y, _semantic=semantic))


@replaces(tl.cast)
def cast(
    input: Any,
    dtype: tl.dtype,
    fp_downcast_rounding: str | None = None,
    bitcast: bool = False,
    overflow_mode: str | None = None,
) -> Block:
    value, dtype = as_block(input), plain(dtype)
    if overflow_mode not in (None, "trunc", "saturate"):
        raise ValueError(f"overflow_mode is {overflow_mode!r}, not 'trunc' or 'saturate'")
    if bitcast:
        return semantic.bitcast(value, dtype)
    if overflow_mode == "saturate" and dtype.is_int() and not dtype.is_bool():
        numbers, low, high = (
            formats.widened(value.data, value.dtype),
            dtype.get_int_min_value(),
            dtype.get_int_max_value(),
        )
        kind = formats.held_as(dtype)
        inside = np.where(numbers <= low, kind(low), numbers.astype(kind))
        return block(np.where(numbers >= high, kind(high), inside)[()], dtype)
    return semantic.cast(value, dtype, fp_downcast_rounding)


@replaces(tl.cdiv)
def cdiv(x: Any, div: Any) -> Any:
    """triton-ascend's also takes floats, and gives a constant for constants."""
    if not isinstance(x, Block) and not isinstance(div, Block):
        return int(-(-x // div))
    if as_block(x).dtype.is_floating() or as_block(div).dtype.is_floating():
        return semantic.cast(callee(tl.ceil)(x / div), as_block(x).dtype)
    return (x + (div - 1)) // div


def _is_ordinary(pointer: Any, mask: Any) -> bool:
    """Whether an access is through plain pointers, with no mask that the front end might object to."""
    if pointer.__class__ is not Block or not pointer.dtype.is_ptr():
        return False
    element = pointer.dtype.element_ty
    if element.is_block() or element.is_bool():
        return False
    return mask is None or (mask.__class__ is Block and mask.dtype.is_bool() and mask.data.ndim <= pointer.data.ndim)


def _stretched(data: formats.Data, shape: tuple[int, ...]) -> formats.Data:
    if data.shape == shape:
        return data
    result = np.empty(shape, data.dtype)  # quicker than np.broadcast_to
    result[...] = data
    return result


@replaces(tl.load)
def load(
    pointer: Any, mask: Any = None, other: Any = None, *args: Any, care_padding: bool = True, **kwargs: Any
) -> Block:
    assert builder.memory is not None
    if _is_ordinary(pointer, mask) and not args and not kwargs.keys() & {"boundary_check", "padding_option"}:
        dtype, pointers = pointer.dtype.element_ty, pointer.data
        if mask is None and other is None:
            return block(builder.memory.load(pointers, formats.held_as(dtype)), dtype)
        filler = None if other is None else semantic.cast(other, dtype).data
        if (
            mask is not None
            and np.broadcast(pointers, mask.data, 0 if filler is None else filler).shape == pointers.shape
        ):
            wanted = _stretched(mask.data, pointers.shape)
            return block(builder.memory.load(pointers, formats.held_as(dtype), wanted, filler), dtype)
    return plain(tl.load(pointer, mask, other, *args, **kwargs, _semantic=semantic))


@replaces(tl.store)
def store(pointer: Any, value: Any, mask: Any = None, *args: Any, **kwargs: Any) -> None:
    assert builder.memory is not None
    if _is_ordinary(pointer, mask) and not args and "boundary_check" not in kwargs and not pointer.dtype.is_const():
        pointers, values = pointer.data, semantic.cast(value, pointer.dtype.element_ty).data
        if np.broadcast(pointers, values, 0 if mask is None else mask.data).shape == pointers.shape:
            wanted = None if mask is None else _stretched(mask.data, pointers.shape)
            builder.memory.store(pointers, _stretched(values, pointers.shape), wanted)
            return
    tl.store(pointer, value, mask, *args, **kwargs, _semantic=semantic)


def _update(pointer: Block, operands: list[Any], mask: Any, combine: Callable[..., formats.Data]) -> Block:
    """An atomic operation. Lanes that share an address take turns, and each gets the value that it found."""
    assert builder.memory is not None
    if not pointer.dtype.is_ptr() or pointer.dtype.is_const():
        raise ValueError(f"an atomic operation needs a pointer that it may write through, not {pointer.type}")
    dtype, shape = pointer.dtype.element_ty, pointer.data.shape
    pointers, found = np.ravel(pointer.data), np.zeros(pointer.data.size, formats.held_as(dtype))
    values = [np.ravel(_stretched(semantic.cast(operand, dtype).data, shape)) for operand in operands]
    lanes = np.flatnonzero(_stretched(as_block(True if mask is None else mask).data, shape))
    lanes = lanes[np.argsort(pointers[lanes], kind="stable")]
    turns = np.arange(len(lanes)) - np.searchsorted(pointers[lanes], pointers[lanes])
    for turn in np.split(lanes[np.argsort(turns, kind="stable")], np.cumsum(np.bincount(turns))[:-1]):
        found[turn] = builder.memory.gather(pointers[turn], found.dtype.type)
        result = formats.computing(combine, dtype)(found[turn], *(value[turn] for value in values))
        builder.memory.scatter(pointers[turn], result)
    return block(found.reshape(shape)[()], dtype)


def _atomic(combine: Callable[..., formats.Data]) -> Callable[..., Block]:
    return lambda pointer, val, mask=None, sem=None, scope=None: _update(pointer, [val], mask, combine)


replaces(tl.atomic_add)(_atomic(np.add))
replaces(tl.atomic_max)(_atomic(np.maximum))
replaces(tl.atomic_min)(_atomic(np.minimum))
replaces(tl.atomic_and)(_atomic(np.bitwise_and))
replaces(tl.atomic_or)(_atomic(np.bitwise_or))
replaces(tl.atomic_xor)(_atomic(np.bitwise_xor))
replaces(tl.atomic_xchg)(_atomic(lambda _, new: new))


@replaces(tl.atomic_cas)
def atomic_cas(pointer: Block, cmp: Any, val: Any, sem: object = None, scope: object = None) -> Block:
    return _update(pointer, [cmp, val], None, lambda found, expected, new: np.where(found == expected, new, found))


@replaces(tl.dot_scaled)
def dot_scaled(
    lhs: Block,
    lhs_scale: Block | None,
    lhs_format: str,
    rhs: Block,
    rhs_scale: Block | None,
    rhs_format: str,
    acc: Block | None = None,
    **options: object,
) -> Block:
    """As on a 910B: the operands are 16-bit floats, and a scale is a signed power of two for a group along k."""

    def scaled(rows: Block, scale: Block | None, form: str) -> Block:
        if form not in ("bf16", "fp16") or (scale is not None and not scale.dtype.is_int8()):
            raise NotImplementedError(
                note_gap("tl.dot_scaled is simulated only for bf16 and fp16, with scales of int8")
            )
        if scale is None:
            return rows
        exponents = np.repeat(scale.data, rows.data.shape[1] // scale.data.shape[1], 1)
        return block(
            formats.rounded(np.ldexp(formats.widened(rows.data, rows.dtype), exponents), rows.dtype), rows.dtype
        )

    return callee(tl.dot)(scaled(lhs, lhs_scale, lhs_format), scaled(rhs.T, rhs_scale, rhs_format).T, acc)


for _name in dir(tl.tensor):
    if not _name.startswith("_") and _name not in vars(Block):
        add_method(_name, tl.cast if _name == "to" else getattr(tl, _name, None) or getattr(tl.tensor, _name))
