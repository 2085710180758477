"""Keeps a program that ends right after backward() from aborting.

backward() returns while the device's autograd thread is still releasing the graph, for which it needs the GIL. If the
interpreter has begun to finalise by then, the thread is killed inside a destructor. PyTorch has no way to wait for it.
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


def let_autograd_finish() -> None:
    # A thread that is waiting for the GIL looks idle too, so each look follows a sleep, which releases it.
    quiet = 0
    for _ in range(500 if _C.is_running() else 0):
        time.sleep(0.002)
        quiet = 0 if _autograd_is_busy() else quiet + 1
        if quiet == 2:
            return
