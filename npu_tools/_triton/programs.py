"""The group of programs that is running, and the ways in which a step can find that they cannot go on together."""

from __future__ import annotations

import sys
import types
import weakref
from typing import Any

import numpy as np

from npu_tools._findings.process import note_gap

# Of kernels that are not Triton's own.
user_code: weakref.WeakSet[types.CodeType] = weakref.WeakSet()


class Diverges(Exception):
    """The programs go different ways. Its argument has a key for each, and those with equal keys stay together."""


class NewPath(Exception):
    """The group takes a branch whose blocks have not been measured."""


class StartAgain(Exception):
    """The batch has to be laid out again, by what has been learnt."""


class TooMany(Exception):
    """What the batch has done is too much to remember."""


class NeedsTurn(Exception):
    """The step can be taken only by a program that runs in its turn."""


class Running:
    """The modules that are built on this one keep their own objects here, which is why some have no type."""

    def __init__(self) -> None:
        self.memory: Any = None  # a Memory, while a kernel runs
        self.ids: tuple[Any, ...] = ()  # for each axis of the grid
        self.size = 1
        self.is_in_turn = True  # it is one program, and all before it have ended
        self.is_repeat = False
        self.known_paths: set[object] = set()
        self.trace: Any = None  # a Trace of the footprint
        self.recorder: Any = None  # the trace, except inside a step that it is recording
        self.start_trace: Any = None
        self.loop_depth = 0
        self.witness: Any = None  # a Witness of the padding


running = Running()


def expect_turn() -> None:
    """For what cannot be undone, as a finding or a print."""
    if not running.is_in_turn:
        raise NeedsTurn


def gap(words: str) -> NotImplementedError:
    expect_turn()
    return NotImplementedError(note_gap(words))


def same_for_all(data: Any) -> Any:
    """The one value that every program has. The program's control flow depends on it."""
    if data.ndim:
        keys = data.reshape(-1)
        if (keys != keys[0]).any():
            raise Diverges(keys)
        data = keys[0]
    if running.witness is not None:
        running.witness.see(np.asarray(data))
    return data


def take_path(path: object) -> None:
    if path in running.known_paths:
        return
    if running.trace is None:
        if not running.is_in_turn:
            raise NewPath
        running.start_trace()
    assert running.trace is not None
    running.trace.paths.add(path)


def present_line() -> str:
    """The innermost line of the user's kernel that is running."""
    frame: types.FrameType | None = sys._getframe(1)
    while frame is not None and frame.f_code not in user_code:
        frame = frame.f_back
    return "" if frame is None else f"{frame.f_code.co_filename}:{frame.f_lineno}"
