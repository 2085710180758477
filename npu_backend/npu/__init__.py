"""`torch.npu`, which mirrors `torch.cuda`."""

from __future__ import annotations

import sys
from typing import Any

from npu_backend import _C
from npu_backend.npu import _utils, amp, graphs, memory, random, streams  # noqa: F401
from npu_backend.npu._device import (
    can_device_access_peer,
    current_device,
    device,
    device_count,
    device_of,
    get_device_name,
    get_device_properties,
    get_soc_version,
    init,
    is_available,
    is_bf16_supported,
    is_initialized,
    set_device,
    synchronize,
)
from npu_backend.npu._graphed import make_graphed_callables
from npu_backend.npu.amp import get_amp_supported_dtype
from npu_backend.npu.graphs import *  # noqa: F403
from npu_backend.npu.memory import *  # noqa: F403
from npu_backend.npu.random import *  # noqa: F403
from npu_backend.npu.streams import *  # noqa: F403

__all__ = [
    "can_device_access_peer",
    "current_device",
    "device",
    "device_count",
    "device_of",
    "get_amp_supported_dtype",
    "get_device_name",
    "get_device_properties",
    "get_soc_version",
    "init",
    "is_available",
    "is_bf16_supported",
    "is_initialized",
    "make_graphed_callables",
    "set_device",
    "synchronize",
]
__all__ += graphs.__all__
__all__ += memory.__all__
__all__ += random.__all__
__all__ += streams.__all__

# PyTorch looks these up by name.
_lazy_init = init
_is_in_bad_fork = _C.is_in_bad_fork


def __getattr__(name: str) -> Any:
    if name == "_initialized":  # without it, activation checkpointing does not save the generators
        return is_initialized()
    if name == "default_generators":
        return tuple(_C.default_generator(index) for index in range(device_count()))
    raise AttributeError(f"module 'torch.npu' has no attribute '{name}'")


def _register_submodules() -> None:
    """Lets `import torch.npu.random` find this package's module rather than load it a second time."""
    for name, module in list(sys.modules.items()):
        if name.startswith(f"{__name__}."):
            sys.modules["torch.npu" + name.removeprefix(__name__)] = module
