"""The cards that the processes of a run share. csrc/sim/runtime/cards.h is the other side, and explains it."""

from __future__ import annotations

import contextlib
import dataclasses
import fcntl
import os
import secrets
import struct
from collections.abc import Iterator

from npu_tools import _memory_file

VARIABLE = "NPU_SIM_MACHINE"
_XDIST_WORKER = "_NPU_BACKEND_MACHINE_WORKER"

_MOST_CARDS = 64
_SEATS_USED = struct.Struct("Q")
_SEAT = struct.Struct(f"Q{_MOST_CARDS}Q{8 * _MOST_CARDS}x")  # the process, and its bytes on each card
_LOCK = struct.Struct("hhqqi4x")  # struct flock


@dataclasses.dataclass(frozen=True)
class Holding:
    card: int
    process: int
    size: int


def _xdist_worker() -> str:
    return os.environ.get("PYTEST_XDIST_TESTRUNUID", "") + os.environ.get("PYTEST_XDIST_WORKER", "")


def create() -> dict[str, str]:
    """A new machine, which lasts as long as this process. Gives the variables by which a process joins it."""
    file = _memory_file.create("npu-machine")
    identity = 1 + secrets.randbits(62)
    return {
        VARIABLE: f"/proc/{os.getpid()}/fd/{file} {os.fstat(file).st_ino} {identity}",
        _XDIST_WORKER: _xdist_worker(),
    }


def separate_xdist_worker() -> None:
    """Tests that happen to run at the same time must not take each other's memory or ports."""
    if os.environ.get(VARIABLE) and os.environ.get(_XDIST_WORKER) != _xdist_worker():
        os.environ.update(create())


def _is_taken(file: int, seat: int) -> bool:
    answer = fcntl.fcntl(file, fcntl.F_OFD_GETLK, _LOCK.pack(fcntl.F_RDLCK, os.SEEK_SET, seat, 1, 0))
    return bool(_LOCK.unpack(answer)[0] != fcntl.F_UNLCK)


def holdings() -> Iterator[Holding]:
    """What each living process of this run holds."""
    if not os.environ.get(VARIABLE):
        return
    path, inode, _ = os.environ[VARIABLE].split()
    with contextlib.suppress(FileNotFoundError):  # the run has ended
        if os.stat(path).st_ino != int(inode):
            return
        with open(path, "rb") as file:
            (used,) = _SEATS_USED.unpack(file.read(_SEATS_USED.size) or bytes(_SEATS_USED.size))
            for seat, (process, *sizes) in enumerate(_SEAT.iter_unpack(file.read(used * _SEAT.size))):
                if any(sizes) and _is_taken(file.fileno(), seat):
                    yield from (Holding(card, process, size) for card, size in enumerate(sizes) if size)
