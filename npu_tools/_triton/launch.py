"""`kernel[grid](...)`: takes the arguments as they are now, and runs the programs when the stream gets to them."""

from __future__ import annotations

import functools
import math
import operator
import os
import threading
import traceback
from typing import Any, NamedTuple

import numpy as np
import torch
import triton
import triton.language as tl
from triton.runtime.jit import mangle_type
from triton.tools.tensor_descriptor import TensorDescriptor

from npu_tools._simulator.kernels import bytes_spanned

# Importing accesses, extension and reductions fills in the language.
from npu_tools._triton import accesses, autotune, calls, extension, reductions, simulator, variants  # noqa: F401
from npu_tools._triton.block import as_block, block, plain, semantic
from npu_tools._triton.builder import OPTIONS, builder
from npu_tools._triton.footprint import Footprint
from npu_tools._triton.limits import BufferOverflow, Judge
from npu_tools._triton.memory import TAG_SHIFT, Memory, Tensor
from npu_tools._triton.outline import outline
from npu_tools._triton.programs import present_line, running, user_code
from npu_tools._triton.schedule import Schedule

# There is one builder, and atomic operations rely on running alone.
_interpreter = threading.Lock()
_pointer_types: dict[object, tl.dtype] = {}


@functools.cache
def _named_type(name: str) -> tl.dtype:
    return tl.str_to_ty(name, None)


def _grid(grid: Any, arguments: dict[str, Any]) -> tuple[int, ...]:
    given = grid(arguments) if callable(grid) else grid
    try:
        sizes = tuple(map(operator.index, given))
    except TypeError:
        sizes = ()
    if not 1 <= len(sizes) <= 3 or not all(0 <= size < 2**31 for size in sizes):
        raise ValueError(f"a grid is a tuple of one to three integers from 0 to 2**31 - 1, not {given!r}")
    return (*sizes, 1, 1)[:3]


class _Descriptor(NamedTuple):
    """What makes one. The front end can be asked only while the kernel runs."""

    base: Any
    shape: list[Any]
    strides: list[Any]
    block_shape: list[int]
    padding: str


def _footprint(kernel: triton.JITFunction, arguments: list[Any]) -> Footprint:
    """There is one for each form in which a card's compiler would compile the kernel."""
    footprints: dict[object, Footprint] = vars(kernel).setdefault("_npu_footprints", {})
    key = calls.signature(arguments)
    if (footprint := footprints.get(key)) is None:
        footprint = footprints[key] = Footprint(outline(kernel).multiplies_matrices)
    return footprint


class _Launch:
    """It holds addresses and no tensors, as a launch on a card does."""

    def __init__(
        self, kernel: triton.JITFunction, grid: tuple[int, ...], given: dict[str, Any], options: dict[str, Any]
    ) -> None:
        self._kernel, self._grid, self._options = kernel, grid, options
        self._debug = bool(options.get("debug", kernel.debug) or triton.knobs.runtime.debug)
        self._trial = autotune.present_trial.get()
        self._tensors: list[Tensor] = []
        self.ranges: list[tuple[int, ...]] = []
        self._arguments = [self._argument(parameter, given[parameter.name]) for parameter in kernel.params]
        # A pointer that is made from no tensor may lead anywhere.
        names, sites = {tensor.name for tensor in self._tensors}, (outline(kernel).loads, outline(kernel).stores)
        loads, stores = (any(map(names.isdisjoint, each)) for each in sites)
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
            return _Descriptor(base, shape, [*strides, 1], value.block_shape, value.padding)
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
        size, pointer = bytes_spanned(tensor), address | ((len(self._tensors) + 1) << TAG_SHIFT)
        self._tensors.append(Tensor(parameter.name, pointer, size))
        self.ranges.append((address, size, 1, 0, access, 0))
        return block(np.int64(pointer), tl.pointer_type(dtype.element_ty, const=True) if parameter.is_const else dtype)

    def run(self) -> None:
        footprint = _footprint(self._kernel, self._arguments)
        judge = Judge(self._kernel.__name__, footprint, self._options, self._trial)
        with _interpreter, np.errstate(all="ignore"):
            running.memory = Memory(self._tensors, lambda: self._place(present_line()))
            running.ids, running.is_in_turn = (0, 0, 0), True
            builder.options, builder.grid_dim = OPTIONS[self._debug], self._grid
            try:
                simulator.begin_programs(b"")
                judge()
                arguments = [
                    semantic.make_tensor_descriptor(*value) if value.__class__ is _Descriptor else value
                    for value in self._arguments
                ]
                program = functools.partial(calls.callee(self._kernel), *arguments)
                Schedule(program, self._grid, footprint, judge, self._place_of).run()
            except simulator.Failure as error:
                raise RuntimeError(str(error)) from None
            except BufferOverflow:
                raise
            except Exception as error:
                error.__notes__ = [self._place_of(error)]
                raise
            finally:
                running.memory = running.trace = running.recorder = running.witness = None

    def _place_of(self, error: BaseException) -> str:
        frames = traceback.walk_tb(error.__traceback__)
        lines = [f"{frame.f_code.co_filename}:{line}" for frame, line in frames if frame.f_code in user_code]
        return self._place("".join(lines[-1:]))

    def _place(self, line: str) -> str:
        place = f"in program {tuple(map(int, running.ids))} of the Triton kernel {self._kernel.__name__}"
        return f"{place}, at {line}" if line else place


def _launch(kernel: triton.JITFunction, grid: Any, arguments: dict[str, Any], options: dict[str, Any]) -> None:
    sizes = _grid(grid, arguments)
    if not math.prod(sizes):
        return
    is_any_size = os.environ.get("TRITON_ALL_BLOCKS_PARALLEL", "").lower() in ("1", "true")
    if not is_any_size and not options.get("enable_auto_blockify"):
        simulator.judge(programs=math.prod(sizes))
    work = _Launch(kernel, sizes, arguments, options)
    simulator.submit(kernel.__name__, work.run, work.ranges)


def launch(
    kernel: triton.JITFunction, grid: Any, args: tuple[Any, ...], kwargs: dict[str, Any], *, warmup: bool = False
) -> variants.Variant:
    for hook in kernel.pre_run_hooks:
        hook(*args, **kwargs)
    variant, arguments, options = variants.bind(kernel, args, kwargs, _launch)
    if not warmup:
        _launch(kernel, grid, arguments, options)
    return variant
