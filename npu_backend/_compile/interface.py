"""How Dynamo and Inductor reach the device."""

from __future__ import annotations

import torch
from torch._dynamo.device_interface import DeviceInterface

from npu_backend import _C, npu


class Interface(DeviceInterface):
    device = npu.device
    Event = npu.Event
    Stream = npu.Stream

    class Worker(DeviceInterface.Worker):
        set_device = staticmethod(npu.set_device)
        current_device = staticmethod(npu.current_device)
        get_device_properties = staticmethod(npu.get_device_properties)

    current_device = staticmethod(npu.current_device)
    set_device = staticmethod(npu.set_device)
    exchange_device = maybe_exchange_device = staticmethod(_C.exchange_device)
    device_count = staticmethod(npu.device_count)
    is_available = staticmethod(npu.is_available)
    stream = staticmethod(npu.stream)
    current_stream = staticmethod(npu.current_stream)
    set_stream = staticmethod(npu.set_stream)
    synchronize = staticmethod(npu.synchronize)
    is_bf16_supported = staticmethod(npu.is_bf16_supported)
    memory_allocated = staticmethod(npu.memory_allocated)

    @staticmethod
    def get_compute_capability(device: torch.types.Device = None) -> str:
        return npu.get_device_name(device)
