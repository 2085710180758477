"""Finds and ends the processes of a run. As a program, it is the keeper that `run` starts beside the user's.

The keeper shares the process group of `run`, so it can tell which signals went to the whole group. It ends when `run`
does, however that is. Its own child, which has left the group in case that is killed whole, then ends all the rest.
It imports nothing of this project's, so that it starts quickly.
"""

from __future__ import annotations

import contextlib
import os
import signal
import sys

# A signal to a group reaches its members one after another.
_SECONDS_FOR_A_SIGNAL = 0.02


def members(mark: str) -> set[int]:
    """The living processes that were started with this variable, and their descendants."""
    parents, found = {}, set()
    for process in map(int, filter(str.isdecimal, os.listdir("/proc"))):
        with contextlib.suppress(OSError):
            with open(f"/proc/{process}/stat", "rb") as file:
                state, parent = file.read().rpartition(b") ")[2].split()[:2]
            if state != b"Z":
                parents[process] = int(parent)
                with open(f"/proc/{process}/environ", "rb") as file:
                    if f"{mark}=".encode() in file.read():
                        found.add(process)
    while children := {process for process, parent in parents.items() if parent in found} - found:
        found |= children
    return found


def send(processes: set[int], number: int) -> None:
    for process in processes:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(process, number)


def kill_all(mark: str) -> None:
    """One of them may start another before it dies."""
    killed: set[int] = set()
    while new := members(mark) - killed:
        send(new, signal.SIGKILL)
        killed |= new


def _answer() -> None:
    """Each byte of input is the number of a signal, and the answer is whether this process was sent it too."""
    while question := os.read(0, 1):
        os.write(1, b"y" if signal.sigtimedwait(list(question), _SECONDS_FOR_A_SIGNAL) else b"n")


def _keep(mark: str) -> None:
    has_ended, is_alive = os.pipe()
    if os.fork():
        _answer()
        return
    os.setsid()
    os.close(is_alive)
    os.read(has_ended, 1)
    kill_all(mark)


if __name__ == "__main__":
    _keep(sys.argv[1])
