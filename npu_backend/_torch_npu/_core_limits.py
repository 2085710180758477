"""How many cores a device's or a stream's operators may use. That changes only a card's speed, so it is only kept."""

from __future__ import annotations

import collections

import torch

from npu_backend import _C, npu

_UNCHANGED = -1
# By a device's index, or by a stream.
_limits: dict[object, dict[str, int]] = collections.defaultdict(dict)


def _set(owner: object, cube_num: int, vector_num: int) -> None:
    given = {"cube_core_num": cube_num, "vector_core_num": vector_num}
    for kind, count in given.items():
        if not isinstance(count, int) or count < _UNCHANGED:
            raise ValueError(f"{kind} is {count!r}; it accepts a number of cores, or -1 to leave it as it is")
    _limits[owner] |= {kind: count for kind, count in given.items() if count != _UNCHANGED}


def _checked(device: int) -> int:
    if type(device) is not int:
        raise TypeError(f"device must be an int, but got {type(device).__name__}")
    return _C.check_device(npu._utils._get_device_index(device))


def _identity(stream: torch.Stream) -> tuple[int, int]:
    if not isinstance(stream, npu.Stream):
        raise TypeError(f"stream must be a torch.npu.Stream, but got {type(stream).__name__}")
    return stream.device_index, stream.stream_id


def set_device_limit(device: int, cube_num: int = _UNCHANGED, vector_num: int = _UNCHANGED) -> None:
    _set(_checked(device), cube_num, vector_num)


def get_device_limit(device: int) -> dict[str, int]:
    cube, vector = _C.core_counts(_checked(device))
    return {"cube_core_num": cube, "vector_core_num": vector} | _limits[device]


def set_stream_limit(stream: torch.Stream, cube_num: int = _UNCHANGED, vector_num: int = _UNCHANGED) -> None:
    _set(_identity(stream), cube_num, vector_num)


def get_stream_limit(stream: torch.Stream) -> dict[str, int]:
    """A stream that has none has its device's."""
    own = _limits[_identity(stream)]
    return get_device_limit(stream.device_index) | own


def reset_stream_limit(stream: torch.Stream) -> None:
    _limits.pop(_identity(stream), None)
