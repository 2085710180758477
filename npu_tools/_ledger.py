"""How the processes of one run hand their reports to the outermost, which prints one summary for all.

That process keeps a file with no name open, so nothing is left behind however it ends. The others reach the file
through /proc, and append a line when they load a client and a line when they end.
"""

from __future__ import annotations

import contextlib
import fcntl
import json
import os
import tempfile
from typing import Any

VARIABLE = "_NPU_BACKEND_LEDGER"


def _identity(status: os.stat_result) -> str:
    return f"{status.st_dev}-{status.st_ino}"


def _path() -> str | None:
    """None once the owner has ended, even if another process now has its id."""
    path, _, identity = os.environ.get(VARIABLE, "").partition(" ")
    with contextlib.suppress(OSError):
        return path if _identity(os.stat(path)) == identity else None
    return None


def exists() -> bool:
    return _path() is not None


def append(**entry: Any) -> bool:
    """Returns whether there was a ledger to take the entry."""
    if path := _path():
        with contextlib.suppress(OSError), open(path, "a") as file:
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(json.dumps(entry) + "\n")
            file.flush()
            return True
    return False


class Ledger:
    """Takes the entries of this process and its children, until it is closed."""

    def __init__(self) -> None:
        # Left to choose, tempfile would remember its choice, although the program may yet set TMPDIR.
        self._file = tempfile.TemporaryFile("w+", dir=os.environ.get("TMPDIR") or "/tmp")  # noqa: SIM115
        self._outer = os.environ.get(VARIABLE, "")
        descriptor = self._file.fileno()
        os.environ[VARIABLE] = f"/proc/{os.getpid()}/fd/{descriptor} {_identity(os.fstat(descriptor))}"

    def close(self) -> list[dict[str, Any]]:
        os.environ[VARIABLE] = self._outer
        with self._file:
            fcntl.flock(self._file, fcntl.LOCK_EX)
            return [json.loads(line) for line in self._file if line.endswith("\n")]
