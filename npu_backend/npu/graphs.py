"""Graphs: device work that is captured once, and replayed with one call."""

from __future__ import annotations

import contextlib
import os
from typing import ClassVar

import torch

from npu_backend import _C
from npu_backend.npu._device import current_device, synchronize
from npu_backend.npu.memory import empty_cache
from npu_backend.npu.streams import Stream, StreamContext, current_stream

__all__ = [
    "ExternalEvent",
    "NPUGraph",
    "graph",
    "graph_pool_handle",
    "graph_task_group_begin",
    "graph_task_group_end",
    "graph_task_update_begin",
    "graph_task_update_end",
    "is_current_stream_capturing",
]

_MODES = ("global", "thread_local", "relaxed")


def is_current_stream_capturing() -> bool:
    return _C.is_capturing()


def graph_pool_handle() -> tuple[int, int]:
    """Names a new pool of memory, for graphs to share."""
    return _C.new_pool_id(True)


class NPUGraph:
    """As `torch.cuda.CUDAGraph`. A graph is ready when its capture ends, so `keep_graph` changes nothing."""

    def __init__(self, keep_graph: bool = False) -> None:
        self._graph = _C.Graph()

    def capture_begin(self, pool: tuple[int, int] | None = None, capture_error_mode: str = "global") -> None:
        """Starts to capture the current stream, which must not be the default one."""
        if capture_error_mode not in _MODES:
            raise ValueError(f"capture_error_mode is {capture_error_mode!r}; it accepts {', '.join(_MODES)}")
        if pool is not None and not (isinstance(pool, tuple) and len(pool) == 2):
            raise TypeError(f"pool is {pool!r}; it accepts graph_pool_handle(), a graph's pool() or a MemPool's id")
        self._graph.capture_begin(pool or (0, 0), _MODES.index(capture_error_mode))

    def capture_end(self) -> None:
        self._graph.capture_end()

    def instantiate(self) -> None:
        self._graph.pool()  # raises unless a capture has ended

    def replay(self) -> None:
        """Runs the captured work on the current stream."""
        self._graph.replay()

    def reset(self) -> None:
        self._graph.reset()

    def pool(self) -> tuple[int, int]:
        """Names this graph's memory, for another graph to share."""
        return self._graph.pool()

    def register_generator_state(self, generator: torch.Generator) -> None:
        """Every npu generator that a capture uses is registered by that use, so this only checks its argument."""
        if generator.device.type != "npu":
            raise ValueError(f"expected an npu generator, but got one of {generator.device}")

    def enable_debug_mode(self) -> None:
        """`debug_dump` works without it."""

    def debug_dump(self, debug_path: str | os.PathLike[str]) -> None:
        """Writes the graph's work as JSON."""
        self._graph.debug_dump(os.fspath(debug_path))


class graph:
    """A context that captures its work into `npu_graph`, on `stream` or on a side stream of its own."""

    _side_streams: ClassVar[dict[int, Stream]] = {}

    def __init__(
        self,
        npu_graph: NPUGraph,
        pool: tuple[int, int] | None = None,
        stream: torch.Stream | None = None,
        capture_error_mode: str = "global",
        *,
        auto_dispatch_capture: bool = False,
    ) -> None:
        if auto_dispatch_capture:
            raise NotImplementedError("auto_dispatch_capture needs `npu-backend run --client torch_npu`")
        if stream is None and current_device() not in self._side_streams:
            self._side_streams[current_device()] = Stream()
        self.npu_graph, self.pool, self.capture_error_mode = npu_graph, pool, capture_error_mode
        self.capture_stream = self._side_streams[current_device()] if stream is None else stream

    def __enter__(self) -> None:
        synchronize(self.capture_stream.device)
        empty_cache()
        with contextlib.ExitStack() as stack:
            stack.enter_context(StreamContext(self.capture_stream))
            self.npu_graph.capture_begin(self.pool, self.capture_error_mode)
            self._leave_stream = stack.pop_all()

    def __exit__(self, kind: type[BaseException] | None, *details: object) -> None:
        with self._leave_stream:
            if kind is None:
                self.npu_graph.capture_end()
            else:  # half of a program must not be replayed, and its own error is the one to show
                self.npu_graph.reset()


class ExternalEvent:
    """Orders a replay with work outside the graph. It stays recorded until it is reset, and a wait may come first."""

    def __init__(self) -> None:
        self._event = _C.ExternalEvent()

    def record(self, stream: torch.Stream | None = None) -> None:
        self._event.record(stream or current_stream())

    def wait(self, stream: torch.Stream | None = None) -> None:
        self._event.wait(stream or current_stream())

    def reset(self, stream: torch.Stream | None = None) -> None:
        self._event.reset(stream or current_stream())


def graph_task_group_begin(stream: torch.Stream) -> None:
    """During a capture, starts a group of ops that can be replaced later."""
    _C.begin_task_group(stream)


def graph_task_group_end(stream: torch.Stream) -> int:
    """Returns the group's handle."""
    return _C.end_task_group(stream)


def graph_task_update_begin(stream: torch.Stream, handle: int) -> None:
    """The ops that follow on `stream` do not run. They take the place of the group's."""
    _C.begin_task_update(stream, handle)


def graph_task_update_end(stream: torch.Stream) -> None:
    _C.end_task_update(stream)
