"""The functions of triton.language that differ on Ascend, need the compiler, or are worth a quicker way."""

from __future__ import annotations

import builtins
import functools
import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
import triton.language as tl
from triton.compiler.errors import CompileTimeAssertionFailure

from npu_tools._patch import Hook
from npu_tools._triton import formats, tiles
from npu_tools._triton.block import Block, as_block, block, kind_of_number, plain, remembering, semantic
from npu_tools._triton.builder import builder, product
from npu_tools._triton.calls import add_method, asked_once, callee, replaces, through_front_end
from npu_tools._triton.programs import gap, running, same_for_all
from npu_tools._triton.rewriting import Loop

_HOOK = Hook("Replaces Triton's check of a block's shape", "triton-ascend takes sizes that are not powers of two")
_validate_powers_of_two = tl.core.validate_block_shape


def _validate_block_shape(shape: list[int]) -> int:
    if running.memory is None:  # Triton is compiling for another device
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
    return block(running.ids[axis], tl.int32)


@replaces(tl.num_programs)
def num_programs(axis: int) -> Block:
    if axis not in (0, 1, 2):
        raise ValueError(f"num_programs axis must be 0, 1, or 2 but got {axis}")
    return block(np.int32(builder.grid_dim[axis]), tl.int32)


@replaces(tl.arange)
@functools.lru_cache(256, typed=True)
def arange(start: int, end: int) -> Block:
    return semantic.arange(plain(start), plain(end))


@replaces(tl.full)
def full(shape: list[int], value: Any, dtype: tl.dtype) -> Block:
    scalar = semantic.make_scalar(plain(value), plain(dtype))
    sizes = [plain(size) for size in shape]
    _validate_block_shape(sizes)
    values = formats.with_first_axis(scalar.data).reshape(-1, *[1] * len(sizes))
    return block(formats.without_first_axis(np.full((len(values), *sizes), values)), scalar.dtype)


@replaces(tl.static_range)
def static_range(arg1: int, arg2: int | None = None, step: int | None = None) -> builtins.range:
    start, stop = (0, arg1) if arg2 is None else (arg1, arg2)
    return builtins.range(start, stop, 1 if step is None else step)


def _bound(value: Any) -> formats.Data:
    if not isinstance(value, Block):
        return operator.index(value)
    if not value.dtype.is_int() or math.prod(value.sizes) != 1:
        raise TypeError(f"expected an integer scalar, not {value.type}")
    return tiles.number(value.data)


@replaces(tl.range, builtins.range)
def range(arg1: Any, arg2: Any = None, step: Any = None, *hints: object, **more_hints: object) -> Loop:
    """Programs stay together if they go round equally often, wherever they start."""
    dtypes = [as_block(bound).dtype for bound in (arg1, arg2, step) if bound is not None]
    dtype = tl.int32
    if any(each is not tl.int32 for each in dtypes):
        dtype = functools.reduce(semantic.integer_promote_impl, dtypes, tl.int32)
    kind = formats.held_as(dtype)
    start, stop = (0, _bound(arg1)) if arg2 is None else (_bound(arg1), _bound(arg2))
    stride = 1 if step is None else _bound(step)
    goes_on = stride != 0 if isinstance(stride, int) else stride.all()
    if not goes_on:
        raise ValueError("the step of a range must not be zero")
    count = int(same_for_all(np.maximum(-((start - stop) // stride), 0)))
    return Loop(count, (block(kind(start + index * stride), dtype) for index in builtins.range(count)))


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


def _arithmetic(builtin: Callable[..., Any], operate: Callable[[Any, Any], Block]) -> None:
    ask = through_front_end(builtin)

    @replaces(builtin)
    def of_two(x: Any, y: Any, sanitize_overflow: bool = True) -> Block:
        is_plain = isinstance(x, Block) and not builder.options.debug
        return operate(x, plain(y)) if is_plain else ask(x, y, sanitize_overflow)


_arithmetic(tl.add, operator.add)
_arithmetic(tl.sub, operator.sub)
_arithmetic(tl.mul, operator.mul)


@replaces(tl.where)
def where(condition: Any, x: Any, y: Any) -> Block:
    if isinstance(x, Block) != isinstance(y, Block):  # a number takes the type of a block that can hold it
        typed, number = (x, y) if isinstance(x, Block) else (y, x)
        is_wide = typed.dtype.name in ("fp32", "int32", "int64")
        if is_wide and kind_of_number(number) in ((int, float) if typed.dtype.is_floating() else (int,)):
            constant = semantic.scalar_constant(number, typed.dtype)
            x, y = (x, constant) if x is typed else (constant, y)
    if isinstance(x, Block) and isinstance(y, Block) and x.dtype.name == y.dtype.name:
        chosen: Any = np.where(*formats.aligned(semantic.cast(condition, tl.int1).data, x.data, y.data))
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
        numbers = formats.widened(value.data, value.dtype)
        low, high = dtype.get_int_min_value(), dtype.get_int_max_value()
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


@asked_once(tl.dot)
def _dot(like: Block, input: Block, other: Block, acc: Block | None = None, *hints: Any, **more_hints: Any) -> Block:
    addend = None if acc is None else acc.data
    return block(product(input.data, input.dtype, other.data, other.dtype, addend, like.dtype), like.dtype)


@replaces(tl.trans)
def trans(input: Block, *dims: Any) -> Block:
    if not dims and len(input.sizes) >= 2:
        return block(input.data.swapaxes(-1, -2), input.dtype)
    return plain(tl.trans(input, *dims, _semantic=semantic))


def _reshaped(like: Block, input: Block, *args: Any, **kwargs: Any) -> Block:
    data = formats.with_first_axis(as_block(input).data)
    return block(formats.without_first_axis(data.reshape(len(data), *like.sizes)), like.dtype)


asked_once(tl.reshape)(_reshaped)
asked_once(tl.expand_dims)(_reshaped)


@asked_once(tl.broadcast_to)
def _broadcast_to(like: Block, input: Any, *args: Any, **kwargs: Any) -> Block:
    data = formats.lifted(formats.with_first_axis(as_block(input).data), len(like.sizes) + 1)
    return block(formats.without_first_axis(np.broadcast_to(data, (len(data), *like.sizes))), like.dtype)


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
            raise gap("tl.dot_scaled is simulated only for bf16 and fp16, with scales of int8")
        if scale is None:
            return rows
        exponents = np.repeat(scale.data, rows.sizes[1] // scale.sizes[1], 2)
        return block(
            formats.rounded(np.ldexp(formats.widened(rows.data, rows.dtype), exponents), rows.dtype), rows.dtype
        )

    return callee(tl.dot)(scaled(lhs, lhs_scale, lhs_format), scaled(rhs.T, rhs_scale, rhs_format).T, acc)


for _name in dir(tl.tensor):
    if not _name.startswith("_") and _name not in vars(Block):
        add_method(_name, tl.cast if _name == "to" else getattr(tl, _name, None) or getattr(tl.tensor, _name))
