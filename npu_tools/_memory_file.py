"""Files with no name, in memory. See Note [Files with no name] in csrc/ascend/unnamed_file.h."""

from __future__ import annotations

import ctypes
import os

_MFD_CLOEXEC = 1


def create(label: str) -> int:
    """The descriptor of a new one, which only this user can open. conda's Python has no os.memfd_create."""
    file: int = ctypes.CDLL(None, use_errno=True).memfd_create(label.encode(), _MFD_CLOEXEC)
    if file < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()), label)
    os.fchmod(file, 0o600)
    return file
