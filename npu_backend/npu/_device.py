"""Start-up, the current device, and what devices are."""

from __future__ import annotations

import dataclasses
import warnings

import torch
from torch.types import Device

from npu_backend import _C
from npu_backend.npu._utils import _get_device_index


def init() -> None:
    """Starts the runtime. The first use of a device does so too."""
    _C.start()


def is_initialized() -> bool:
    return _C.is_running()


def device_count() -> int:
    """Does not start the runtime, so a process may still fork. A runtime that cannot load gives 0 and a warning."""
    try:
        return _C.device_count()
    except RuntimeError as error:
        warnings.warn(f"npu is not available: {error}", stacklevel=2)
        return 0


def is_available() -> bool:
    return device_count() > 0


def current_device() -> int:
    return _C.current_device()


def _is_no_device(device: Device) -> bool:
    return isinstance(device, int) and device < 0


def set_device(device: Device) -> None:
    """Makes `device` current on this thread. A negative index does nothing."""
    if not _is_no_device(device):
        _C.exchange_device(_C.check_device(_get_device_index(device)))


class device:
    """A context in which `device` is current. None, or a negative index, changes nothing."""

    def __init__(self, device: Device) -> None:
        self.idx = -1 if device is None or _is_no_device(device) else _get_device_index(device)
        self._previous: list[int] = []

    def __enter__(self) -> None:
        self._previous.append(current_device())
        set_device(self.idx)

    def __exit__(self, *exception: object) -> None:
        _C.exchange_device(self._previous.pop())


class device_of(device):
    """A context in which the device of a tensor or storage is current, if that is an npu."""

    def __init__(self, obj: torch.Tensor | torch.UntypedStorage) -> None:
        super().__init__(obj.device if obj.device.type == "npu" else None)


def synchronize(device: Device = None) -> None:
    """Waits for every stream of the device."""
    _C.synchronize(_get_device_index(device))


@dataclasses.dataclass(frozen=True)
class _DeviceProperties:
    name: str
    total_memory: int


def get_device_name(device: Device = None) -> str:
    _C.check_device(_get_device_index(device))
    return _C.device_name()


def get_device_properties(device: Device = None) -> _DeviceProperties:
    """The device's `name` and `total_memory`."""
    return _DeviceProperties(get_device_name(device), torch.accelerator.get_memory_info(_get_device_index(device))[1])


def can_device_access_peer(device: Device, peer_device: Device) -> bool:
    return _C.can_access_peer(_get_device_index(device), _get_device_index(peer_device))


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """True on Atlas A2 and later, which are the cards that have the aclnn operators."""
    return is_available()
