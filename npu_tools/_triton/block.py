"""The values in a running kernel: Triton's tensors, holding NumPy's arrays.

Note [The front end is asked once]
Triton's front end takes some 30 microseconds to type an operation, which is ten times what NumPy takes to do it. Its
answer depends only on the operands' element types. So an operator asks it the first time that it meets two types,
notes what it had the builder do, and does that directly from then on.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import triton.language as tl
from triton.language.semantic import TritonSemantic
from triton.runtime.interpreter import TensorHandle

from npu_tools._triton import formats
from npu_tools._triton.builder import builder
from npu_tools._triton.formats import Data, lifted
from npu_tools._triton.memory import ADDRESS_MASK, Lanes
from npu_tools._triton.programs import running, same_for_all

_layouts: dict[tuple[str, tuple[int, ...]], tuple[tl.dtype, Any]] = {}


class Block(tl.tensor):
    """A block, scalar or block pointer. What the front end wants beyond `data` and `dtype` is made on demand."""

    data: Data
    dtype: tl.dtype

    def __init__(self, handle: Any, type: tl.dtype) -> None:
        self.dtype, self.data = type.scalar, handle
        if isinstance(handle, TensorHandle):
            # The builder is not told which integers are unsigned.
            data = np.asarray(handle.data).astype(formats.held_as(self.dtype), copy=False)
            sizes = type.shape.values if type.is_block() else ()
            self.data = formats.without_first_axis(data.reshape(-1, *sizes))

    @property
    def sizes(self) -> tuple[int, ...]:
        return self.data.shape[1:] if self.data.__class__ is np.ndarray else ()

    @property
    def lanes(self) -> Lanes:
        return Lanes.at(self.data)

    def without_values(self) -> Block:
        """One of the same type that holds on to no array."""
        if self.data.__class__ is not np.ndarray:
            return self
        return block(np.broadcast_to(self.data.flat[0], (1, *self.sizes)), self.dtype)

    def _layout(self) -> tuple[tl.dtype, Any]:
        shape = self.sizes
        key = (self.dtype.name, shape)
        if key not in _layouts:
            sizes = tl.tuple([tl.constexpr(size) for size in shape])
            _layouts[key] = (tl.block_type(self.dtype, list(shape)) if shape else self.dtype, sizes)
        return _layouts[key]

    @property
    def type(self) -> tl.dtype:
        return self._layout()[0]

    @property
    def shape(self) -> Any:
        return self._layout()[1]

    @property
    def numel(self) -> tl.constexpr:
        return tl.constexpr(math.prod(self.sizes))

    @property
    def handle(self) -> Any:
        if not isinstance(self.data, np.ndarray | np.generic):
            return self.data
        data = formats.with_first_axis(self.data)
        return TensorHandle(data.view(np.uint64) if self.dtype.is_ptr() else data, self.dtype)

    @property
    def T(self) -> Block:
        if len(self.sizes) != 2:
            raise ValueError(f".T needs a block of two dimensions, not {len(self.sizes)}")
        return block(self.data.swapaxes(1, 2), self.dtype)

    def __index__(self) -> int:
        if not self.dtype.is_int() or math.prod(self.sizes) != 1:
            raise TypeError(f"expected an integer scalar, not {self.type}")
        return int(same_for_all(self.data))

    def __getitem__(self, index: Any, _semantic: object = None) -> Block:
        parts = index if index.__class__ is tuple else (index,)
        for part in parts:
            if part is not None and part != _WHOLE:
                raise ValueError(f"unsupported tensor index: {part}")
        try:
            return block(formats.with_first_axis(self.data)[(_WHOLE, *parts)], self.dtype)
        except IndexError:  # Triton ignores a `:` too many
            return tl.tensor.__getitem__(self, index, _semantic=semantic)

    def __repr__(self) -> str:
        return f"{self.type}: {formats.widened(self.data, self.dtype)}"

    __str__ = __repr__
    __hash__ = object.__hash__


class Pointers(Block):
    """A block of pointers that is kept as a sum, so that an access can tell which lanes lie side by side."""

    lanes: Lanes = None  # type: ignore[assignment]

    @functools.cached_property
    def data(self) -> Data:
        rows, columns, scale = self.lanes
        return rows + np.multiply(columns, scale, dtype=np.int64)

    @property
    def sizes(self) -> tuple[int, ...]:
        return _broadcast_sizes(self.lanes.rows.shape, self.lanes.columns.shape)


@functools.lru_cache(1024)
def _broadcast_sizes(*shapes: tuple[int, ...]) -> tuple[int, ...]:
    return np.broadcast_shapes(*(shape[1:] for shape in shapes))


def _moved(pointer: Block, offsets: Data, step: int) -> Block:
    """The pointers, `step` bytes further for each unit of the offsets."""
    are_columns = offsets.ndim > 1 and offsets.shape[-1] > 1
    if pointer.__class__ is Pointers:
        rows, columns, scale = pointer.lanes
    elif are_columns and (pointer.data.ndim < 2 or pointer.data.shape[-1] == 1):
        rows, columns, scale = pointer.data, None, abs(step)
    else:
        old, new = pointer.data, np.int64(offsets) * step
        return block(old + new if old.ndim == new.ndim else np.add(*formats.aligned(old, new)), pointer.dtype)
    ndim = max(offsets.ndim, rows.ndim, 0 if columns is None else columns.ndim)
    rows, offsets = lifted(rows, ndim), lifted(offsets, ndim)
    if not are_columns:
        rows, columns = rows + np.int64(offsets) * step, lifted(columns, ndim)
    elif columns is None and step > 0 and offsets.dtype in (np.int32, np.int64):
        columns = offsets
    else:
        added = offsets.astype(np.int64) * (step // scale)
        columns = added if columns is None else lifted(columns, ndim) + added
    result = _new(Pointers)
    result.lanes, result.dtype = Lanes(rows, columns, scale), pointer.dtype
    return result


_WHOLE = slice(None)
_new = object.__new__


def block(data: Data, dtype: tl.dtype) -> Block:
    result = _new(Block)
    result.data, result.dtype = data, dtype
    return result


def plain(value: Any) -> Any:
    """What the front end gives, as a kernel holds it: constants as themselves, and tuples as lists."""
    if isinstance(value, Block):
        return value
    if isinstance(value, tl.constexpr):
        return plain(value.value)
    if isinstance(value, tl.tensor):
        return Block(value.handle, value.type)
    if isinstance(value, tl.tuple) or value.__class__ is tuple:
        return [plain(item) for item in value]
    return value


def as_block(value: Any) -> Block:
    if isinstance(value, Block):
        return value
    if value.__class__ is int and -(2**31) <= value < 2**31:
        return block(np.int32(value), tl.int32)
    return plain(semantic.to_tensor(value))


class Semantic(TritonSemantic):
    """Triton's front end, where triton-ascend's differs or the interpreter's builder falls short."""

    tensor = Block

    def scalar_constant(self, value: Any, dtype: tl.dtype) -> Block:
        if dtype.is_int() and not dtype.is_bool():
            return block(np.array(int(value) % 2**64, np.uint64).astype(formats.held_as(dtype))[()], dtype)
        return block(formats.constant_maker(dtype)(value), dtype)

    def arange(self, start: int, end: int, **_: object) -> Block:
        if not isinstance(start, int) or not isinstance(end, int):
            raise ValueError("arange's arguments must be of type tl.constexpr")
        if not 0 <= start < end < 2**32:
            raise ValueError(f"arange needs 0 <= start < end < 2**32, but has {start} and {end}")
        tl.core.validate_block_shape([end - start])
        return block(np.arange(start, end, dtype=np.int32)[None], tl.int32)

    def cast(self, input: Any, dst_ty: tl.dtype, fp_downcast_rounding: str | None = None) -> Block:
        value, target = as_block(input), dst_ty.scalar
        source = value.dtype
        if source.name == target.name:
            return value
        if source.is_ptr() or target.is_ptr():
            if not all(dtype.is_ptr() or dtype.is_int() for dtype in (source, target)):
                raise TypeError(f"cannot cast {source} to {target}")
            if target.is_ptr():
                return block(value.data.astype(np.int64), target)
            return block((value.data & ADDRESS_MASK).astype(formats.held_as(target)), target)
        if fp_downcast_rounding is None:
            return block(formats.convert(value.data, source, target), target)
        if not (source.is_floating() and target.is_floating() and target.itemsize < source.itemsize):
            raise ValueError(f"fp_downcast_rounding is for narrowing a float, not for {source} to {target}")
        towards_zero = self._str_to_rounding_mode(fp_downcast_rounding).name == "RTZ"
        narrow = formats.truncated if towards_zero else formats.convert
        return block(narrow(value.data, source, target), target)

    def _truth(self, value: Any) -> Block:
        return self.cast(value, tl.int1)

    def logical_and(self, input: Any, other: Any) -> Block:
        return self._truth(input) & self._truth(other)

    def logical_or(self, input: Any, other: Any) -> Block:
        return self._truth(input) | self._truth(other)

    def not_(self, input: Block) -> Block:
        if input.dtype.is_floating():
            raise TypeError(f"unexpected type {input.dtype}")
        return self.invert(input)

    def invert(self, input: Any) -> Block:
        value = as_block(input)
        if not value.dtype.is_int():
            raise ValueError(f"wrong type argument to unary invert ({value.dtype})")
        return block(~value.data, value.dtype)

    def make_tensor_descriptor(self, base: Block, shape: Any, strides: Any, *args: Any, **kwargs: Any) -> Any:
        """The last stride must be the constant 1, which is what the compiler makes of an argument that is 1."""
        *others, last = strides
        return super().make_tensor_descriptor(base, shape, [*others, int(plain(last))], *args, **kwargs)

    def _str_to_dot_input_precision(self, input_precision: str) -> Any:
        """Products are exact, whatever precision is allowed."""
        return super()._str_to_dot_input_precision("ieee" if input_precision == "hf32" else input_precision)


semantic = Semantic(builder)


def kind_of_number(number: Any) -> object:
    """What the front end's answer depends on, or None for an operand that is not worth remembering."""
    kind = number.__class__
    if kind is int:
        if -(2**31) <= number < 2**31:
            return int
        if 0 < number < 2**32:
            return np.uint32
        return np.int64 if -(2**63) <= number < 2**63 else None
    if kind is float:
        return None if 0 < abs(number) < 2**-126 or 3.4e38 < abs(number) < np.inf else float
    return bool if kind is bool else None


def _pointer_plan(name: str, left: Block, right: Any) -> Callable[[Block, Any], Block] | None:
    pointer, offset = (left, right) if left.dtype.is_ptr() else (right, left)
    step = max(1, getattr(pointer.dtype.element_ty, "itemsize", 8)) * (-1 if name == "__sub__" else 1)
    if name not in ("__add__", "__radd__", "__sub__") or (isinstance(offset, Block) and offset.dtype.is_ptr()):
        return None
    if offset is left:
        return lambda offsets, pointers: _moved(pointers, offsets.data, step)
    if isinstance(offset, Block):
        return lambda pointers, offsets: _moved(pointers, offsets.data, step)
    return lambda pointers, number: _moved(pointers, np.int64(number), step)


def _plan(name: str, left: Block, right: Any, result: Block) -> Callable[[Block, Any], Block] | None:
    """What does the same for any operands of these types. The front end has just done the operation."""
    if left.dtype.is_ptr() or (isinstance(right, Block) and right.dtype.is_ptr()):
        return _pointer_plan(name, left, right)
    function, common = builder.last_binary
    if common.is_bool() and name.endswith(("div__", "mod__", "shift__")):
        return None
    is_reflected, dtype = name.startswith("__r") and name != "__rshift__", result.dtype
    is_number = not isinstance(right, Block)
    convert_left = formats.converter(left.dtype.name, common.name)
    convert_right = formats.constant_maker(common) if is_number else formats.converter(right.dtype.name, common.name)

    def operate(left: Block, right: Any) -> Block:
        a = left.data
        b = right if is_number else right.data
        if convert_left:
            a = convert_left(a)
        if convert_right:
            b = convert_right(b)
        if a.ndim != b.ndim and a.ndim and b.ndim:
            a, b = lifted(a, b.ndim), lifted(b, a.ndim)
        result = _new(Block)
        result.data = function(b, a) if is_reflected else function(a, b)
        result.dtype = dtype
        return result

    return operate


def remembering(name: str, ask_front_end: Callable[..., Any]) -> Callable[..., Block]:
    """See Note [The front end is asked once]."""
    plans: dict[tuple[str, object], Any] = {}

    def operate(left: Block, right: Any, _semantic: object = None) -> Block:
        if running.recorder is not None:
            return running.recorder.record(name, operate, left, right)
        key = (left.dtype.name, right.dtype.name if isinstance(right, Block) else kind_of_number(right))
        plan = plans.get(key)
        # In debug mode the front end adds checks for overflow.
        if plan is not None and not builder.options.debug:
            return plan(left, right)
        result = plain(ask_front_end(left, right, _semantic=semantic))
        if key[1] is not None and not builder.options.debug:
            plans[key] = _plan(name, left, right, result)
        return result

    return operate


def _unary(name: str) -> Callable[..., Block]:
    ask_front_end = getattr(tl.tensor, name)

    def operate(value: Block, _semantic: object = None) -> Block:
        if running.recorder is not None:
            return running.recorder.record(name, operate, value)
        if name == "__neg__" and value.dtype.name in ("fp32", "int32", "int64") and not builder.options.debug:
            return block(0 - value.data, value.dtype)
        return plain(ask_front_end(value, _semantic=semantic))

    return operate


_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "and", "or", "xor", "lshift", "rshift")
for _name in (*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC), "lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Block, f"__{_name}__", remembering(f"__{_name}__", getattr(tl.tensor, f"__{_name}__")))
for _name in ("__neg__", "__invert__", "__not__"):
    setattr(Block, _name, _unary(_name))
Block.__pos__ = lambda value: value
