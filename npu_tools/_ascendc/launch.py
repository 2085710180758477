"""Turns Python's arguments into a launch. The structs are those of npusim_kernel.h."""

from __future__ import annotations

import ctypes
import enum
import numbers
import operator
from ctypes import c_char_p, c_int, c_uint32, c_uint64, c_void_p
from typing import Any

import torch

from npu_tools._simulator import bindings
from npu_tools._simulator.kernels import bytes_spanned

_UNKNOWN_SIZE = 2**64 - 1
_FLOATS = {"f2": torch.float16, "g2": torch.bfloat16, "f4": torch.float32, "f8": torch.float64}


class Kernel(ctypes.Structure):
    _fields_ = (
        ("version", c_uint32),
        ("name", c_char_p),
        ("file", c_char_p),
        ("line", c_int),
        ("function", c_void_p),
        ("enter", c_void_p),
        ("parameters", c_char_p),
    )


class _Kind(enum.IntEnum):
    VALUE, POINTER, INPUT, OUTPUT, SCRATCH, DATA = range(6)


class _Argument(ctypes.Structure):
    _fields_ = (
        ("kind", c_uint32),
        ("pointer", c_void_p),
        ("size", c_uint64),
        ("name", c_char_p),
        ("before", c_uint64),
        ("after", c_uint64),
    )


class _Launch(ctypes.Structure):
    _fields_ = (
        ("kernel", ctypes.POINTER(Kernel)),
        ("blocks", c_uint32),
        ("arguments", ctypes.POINTER(_Argument)),
        ("count", c_uint64),
        ("tiling_key", c_uint64),
    )


def _of_tensor(tensor: torch.Tensor, name: str, is_const: bool) -> _Argument:
    if tensor.device.type != "npu" or tensor.layout != torch.strided:
        raise TypeError(f"has to be a dense tensor on the npu, and is a {tensor.layout} one on {tensor.device}")
    if tensor.is_conj() or tensor.is_neg():
        raise TypeError("has a conjugation or a negation pending: resolve it first")
    if not tensor.numel():
        return _Argument(_Kind.POINTER, None, 0)
    size = bytes_spanned(tensor)
    before = int(tensor.storage_offset()) * tensor.itemsize
    # The gaps in a view may stay unwritten, as a workspace may.
    kind = _Kind.SCRATCH if "workspace" in name.lower() or size > tensor.nbytes else _Kind.POINTER
    after = max(tensor.untyped_storage().nbytes() - before - size, 0)
    return _Argument(_Kind.INPUT if is_const else kind, tensor.data_ptr(), size, None, before, after)


def _of_bytes(kind: _Kind, data: bytes) -> _Argument:
    buffer = ctypes.create_string_buffer(data)
    argument = _Argument(kind, ctypes.addressof(buffer), len(data))
    argument.buffer = buffer  # to keep it alive
    return argument


def _bytes_of(value: Any, wanted: str) -> bytes:
    if isinstance(value, bytes | bytearray | memoryview | ctypes.Structure | ctypes.Array):
        return bytes(value)
    raise TypeError(f"takes {wanted}, not {type(value).__name__}")


def _of_number(value: Any, word: str) -> bytes:
    letter, size = word[0], int(word[1:])
    if word in _FLOATS:
        if not isinstance(value, numbers.Real):
            raise TypeError(f"takes a number, not {type(value).__name__}")
        number = torch.tensor(float(value), dtype=torch.float64, device="cpu").to(_FLOATS[word])
        return bytes(number.reshape(1).view(torch.uint8).tolist())
    if not isinstance(value, numbers.Integral):
        raise TypeError(f"takes an integer, not {type(value).__name__}")
    low = -(2 ** (8 * size - 1)) if letter == "i" else 0
    high = 1 if letter == "b" else low + 2 ** (8 * size) - 1
    if not low <= int(value) <= high:
        raise ValueError(f"takes an integer from {low} to {high}, not {value}")
    return int(value).to_bytes(size, "little", signed=letter == "i")


def _argument(value: Any, name: str, word: str) -> _Argument:
    """`word` is the parameter's type, as Kernel::parameters has it."""
    if word[0] in "pc":
        if isinstance(value, torch.Tensor):
            return _of_tensor(value, name, word[0] == "c")
        if value is None or type(value) is int:
            address = int.from_bytes(_of_number(value or 0, "u8"), "little")
            return _Argument(_Kind.POINTER, address, _UNKNOWN_SIZE)
        return _of_bytes(_Kind.DATA, _bytes_of(value, "a tensor, an address, None, bytes or a ctypes struct"))
    if word[0] != "s":
        return _of_bytes(_Kind.VALUE, _of_number(value, word))
    data = _bytes_of(value, "bytes or a ctypes struct")
    if len(data) != int(word[1:]):
        raise ValueError(f"is a struct of {word[1:]} bytes, and is given {len(data)}")
    return _of_bytes(_Kind.VALUE, data)


def launch(kernel: Kernel, names: list[str], blocks: int, values: tuple[Any, ...], tiling_key: int) -> None:
    title, words = kernel.name.decode(), kernel.parameters.decode().split()
    if len(names) != len(words):
        names = [f"argument {position + 1}" for position in range(len(words))]
    if len(values) != len(words):
        raise TypeError(f"{title}({', '.join(names)}) takes {len(words)} arguments, and is given {len(values)}")
    if not 0 <= operator.index(tiling_key) < 2**64:
        raise ValueError(f"a tiling key is from 0 to 2**64 - 1, not {tiling_key}")
    arguments = []
    for value, name, word in zip(values, names, words, strict=True):
        try:
            arguments.append(_argument(value, name, word))
        except (TypeError, ValueError) as error:
            raise type(error)(f"{title}: {name} {error}") from None
        arguments[-1].name = name.encode()
    described = _Launch(
        ctypes.pointer(kernel), blocks, (_Argument * len(arguments))(*arguments), len(arguments), tiling_key
    )
    # Asking torch_npu for a stream's handle makes it launch what it has queued, so this kernel comes after that.
    stream = torch.get_device_module("npu").current_stream().npu_stream
    try:
        bindings.call("npusimLaunchAscendC", ctypes.byref(described), c_void_p(stream))
    except RuntimeError as error:
        raise RuntimeError(str(error).removeprefix("npusimLaunchAscendC: ")) from None
