"""Streams and events."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import torch
from torch.types import Device

from npu_backend import _C
from npu_backend.npu._utils import _get_device_index

if TYPE_CHECKING:
    from typing_extensions import Self

__all__ = ["Event", "Stream", "StreamContext", "current_stream", "default_stream", "set_stream", "stream"]

_DEVICE_TYPE = torch._C._autograd.DeviceType.PrivateUse1.value


class _EventType(type):
    def __instancecheck__(cls, instance: object) -> bool:
        if cls is not Event:
            return super().__instancecheck__(instance)
        return isinstance(instance, torch.Event) and instance.device.type == "npu"


class Event(torch.Event, metaclass=_EventType):
    """A marker in a stream, to wait for or to time.

    What this makes is a plain `torch.Event` on npu, since some methods of events and streams accept no subclass. With
    `interprocess=True` it also has `ipc_handle()`, and can be sent to another process.
    """

    def __new__(cls, enable_timing: bool = False, blocking: bool = False, interprocess: bool = False) -> Self:
        if interprocess and enable_timing:
            raise ValueError("an interprocess event cannot be timed")
        kind: Any = cls
        if cls is Event:
            kind = _InterprocessEvent if interprocess else torch.Event
        elif interprocess and not issubclass(cls, _InterprocessEvent):
            raise TypeError("a subclass of torch.npu.Event cannot be interprocess")
        return torch.Event.__new__(kind, "npu", enable_timing=enable_timing, blocking=blocking)

    @classmethod
    def from_ipc_handle(cls, device: Device, handle: bytes) -> Event:
        """The event whose `ipc_handle()` that is. `device` is this process's own index for its card."""
        event, stream = Event(interprocess=True), current_stream(device)
        torch.Event.record(event, stream)
        _C.open_event_handle(event, stream.device_index, handle)
        return event


class _InterprocessEvent(Event):
    """As any event, it gets its device when it is first used. torch makes a plain one then, which this replaces."""

    def _create_on(self, stream: torch.Stream) -> None:
        if not self.event_id:
            super().record(stream)
            _C.make_event_interprocess(self, stream.device_index)

    def record(self, stream: torch.Stream | None = None) -> None:
        stream = current_stream() if stream is None else stream
        self._create_on(stream)
        super().record(stream)

    def ipc_handle(self) -> bytes:
        self._create_on(current_stream())
        return _C.event_handle(self)


class Stream(torch.Stream):
    """A queue of work on one device. `priority` is accepted as a hint, and all streams have the same."""

    def __new__(cls, device: Device = None, priority: int = 0, **identity: int) -> Self:
        if identity:
            return super().__new__(cls, **identity)
        return super().__new__(cls, torch.device("npu", _get_device_index(device)), priority=priority)

    def record_event(self, event: torch.Event | None = None) -> torch.Event:
        if not isinstance(event, _InterprocessEvent):
            return super().record_event(event)
        event.record(self)
        return event

    @property
    def npu_stream(self) -> int:
        """The aclrtStream."""
        return _C.native_handle(self)

    @property
    def priority(self) -> int:
        return 0

    @staticmethod
    def priority_range() -> tuple[int, int]:
        return (0, 0)

    def __repr__(self) -> str:
        return f"<torch.npu.Stream device={self.device} stream_id={self.stream_id}>"


def _stream_with_id(stream_id: int, device_index: int) -> Stream:
    return Stream(stream_id=stream_id, device_index=device_index, device_type=_DEVICE_TYPE)


def current_stream(device: Device = None) -> Stream:
    index = _get_device_index(device)
    return _stream_with_id(_C.current_stream(index), index)


def default_stream(device: Device = None) -> Stream:
    return _stream_with_id(0, _C.check_device(_get_device_index(device)))


def set_stream(stream: torch.Stream | None) -> None:
    """Makes the stream, and its device, current on this thread."""
    if stream is not None:
        _C.exchange_stream(stream)
        _C.exchange_device(stream.device_index)


class StreamContext:
    """A context in which a stream, and its device, is current. None changes nothing."""

    def __init__(self, stream: torch.Stream | None) -> None:
        self.stream = stream
        self._previous: list[tuple[int, Stream]] = []

    def __enter__(self) -> None:
        if self.stream is not None:
            previous = (_C.current_device(), current_stream(self.stream.device))
            set_stream(self.stream)
            self._previous.append(previous)

    def __exit__(self, *exception: object) -> None:
        if self.stream is not None:
            device, stream = self._previous.pop()
            _C.exchange_stream(stream)
            _C.exchange_device(device)


def stream(stream: torch.Stream | None) -> StreamContext:
    return StreamContext(stream)
