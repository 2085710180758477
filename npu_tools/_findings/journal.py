"""How the processes of a run hand what they learn to the one that judges it.

That process keeps two files with no name open, so nothing is left behind however it ends. The others reach them through
/proc. One has records, a line of JSON each, and the other has counters. csrc/sim/base/journal.cpp is the other side.
"""

from __future__ import annotations

import array
import contextlib
import itertools
import json
import os
from collections.abc import Iterator, Sequence
from typing import Any, BinaryIO

from npu_tools import _memory_file

VARIABLE = "NPU_SIM_JOURNAL"
LOSSES = 1  # the counter of records that a process could not write


def _open_remote(index: int, flags: int) -> int:
    """Once the owner has ended, the path may lead to a file of a process that has been given its id."""
    path, inode = os.environ[VARIABLE].split()[2 * index : 2 * index + 2]
    if os.stat(path).st_ino != int(inode):
        raise FileNotFoundError(path)
    return os.open(path, flags)


def is_open() -> bool:
    """Whether this process is part of a run."""
    return bool(os.environ.get(VARIABLE))


def append(record: str, **fields: Any) -> None:
    """One write() in append mode, so that processes do not mix their lines."""
    if is_open():
        with contextlib.suppress(FileNotFoundError), open(_open_remote(0, os.O_WRONLY | os.O_APPEND), "wb", 0) as file:
            file.write(json.dumps({"record": record, **fields}).encode() + b"\n")


class Journal:
    def __init__(self, records: int, counters: int) -> None:
        self._records, self._counters = records, counters
        self._bytes_read = 0

    @classmethod
    def create(cls) -> Journal:
        return cls(_memory_file.create("npu-records"), _memory_file.create("npu-counters"))

    @classmethod
    def of_this_run(cls) -> Journal:
        return cls(_open_remote(0, os.O_RDONLY), _open_remote(1, os.O_RDONLY))

    def variables(self) -> dict[str, str]:
        files = (self._records, self._counters)
        return {VARIABLE: " ".join(f"/proc/{os.getpid()}/fd/{file} {os.fstat(file).st_ino}" for file in files)}

    @staticmethod
    def _reopen(file: int) -> BinaryIO:
        return open(f"/proc/self/fd/{file}", "rb")

    def new_records(self) -> Iterator[dict[str, Any]]:
        """Those that this has not given yet."""
        if os.fstat(self._records).st_size == self._bytes_read:
            return
        with self._reopen(self._records) as file:
            file.seek(self._bytes_read)
            for line in itertools.takewhile(lambda line: line.endswith(b"\n"), file):
                self._bytes_read += len(line)
                yield json.loads(line.decode(errors="replace"))

    def counters(self) -> Sequence[int]:
        with self._reopen(self._counters) as file:
            return array.array("Q", file.read())
