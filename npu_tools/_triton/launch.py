"""`kernel[grid](...)`: takes the arguments as they are now, and runs the programs when the stream gets to them."""

from __future__ import annotations

import functools
import itertools
import math
import operator
import os
import sys
import threading
import traceback
from collections.abc import Iterable
from types import FrameType
from typing import Any

import numpy as np
import torch
import triton
import triton.language as tl
from triton.runtime.jit import mangle_type
from triton.tools.tensor_descriptor import TensorDescriptor

from npu_tools._triton import calls, driver, extension, reductions, simulator  # noqa: F401  (they fill in the language)
from npu_tools._triton.block import as_block, block, plain, semantic
from npu_tools._triton.builder import OPTIONS, builder
from npu_tools._triton.memory import TAG_SHIFT, Memory, Tensor
from npu_tools._triton.outline import outline

# There is one builder, and atomic operations rely on running alone.
_interpreter = threading.Lock()
_pointer_types: dict[object, tl.dtype] = {}


@functools.cache
def _named_type(name: str) -> tl.dtype:
    return tl.str_to_ty(name, None)


def _span(tensor: torch.Tensor) -> int:
    """The bytes from its first element to the end of its last."""
    if tensor.is_contiguous() or not tensor.numel():
        return tensor.nbytes
    return tensor.itemsize * (
        1 + sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    )


def _grid(grid: Any, arguments: dict[str, Any]) -> tuple[int, ...]:
    given = grid(arguments) if callable(grid) else grid
    try:
        sizes = tuple(map(operator.index, given))
    except TypeError:
        sizes = ()
    if not 1 <= len(sizes) <= 3 or not all(0 <= size < 2**31 for size in sizes):
        raise ValueError(f"a grid is a tuple of one to three integers from 0 to 2**31 - 1, not {given!r}")
    return (*sizes, 1, 1)[:3]


class _Launch:
    """It holds addresses and no tensors, as a launch on a card does."""

    def __init__(self, kernel: triton.JITFunction, grid: tuple[int, ...], given: dict[str, Any], debug: bool) -> None:
        self._kernel, self._grid, self._debug = kernel, grid, debug
        self._is_trial = driver.is_trying.get()
        self._names: list[str] = []
        self._rows: list[tuple[int, ...]] = []
        self._arguments = [self._argument(parameter, given[parameter.name]) for parameter in kernel.params]
        self.ranges = np.array(self._rows, np.int64).reshape(-1, 6)
        # A pointer that is made from no tensor may lead anywhere.
        accesses = outline(kernel).loads, outline(kernel).stores
        loads, stores = (any(origins.isdisjoint(self._names) for origins in each) for each in accesses)
        if loads or stores:
            simulator.note_blind_kernel(kernel.__name__, loads=loads, stores=stores)

    def _argument(self, parameter: Any, value: Any) -> Any:
        if parameter.is_constexpr or value is None or isinstance(value, tl.constexpr):
            return value if hasattr(value, "_fields") else plain(value)
        if isinstance(value, torch.Tensor | triton.TensorWrapper):
            return self._pointer(parameter, value)
        if isinstance(value, int | float):
            if annotated := parameter.annotation_type:
                dtype = _named_type(annotated)
                return block(np.int64(value), dtype) if dtype.is_ptr() else semantic.scalar_constant(value, dtype)
            return block(np.float32(value), tl.float32) if isinstance(value, float) else as_block(value)
        if isinstance(value, tuple):
            items = [self._argument(parameter, item) for item in value]
            return value._make(items) if hasattr(value, "_make") else items
        if isinstance(value, TensorDescriptor):
            shape, strides = (self._argument(parameter, tuple(sizes)) for sizes in (value.shape, value.strides[:-1]))
            base = self._pointer(parameter, value.base)
            return functools.partial(
                semantic.make_tensor_descriptor, base, shape, [*strides, 1], value.block_shape, value.padding
            )
        if isinstance(value, triton.JITFunction | str):
            return value
        raise TypeError(
            f"argument {parameter.name} of {self._kernel.__name__} is a {type(value).__name__}, "
            "which a kernel cannot take"
        )

    def _pointer(self, parameter: Any, value: Any) -> Any:
        tensor = value.base if isinstance(value, triton.TensorWrapper) else value
        if tensor.device.type != "npu" and tensor.numel() and not tensor.is_pinned():
            raise ValueError(f"Pointer argument ({parameter.name}) cannot be accessed from Triton (cpu tensor?)")
        if value.dtype not in _pointer_types:
            _pointer_types[value.dtype] = _named_type(mangle_type(value))
        dtype, address = _pointer_types[value.dtype], tensor.data_ptr()
        access = simulator.WRITE if parameter.name in outline(self._kernel).written else simulator.READ
        self._names.append(parameter.name)
        self._rows.append((address, _span(tensor), 1, 0, access, 0))
        pointer = np.int64(address | len(self._rows) << TAG_SHIFT)
        return block(pointer, tl.pointer_type(dtype.element_ty, const=True) if parameter.is_const else dtype)

    def run(self) -> None:
        tensors = [
            Tensor(name, row[simulator.ADDRESS] | tag << TAG_SHIFT, row[simulator.SIZE], row[simulator.HOST_ADDRESS])
            for tag, name, row in zip(itertools.count(1), self._names, self.ranges.tolist())
        ]
        is_vector_kernel = not outline(self._kernel).multiplies_matrices
        memory = Memory(tensors, self._present_place, is_vector_kernel=is_vector_kernel, is_trial=self._is_trial)
        with _interpreter, np.errstate(all="ignore"):
            builder.memory, builder.options, builder.grid_dim = memory, OPTIONS[self._debug], self._grid
            builder.grid_idx = (0, 0, 0)
            try:
                self._run_programs()
            except simulator.InvalidAccess as error:
                raise RuntimeError(str(error)) from None
            except Exception as error:
                error.__notes__ = [self._place(traceback.walk_tb(error.__traceback__))]
                raise
            finally:
                builder.memory = None
                if memory.accesses is not None:
                    simulator.report_accesses(memory.accesses.table())

    def _run_programs(self) -> None:
        function = calls.callee(self._kernel)
        arguments = [value() if isinstance(value, functools.partial) else value for value in self._arguments]
        columns, rows, layers = self._grid
        for z in range(layers):
            for y in range(rows):
                for x in range(columns):
                    builder.grid_idx = (x, y, z)
                    function(*arguments)

    def _present_place(self) -> str:
        return self._place(reversed(list(traceback.walk_stack(sys._getframe()))))

    def _place(self, frames: Iterable[tuple[FrameType, int]]) -> str:
        """The frames come outermost first."""
        lines = [
            f", at {frame.f_code.co_filename}:{line}" for frame, line in frames if frame.f_code in calls.rewritten_code
        ]
        return f"in program {builder.grid_idx} of the Triton kernel {self._kernel.__name__}{''.join(lines[-1:])}"


def launch(kernel: triton.JITFunction, grid: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    for hook in kernel.pre_run_hooks:
        hook(*args, **kwargs)
    # Other keywords are options of the compiler.
    parameters = kernel.signature.parameters
    try:
        bound = kernel.signature.bind(*args, **{name: value for name, value in kwargs.items() if name in parameters})
    except TypeError as error:
        raise TypeError(f"{kernel.__name__}: {error}") from None
    bound.apply_defaults()
    sizes = _grid(grid, bound.arguments)
    if not math.prod(sizes):
        return
    if os.environ.get("TRITON_ALL_BLOCKS_PARALLEL", "").lower() not in ("1", "true"):
        simulator.judge(programs=math.prod(sizes))
    work = _Launch(
        kernel, sizes, bound.arguments, bool(kwargs.get("debug", kernel.debug) or triton.knobs.runtime.debug)
    )
    simulator.submit(kernel.__name__, work.run, work.ranges)
