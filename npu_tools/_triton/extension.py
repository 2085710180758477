"""triton.language.extra.cann.extension: what triton-ascend adds to the language."""

from __future__ import annotations

import contextlib
import enum
from typing import Any

import numpy as np
import triton.language as tl

from npu_tools._findings.process import note_gap
from npu_tools._triton import accesses, calls, formats, language, libdevice
from npu_tools._triton.block import Block, block
from npu_tools._triton.builder import builder
from npu_tools._triton.programs import expect_turn, gap, running

# Those that work on a card's own buffers, or on its compiler.
_NOT_SIMULATED = (
    *("ascend_address_space", "copy", "copy_from_ub_to_l1", "custom", "custom_semantic", "fixpipe"),
    *("gather_out_to_ub", "index_put", "register_custom_op", "scatter_ub_to_out", "sub_vec_id", "sub_vec_num"),
)

PIPE = enum.Enum("PIPE", "PIPE_S PIPE_V PIPE_M PIPE_MTE1 PIPE_MTE2 PIPE_MTE3 PIPE_ALL PIPE_FIX")

cast, parallel = language.cast, language.range
atan2, finitef, isfinited = (vars(libdevice)[name] for name in ("atan2", "finitef", "isfinited"))


def __getattr__(name: str) -> Any:
    if name in _NOT_SIMULATED:
        if running.memory is not None:
            expect_turn()
        raise AttributeError(note_gap(f"triton.language.extra.cann.extension.{name} is not simulated"))
    raise AttributeError(f"triton.language.extra.cann.extension.{name} does not exist, or is not simulated")


def _window(whole: Block, offsets: list[Any], sizes: list[int], strides: list[int]) -> tuple[slice, ...]:
    shape = whole.sizes
    if not len(shape) == len(offsets) == len(sizes) == len(strides):
        raise ValueError(f"a slice of {whole.type} needs {len(shape)} offsets, sizes and strides")
    window = [slice(None)]
    for extent, offset, size, stride in zip(shape, map(int, offsets), sizes, strides, strict=True):
        last = offset + (size - 1) * stride
        if not (size >= 1 and 0 <= offset <= last < extent):
            raise IndexError(f"the slice from {offset} to {last} leaves a dimension of {extent} in {whole.type}")
        window.append(slice(offset, last + 1, stride or 1))
    return tuple(window)


def extract_slice(ful: Block, offsets: list[Any], sizes: list[int], strides: list[int]) -> Block:
    part = ful.data[_window(ful, offsets, sizes, strides)]
    return block(np.broadcast_to(part, (len(part), *sizes)) if 0 in strides else part, ful.dtype)


def insert_slice(ful: Block, sub: Block, offsets: list[Any], sizes: list[int], strides: list[int]) -> Block:
    if sub.dtype != ful.dtype or list(sub.sizes) != list(sizes):
        raise ValueError(f"{sub.type} is not a slice of {ful.type} with the sizes {sizes}")
    data = np.empty((max(len(ful.data), len(sub.data)), *ful.sizes), ful.data.dtype)
    data[...] = ful.data
    data[_window(ful, offsets, sizes, strides)] = sub.data
    return block(data, ful.dtype)


def get_element(src: Block, indice: list[Any]) -> Block:
    ones = [1] * len(indice)
    return block(formats.without_first_axis(src.data[_window(src, indice, ones, ones)].reshape(-1)), src.dtype)


def flip(ptr: Block, dim: int = -1) -> Block:
    return block(np.flip(ptr.data, range(1, ptr.data.ndim)[dim]), ptr.dtype)


def sort(ptr: Block, dim: int = -1, descending: bool = False) -> Block:
    if dim not in (-1, len(ptr.sizes) - 1):
        raise ValueError(f"sort works only along the last dimension, not along {dim}")
    order = np.argsort(formats.widened(ptr.data, ptr.dtype), kind="stable")
    return block(np.take_along_axis(ptr.data, order[..., :: -1 if descending else 1], -1), ptr.dtype)


def index_select_simd(
    src: Block, dim: int, index: Block, src_shape: list[Any], src_offset: list[Any], read_shape: list[Any]
) -> Block:
    """Loads a tile of a contiguous tensor, whose positions along `dim` are `index`. What is past an edge is 0."""
    offsets, inside = np.zeros(1, np.int64), np.ones(1, bool)
    for axis, (extent, start, count) in enumerate(zip(map(int, src_shape), src_offset, read_shape, strict=True)):
        positions = index.data.astype(np.int64) if axis == dim else int(start) + np.arange(int(count))[None]
        positions = formats.lifted(positions, offsets.ndim + 1)
        offsets = offsets[..., None] * extent + positions
        inside = inside[..., None] & ((positions < extent) | (axis == dim))
    return accesses.load(src + block(offsets, tl.int64), block(inside, tl.int1))


def scope(core_mode: str | None = None, **hints: object) -> contextlib.AbstractContextManager[None]:
    """One interpreter does the work of both kinds of core, in the order in which it is written."""
    if core_mode not in (None, "cube", "vector"):
        raise ValueError(f"core_mode is {core_mode!r}, not 'cube' or 'vector'")
    return contextlib.nullcontext()


def compile_hint(*hints: object, **more: object) -> None:
    """Advice to the compiler, or an order between the cores of one program. Neither changes a value."""


multibuffer = debug_barrier = sync_block_set = sync_block_wait = compile_hint


def sync_block_all(mode: str, event_id: int) -> None:
    if builder.grid_dim != (1, 1, 1):
        raise gap("sync_block_all is not simulated for several programs, which run one after another")


vars(libdevice)["flip"] = flip
calls.add_to_language(cast, parallel, extract_slice, insert_slice, get_element, flip, sort, index_select_simd)
calls.add_to_language(scope, compile_hint, sync_block_all)
for _function in (extract_slice, insert_slice, get_element):
    calls.add_method(_function.__name__, _function)
