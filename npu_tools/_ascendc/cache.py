"""Keeps what the compiler has made. A file appears whole or not at all, so processes need no lock to share it."""

from __future__ import annotations

import atexit
import contextlib
import functools
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from npu_tools import _locations

_UNUSED_SECONDS = 30 * 24 * 3600


@functools.cache
def _temporary() -> Path:
    folder, owner = tempfile.mkdtemp(prefix="npu_ascendc_"), os.getpid()

    @atexit.register
    def remove() -> None:
        if os.getpid() == owner:
            shutil.rmtree(folder, ignore_errors=True)

    return Path(folder)


def directory() -> Path:
    """The user's cache, or one that lasts as long as the process if that cannot be written."""
    with contextlib.suppress(OSError, RuntimeError):
        folder = _locations.cache() / "ascendc"
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    return _temporary()


def key_of(*parts: str | bytes) -> str:
    digest = hashlib.sha256()
    for part in parts:
        data = part.encode(errors="surrogateescape") if isinstance(part, str) else part
        digest.update(hashlib.sha256(data).digest())
    return digest.hexdigest()[:32]


def _forget_unused(folder: Path) -> None:
    for path in folder.iterdir():
        with contextlib.suppress(OSError):
            if time.time() - path.stat().st_mtime <= _UNUSED_SECONDS:
                continue
            if path.is_dir():  # of a process that was killed while it compiled
                shutil.rmtree(path)
            else:
                path.unlink()


def cached(name: str, make: Callable[[Path], object]) -> Path:
    """The file with this name. If there is none yet, `make` writes it at the path that it is given."""
    path = directory() / name
    with contextlib.suppress(FileNotFoundError):
        if path.stat().st_size:
            os.utime(path)
            return path
    _forget_unused(path.parent)
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        make(Path(folder, name))
        Path(folder, name).replace(path)
    return path
