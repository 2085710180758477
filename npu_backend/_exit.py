"""Keeps threads that are still inside PyTorch from aborting the process at exit.

Once it is finalising, Python kills a thread that asks for the GIL. PyTorch asks inside a destructor, where being killed
calls std::terminate. That befalls a daemon thread in the middle of an op, which is parked instead. It also befalls the
device's autograd thread, which goes on releasing the graph after backward() returns. That one has to finish, or the
engine waits for it, and PyTorch has no call that waits.
"""

import contextlib
import glob
import time

from npu_backend import _C


def _autograd_is_busy() -> bool:
    for path in glob.glob("/proc/self/task/*/stat"):
        with contextlib.suppress(OSError), open(path, errors="replace") as file:
            name, _, state = file.read().rpartition(") ")
            if "pt_autograd" in name and not state.startswith("S"):
                return True
    return False


def prepare() -> None:
    if not _C.is_running():
        return
    _C.park_killed_threads()
    # A thread that is waiting for the GIL looks idle too, so each look follows a sleep, which releases it.
    quiet = 0
    for _ in range(500):
        time.sleep(0.002)
        quiet = 0 if _autograd_is_busy() else quiet + 1
        if quiet == 2:
            return
