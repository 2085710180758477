"""A kernel's loads and stores.

Note [Pointers know their tensor]
A pointer is the device's address, with the number of the argument that it came from in its top bits. Arithmetic,
broadcasting and `tl.where` keep those bits, so every access can be held to its own tensor. A pointer that was made from
an integer has the number 0, and may reach any live allocation.
"""

from __future__ import annotations

import ctypes
import dataclasses
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from triton.runtime.errors import OutOfResources

from npu_tools._triton import simulator
from npu_tools._triton.accesses import Accesses
from npu_tools._triton.formats import Data

TAG_SHIFT = 52
ADDRESS_MASK = (1 << TAG_SHIFT) - 1
_LOWEST = 4096


class BlockTooLarge(OutOfResources):
    """The autotuner passes over a configuration that raises this."""

    def __str__(self) -> str:
        return self.name


@dataclasses.dataclass(slots=True)
class Tensor:
    name: str
    pointer: int
    size: int
    host_address: int


@functools.cache
def _host(kind: Any) -> np.ndarray:
    """The host's address space from _LOWEST on, with an element of this kind starting at every byte."""
    everything = (ctypes.c_char * ADDRESS_MASK).from_address(_LOWEST)
    return np.ndarray((ADDRESS_MASK - 8,), kind, memoryview(everything), strides=(1,))


class Memory:
    """What one run of a kernel may touch."""

    def __init__(
        self, tensors: list[Tensor], locate: Callable[[], str], *, is_vector_kernel: bool, is_trial: bool
    ) -> None:
        """`locate` says where the kernel is, for a report."""
        self._locate, self._is_trial = locate, is_trial
        self._tensors = dict(enumerate(tensors, 1))
        self._largest_block = 0 if is_vector_kernel else float("inf")
        self.accesses = Accesses() if simulator.wants_accesses() else None
        self._keeps_to_tensors = self.accesses is not None

    def load(self, pointers: Data, kind: Any, mask: Data = None, other: Data = None) -> Data:
        """The pointers and the mask have one shape."""
        self._judge_block(pointers, kind)
        if mask is None or mask.all():
            return self.gather(pointers, kind)
        result = np.zeros(pointers.shape, kind) if other is None else np.full(pointers.shape, other, kind)
        result[mask] = self.gather(pointers[mask], kind)
        return result[()]

    def store(self, pointers: Data, values: Data, mask: Data = None) -> None:
        self._judge_block(pointers, values.dtype.type)
        if mask is None or mask.all():
            self.scatter(pointers, values)
        else:
            self.scatter(pointers[mask], values[mask] if values.ndim else values)

    def gather(self, pointers: Data, kind: Any) -> Data:
        host = _host(kind)
        return host[self._translate(pointers, host.itemsize, writes=False)]

    def scatter(self, pointers: Data, values: Data) -> None:
        _host(values.dtype.type)[self._translate(pointers, values.itemsize, writes=True)] = values

    def _judge_block(self, pointers: Data, kind: Any) -> None:
        size = pointers.size * _host(kind).itemsize
        if size > self._largest_block:
            self._largest_block = size
            # On a card the autotuner passes over such a configuration, so the program meets no refusal.
            if self._is_trial and not simulator.accepts_block(size):
                raise BlockTooLarge(size, None, f"a block of {size} bytes overflows the on-chip buffer")
            try:
                simulator.judge(block_bytes=size)
            except RuntimeError as error:
                raise BlockTooLarge(size, None, str(error).removeprefix("npusimJudgeKernel: ")) from None

    def _translate(self, pointers: Data, itemsize: int, *, writes: bool) -> Data:
        """Indices of `_host`."""
        if not pointers.size:
            return pointers
        tensor = self._tensors.get(pointers.item(0) >> TAG_SHIFT)
        if tensor is not None:
            offsets = pointers - tensor.pointer
            # As unsigned numbers, offsets before the start are past the end too.
            furthest = np.maximum.reduce(offsets.view(np.uint64), None) if offsets.ndim else int(offsets) % 2**64
            if int(furthest) + itemsize <= tensor.size:
                indices = offsets + (tensor.host_address - _LOWEST)
            else:
                tensor = None
        if tensor is None:
            flat = np.ravel(pointers)
            indices = np.empty_like(flat)
            for chosen, shift in self._scattered(flat, itemsize, "store" if writes else "load"):
                indices[chosen] = flat[chosen] + (shift - _LOWEST)
            indices = indices.reshape(pointers.shape)[()]
        if self.accesses is not None:
            self.accesses.add(pointers & ADDRESS_MASK, itemsize, writes)
        return indices

    def _scattered(self, pointers: np.ndarray, itemsize: int, verb: str) -> Iterator[tuple[np.ndarray, int]]:
        """Groups of pointers that are not all in one argument, each with what turns it into the host's addresses."""
        pending = [np.argsort(pointers)]
        while pending:
            chosen = pending.pop()
            low, high = int(pointers[chosen[0]]), int(pointers[chosen[-1]])
            if host_address := self._reach(low, high, itemsize):
                yield chosen, host_address - low
            elif low == high:
                self._report(low, itemsize, verb)
                pending.append(chosen)
            else:
                middle = np.searchsorted(pointers[chosen], low + (high - low) // 2, "right")
                pending += [chosen[middle:], chosen[:middle]]

    def _reach(self, low: int, high: int, itemsize: int) -> int:
        """The host's address for `low`, if the kernel may touch all from there to the element at `high`, or else 0."""
        tag, size = low >> TAG_SHIFT, high + itemsize - low
        tensor = self._tensors.get(tag)
        if tensor is not None and tensor.pointer <= low <= tensor.pointer + tensor.size - size:
            return tensor.host_address + low - tensor.pointer
        if tag == high >> TAG_SHIFT and (tag == 0 or (tensor is not None and not self._keeps_to_tensors)):
            return simulator.reach(low & ADDRESS_MASK, size)
        return 0

    def _report(self, pointer: int, itemsize: int, verb: str) -> None:
        """If this returns, the kernel goes on, and may touch what lies beside its tensors as it would on a card."""
        tensor = self._tensors.get(pointer >> TAG_SHIFT)
        if tensor is None:
            what = f"a {verb} at {pointer & ADDRESS_MASK:#x} is in no memory that this device can reach"
            fix = "keep a tensor alive for as long as its data_ptr() is used, and check the offsets."
        else:
            element, elements = (pointer - tensor.pointer) // itemsize, tensor.size // itemsize
            what = f"a {verb} leaves its tensor: it is at element {element} of {tensor.name}, which spans {elements}"
            fix = "give the access a mask, and check the offsets and strides."
        self._keeps_to_tensors = False
        can_go_on = bool(self._reach(pointer, pointer, itemsize))
        simulator.report_invalid_access(what, self._locate(), fix, can_go_on=can_go_on)
