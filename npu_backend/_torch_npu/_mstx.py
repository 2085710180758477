"""`torch.npu.mstx`: marks and ranges, which become events of the profiler."""

from __future__ import annotations

import collections
import contextlib
import itertools
import threading
import warnings
from collections.abc import Callable
from typing import Any

from torch.profiler import record_function

_numbers = itertools.count(1)
_open_ranges: dict[int, record_function] = {}


class _Pushed(threading.local):
    def __init__(self) -> None:
        self.by_domain: dict[str, list[int]] = collections.defaultdict(list)


_pushed = _Pushed()


class annotate(contextlib.ContextDecorator):
    """A range, as a context or a decorator. A decorator with no message takes the function's name."""

    def __init__(self, message: str = "", stream: Any = None, domain: str = "default") -> None:
        self.message, self.stream, self.domain = message, stream, domain
        self._ranges: list[int] = []

    def __call__(self, func: Any) -> Any:
        self.message = self.message or func.__name__
        return super().__call__(func)

    def __enter__(self) -> annotate:
        self._ranges.append(mstx.range_start(self.message, self.stream, self.domain))
        return self

    def __exit__(self, *exception: object) -> None:
        mstx.range_end(self._ranges.pop(), self.domain)


class mstx:
    """As in torch_npu, a bad message is only a warning. Ranges are the host's, whatever the stream."""

    annotate = annotate

    @staticmethod
    def range_start(message: str, stream: Any = None, domain: str = "default") -> int:
        if not message or not isinstance(message, str):
            warnings.warn(f"mstx needs a message that is a string and not empty, but got {message!r}", stacklevel=2)
            return 0
        number = next(_numbers)
        _open_ranges[number] = record_function(message).__enter__()
        return number

    @staticmethod
    def range_end(range_id: int, domain: str = "default") -> None:
        if event := _open_ranges.pop(range_id, None):
            event.__exit__(None, None, None)

    @staticmethod
    def mark(message: str, stream: Any = None, domain: str = "default") -> None:
        mstx.range_end(mstx.range_start(message, stream, domain), domain)

    @staticmethod
    def range_push(message: str, stream: Any = None, domain: str = "default") -> int:
        """Gives the range's depth, from 0, or -1 if it has not begun."""
        number = mstx.range_start(message, stream, domain)
        if not number:
            return -1
        _pushed.by_domain[domain].append(number)
        return len(_pushed.by_domain[domain]) - 1

    @staticmethod
    def range_pop(domain: str = "default") -> int:
        """Gives the depth of the range that it ends, or -1 if there is none."""
        ranges = _pushed.by_domain[domain]
        if not ranges:
            return -1
        mstx.range_end(ranges.pop(), domain)
        return len(ranges)

    @staticmethod
    def mstx_range(message: str, stream: Any = None, domain: str = "default") -> Callable[[Any], Any]:
        return annotate(message, stream, domain)
