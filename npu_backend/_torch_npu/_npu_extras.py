"""What torch_npu's `torch.npu` has beyond this backend's own."""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

from npu_tools._alias.finder import missing_names

from . import _amp, _core_limits, _memory, _mstx, _npu_utils, _options, _priorities, _properties, _tensor_types


def _lazy_call(cb: Callable[[], object]) -> None:
    """The real package holds `cb` back until the device has started. Seeds and generators need no start here."""
    cb()


def add_to(npu: Any) -> None:
    vars(npu).update(
        _tensor_types.TYPES,
        utils=_npu_utils,
        config=_options.Config(),
        matmul=_options.Precision("ALLOW_MATMUL_HF32"),
        conv=_options.Precision("ALLOW_CONV_HF32"),
        aclnn=_options.Precision("ALLOW_CONV_HF32"),
        set_option=_options.set_option,
        set_compile_mode=_options.set_compile_mode,
        is_jit_compile_false=_options.is_jit_compile_false,
        memory_cached=npu.memory_reserved,
        max_memory_cached=npu.max_memory_reserved,
        mstx=_mstx.mstx,
        NPUPluggableAllocator=_memory.NPUPluggableAllocator,
        get_device_properties=_properties.get_device_properties,
        get_device_capability=_properties.get_device_capability,
        is_autocast_enabled=_amp.is_autocast_enabled,
        set_autocast_enabled=_amp.set_autocast_enabled,
        get_autocast_dtype=_amp.get_autocast_dtype,
        set_autocast_dtype=_amp.set_autocast_dtype,
        get_device_limit=_core_limits.get_device_limit,
        set_device_limit=_core_limits.set_device_limit,
        get_stream_limit=_core_limits.get_stream_limit,
        set_stream_limit=_core_limits.set_stream_limit,
        reset_stream_limit=_core_limits.reset_stream_limit,
        _lazy_call=_lazy_call,
        __getattr__=missing_names("torch_npu.npu", npu.__getattr__),
    )
    vars(npu.memory).update(
        _set_allocator_settings=_memory._set_allocator_settings, NPUPluggableAllocator=_memory.NPUPluggableAllocator
    )
    npu.amp.GradScaler = _amp.GradScaler
    npu.Stream.priority = property(_priorities.priority)
    npu.Stream.priority_range = staticmethod(_priorities.priority_range)
    sys.modules["torch.npu.utils"] = _npu_utils
    sys.modules["torch.npu.mstx"] = _mstx
