"""The report of ops that ran on the CPU."""

from __future__ import annotations

import atexit
import os
import sys
import sysconfig
import threading
import traceback

from npu_tools import _locations


def table(counts: dict[str, int], places: dict[str, str]) -> list[str]:
    width = max(map(len, counts), default=0)
    ranked = sorted(counts.items(), key=lambda item: (-item[1], item[0]))
    return [f"{op:<{width}}  {calls:>6}  first in {places.get(op, 'an unknown place')}" for op, calls in ranked]


def _users_line() -> str:
    """The innermost line that is not a library's. Autograd's threads have none, and take the main thread's."""
    libraries = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), str(_locations.package()) + os.sep)
    for frame in (sys._getframe(), sys._current_frames().get(threading.main_thread().ident or 0)):
        for outer, line in traceback.walk_stack(frame) if frame else ():
            name = outer.f_code.co_filename
            if name != __file__ and not name.startswith((*libraries, "<frozen")):
                return f"{name}:{line}"
    return "a library"


def print_at_exit() -> None:
    from npu_backend import _C

    places: dict[str, str] = {}

    def note(op: str) -> None:
        places.setdefault(op, _users_line())

    def report() -> None:
        _C.observe_fallbacks(None)
        if counts := _C.fallback_counts():
            print("npu-backend: ops that fell back to the CPU:", *table(counts, places), sep="\n  ", file=sys.stderr)

    _C.observe_fallbacks(note)
    atexit.register(report)
