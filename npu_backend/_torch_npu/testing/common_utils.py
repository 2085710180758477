from __future__ import annotations

import os
import unittest
from collections.abc import Callable
from typing import Any

import numpy as np
import torch

from npu_backend import npu
from npu_tools._alias.finder import missing_names

__getattr__ = missing_names(__name__)


def get_npu_device() -> str:
    return f"npu:{os.environ.get('SET_NPU_DEVICE', 0)}"


def set_npu_device() -> str:
    npu.set_device(get_npu_device())
    return get_npu_device()


def create_common_tensor(item: Any, minValue: float, maxValue: float, device: Any = None) -> tuple[torch.Tensor, ...]:
    """Uniform numbers, on the CPU and on the device. `item` is (NumPy dtype, format, shape); the format is not used."""
    on_cpu = torch.from_numpy(np.random.uniform(minValue, maxValue, item[2]).astype(item[0]))
    return on_cpu, on_cpu.to(device or get_npu_device())


class SupportedDevices:
    """Skips a test unless the device's name begins with one of these."""

    def __init__(self, supported_devices: list[str]) -> None:
        self._names = tuple(supported_devices)

    def __call__(self, test: Callable[..., Any]) -> Callable[..., Any]:
        return unittest.skipUnless(npu.get_device_name().startswith(self._names), f"needs one of {self._names}")(test)
