"""Start-up, the current device, and what devices are."""

from __future__ import annotations

import dataclasses
import warnings
from uuid import UUID

import torch
from torch.types import Device

from npu_backend import _C
from npu_backend.npu._utils import _get_device_index

# torch_npu numbers each family of chips upwards from a base (its csrc/core/npu/NpuVariables.h).
_SOC_FAMILIES = {
    100: "910PremiumA 910ProA 910A 910ProB 910B",
    200: "310P1 310P2 310P3 310P4 310P5 310P7",
    220: "910B1 910B2 910B2C 910B3 910B4 910B4-1",
    240: "310B1 310B2 310B3 310B4",
    250: "910_9391 910_9392 910_9381 910_9382 910_9372 910_9362 910_9363",
    260: "950",
}
_SOC_VERSIONS = {name: base + i for base, names in _SOC_FAMILIES.items() for i, name in enumerate(names.split())}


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
    cube_core_num: int
    vector_core_num: int
    uuid: UUID

    @property
    def multi_processor_count(self) -> int:
        return self.vector_core_num or self.cube_core_num


def get_device_name(device: Device = None) -> str:
    _C.check_device(_get_device_index(device))
    return _C.device_name()


def get_device_properties(device: Device = None) -> _DeviceProperties:
    """The device's `name`, `total_memory`, core counts and `uuid`. What the runtime does not know is 0."""
    index = _get_device_index(device)
    name, total = get_device_name(index), torch.accelerator.get_memory_info(index)[1]
    return _DeviceProperties(name, total, *_C.core_counts(index), UUID(bytes=_C.device_uuid(index) or bytes(16)))


def get_soc_version() -> int:
    """torch_npu's number for the chip, such as 224 for Ascend910B4. It is -1 for a chip that has none."""
    name = _C.soc_name().removeprefix("Ascend")
    return _SOC_VERSIONS.get("950" if name.startswith("950") else name, -1)


def can_device_access_peer(device: Device, peer_device: Device) -> bool:
    return _C.can_access_peer(_get_device_index(device), _get_device_index(peer_device))


def is_bf16_supported(including_emulation: bool = True) -> bool:
    """True on Atlas A2 and later. It does not start the runtime, so a process may still fork."""
    return is_available() and not 0 <= get_soc_version() < _SOC_VERSIONS["910B1"]
