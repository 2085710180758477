"""What torch_npu says of a device, with the fields that it keeps for programs that were written for CUDA."""

from __future__ import annotations

import dataclasses
import os
import re
import warnings

from torch.types import Device

from npu_backend.npu import _device


@dataclasses.dataclass(frozen=True)
class _NPUDeviceProperties(_device._DeviceProperties):
    # A card has no value for these.
    major = minor = gcnArchName = warp_size = is_integrated = is_multi_gpu_board = None
    max_threads_per_multi_processor = regs_per_multiprocessor = None


def get_device_properties(device: Device = None) -> _NPUDeviceProperties:
    return _NPUDeviceProperties(**vars(_device.get_device_properties(device)))


def get_device_capability(device: Device = None) -> tuple[int, int] | None:
    """A card has none. As in torch_npu, this is what TORCH_NPU_DEVICE_CAPABILITY says."""
    if match := re.fullmatch(r"(\d+)\.(\d+)", os.environ.get("TORCH_NPU_DEVICE_CAPABILITY", "")):
        return int(match[1]), int(match[2])
    warnings.warn("an npu has no capability, unless TORCH_NPU_DEVICE_CAPABILITY gives one, as in 8.0", stacklevel=2)
    return None
