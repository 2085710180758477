"""The little that has to be known about a shared library, without loading it."""

from __future__ import annotations

import struct
import sys
from pathlib import Path

from npu_tools._errors import UserError

_MACHINES = {62: "x86_64", 183: "aarch64"}
_SECTION = struct.Struct("<IIQQQQIIQQ")
_SYMBOL = struct.Struct("<IBBHQQ")
_DYNAMIC_SYMBOLS = 11


def _machine(path: Path) -> str:
    with open(path, "rb") as file:
        header = file.read(64)
    if len(header) < 64 or not header.startswith(b"\x7fELF\x02\x01"):
        raise UserError(f"{path.name} is not a 64-bit ELF library")
    (number,) = struct.unpack_from("<H", header, 18)
    return _MACHINES.get(number, f"machine {number}")


def check_loadable(library: Path) -> None:
    """A truncated library would crash whatever loaded it, so this is the time to notice."""
    built_for, here = _machine(library), _machine(Path(sys.executable))
    if built_for != here:
        raise UserError(f"the package is built for {built_for}, but this machine is {here}")
    operators(library)


def operators(library: Path) -> list[str]:
    """The aclnn operators that the library defines."""
    _machine(library)
    data = library.read_bytes()
    try:
        (table,), (count,) = struct.unpack_from("<Q", data, 40), struct.unpack_from("<H", data, 60)
        sections = [_SECTION.unpack_from(data, table + i * _SECTION.size) for i in range(count)]
        names = []
        for _, kind, _, _, offset, size, link, *_ in sections:
            if kind != _DYNAMIC_SYMBOLS:
                continue
            for name, _, _, defined_in, _, _ in _SYMBOL.iter_unpack(data[offset : offset + size]):
                if defined_in:
                    start = sections[link][4] + name
                    names.append(data[start : data.index(b"\0", start)].decode(errors="replace"))
    except (struct.error, IndexError, ValueError, OverflowError):
        raise UserError(f"{library.name} is truncated or damaged") from None
    return sorted(name.removesuffix("GetWorkspaceSize") for name in names if name.endswith("GetWorkspaceSize"))
