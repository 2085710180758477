"""The values in a running kernel: Triton's tensors, holding NumPy's arrays.

Note [The front end is asked once]
Triton's front end takes some 30 microseconds to type an operation, which is ten times what NumPy takes to do it. Its
answer depends only on the operands' element types. So an operator asks it the first time that it meets two types,
notes what it had the builder do, and does that directly from then on.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import triton.language as tl
from triton.language.semantic import TritonSemantic
from triton.runtime.interpreter import TensorHandle

from npu_tools._triton import formats
from npu_tools._triton.builder import builder
from npu_tools._triton.formats import Data
from npu_tools._triton.memory import ADDRESS_MASK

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
            self.data = data.reshape(type.shape.values) if type.is_block() else data.reshape(())[()]

    def _layout(self) -> tuple[tl.dtype, Any]:
        shape = self.data.shape if isinstance(self.data, np.ndarray) else ()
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
        return tl.constexpr(self.data.size)

    @property
    def handle(self) -> Any:
        if not isinstance(self.data, np.ndarray | np.generic):
            return self.data
        data = np.atleast_1d(self.data)
        return TensorHandle(data.view(np.uint64) if self.dtype.is_ptr() else data, self.dtype)

    @property
    def T(self) -> Block:
        if self.data.ndim != 2:
            raise ValueError(f".T needs a block of two dimensions, not {self.data.ndim}")
        return block(self.data.T, self.dtype)

    def __index__(self) -> int:
        if not self.dtype.is_int() or self.data.size != 1:
            raise TypeError(f"expected an integer scalar, not {self.type}")
        return int(self.data.item())

    def __getitem__(self, index: Any, _semantic: object = None) -> Block:
        for part in index if index.__class__ is tuple else (index,):
            if part is not None and part != _WHOLE:
                raise ValueError(f"unsupported tensor index: {part}")
        try:
            return block(self.data[index], self.dtype)
        except IndexError:  # Triton ignores a `:` too many
            return tl.tensor.__getitem__(self, index, _semantic=semantic)

    def __repr__(self) -> str:
        return f"{self.type}: {formats.widened(self.data, self.dtype)}"

    __str__ = __repr__
    __hash__ = object.__hash__


_WHOLE = slice(None)
_new = object.__new__


def block(data: Data, dtype: tl.dtype) -> Block:
    result = _new(Block)
    result.data, result.dtype = data, dtype
    return result


def plain(value: Any) -> Any:
    """What the front end gives, as a kernel holds it: constants as themselves, and tuples as lists."""
    if value.__class__ is Block:
        return value
    if isinstance(value, tl.constexpr):
        return plain(value.value)
    if isinstance(value, tl.tensor):
        return Block(value.handle, value.type)
    if isinstance(value, tl.tuple) or value.__class__ is tuple:
        return [plain(item) for item in value]
    return value


def as_block(value: Any) -> Block:
    if value.__class__ is Block:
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
        return block(np.arange(start, end, dtype=np.int32), tl.int32)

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
        return block((formats.truncated if towards_zero else formats.convert)(value.data, source, target), target)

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
        return int if -(2**31) <= number < 2**31 else None
    if kind is float:
        return None if 0 < abs(number) < 2**-126 or 3.4e38 < abs(number) < np.inf else float
    return bool if kind is bool else None


def _pointer_plan(name: str, left: Block, right: Any) -> tuple[Any, ...] | None:
    pointer = left.dtype if left.dtype.is_ptr() else right.dtype
    step = max(1, getattr(pointer.element_ty, "itemsize", 8)) * (-1 if name == "__sub__" else 1)
    offset = right if left.dtype.is_ptr() else left

    def to_bytes(count: Data) -> Data:
        return np.int64(count) * step

    if name not in ("__add__", "__radd__", "__sub__") or (isinstance(offset, Block) and offset.dtype.is_ptr()):
        return None
    return (None, to_bytes, np.add, pointer) if offset is right else (to_bytes, None, np.add, pointer)


def _plan(name: str, left: Block, right: Any, result: Block) -> tuple[Any, ...] | None:
    """How to convert each operand, the function, and the result's type. The front end has just done the operation."""
    if left.dtype.is_ptr() or (isinstance(right, Block) and right.dtype.is_ptr()):
        return _pointer_plan(name, left, right)
    function, common = builder.last_binary
    if common.is_bool() and name.endswith(("div__", "mod__", "shift__")):
        return None
    is_reflected = name.startswith("__r") and name != "__rshift__"
    return (
        formats.converter(left.dtype.name, common.name),
        formats.converter(right.dtype.name, common.name)
        if isinstance(right, Block)
        else formats.constant_maker(common),
        (lambda a, b: function(b, a)) if is_reflected else function,
        result.dtype,
    )


def remembering(name: str, ask_front_end: Callable[..., Any]) -> Callable[..., Block]:
    """See Note [The front end is asked once]."""
    plans: dict[tuple[str, object], Any] = {}

    def operate(left: Block, right: Any, _semantic: object = None) -> Block:
        if right.__class__ is Block:
            key, b = (left.dtype.name, right.dtype.name), right.data
        else:
            key, b = (left.dtype.name, kind_of_number(right)), right
        plan = plans.get(key)
        # In debug mode the front end adds checks for overflow.
        if plan is None or builder.options.debug:
            result = plain(ask_front_end(left, right, _semantic=semantic))
            if key[1] is not None and not builder.options.debug:
                plans[key] = _plan(name, left, right, result)
            return result
        convert_left, convert_right, function, dtype = plan
        result = _new(Block)
        result.data = function(
            convert_left(left.data) if convert_left else left.data, convert_right(b) if convert_right else b
        )
        result.dtype = dtype
        return result

    return operate


def _unary(ask_front_end: Callable[..., Any]) -> Callable[..., Block]:
    return functools.wraps(ask_front_end)(lambda value, _semantic=None: plain(ask_front_end(value, _semantic=semantic)))


_ARITHMETIC = ("add", "sub", "mul", "truediv", "floordiv", "mod", "and", "or", "xor", "lshift", "rshift")
for _name in (*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC), "lt", "le", "gt", "ge", "eq", "ne"):
    setattr(Block, f"__{_name}__", remembering(f"__{_name}__", getattr(tl.tensor, f"__{_name}__")))
for _name in ("__neg__", "__invert__", "__not__"):
    setattr(Block, _name, _unary(getattr(tl.tensor, _name)))
Block.__pos__ = lambda value: value
