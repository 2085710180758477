"""Importing this makes a program that was written for CUDA run on the npu, by replacing names in torch.

It replaces what the real module does, and no more. `torch.device("cuda")` stays what it is, and becomes an npu device
when it is passed to one of the functions below.
"""

from __future__ import annotations

import functools
import inspect
import sys
import warnings
from typing import Any

import torch
import torch.distributed as dist
import torch.distributed.device_mesh
import torch.distributed.fsdp
from torch.utils import _triton
from torch.utils._device import DeviceContext, _device_constructors

from npu_backend import npu
from npu_tools._patch import Hook, after_import

from .. import _C, _amp, profiler

_HOOK = Hook("`transfer_to_npu` replaces `torch.cuda`, and wraps what takes a device", "torch_npu's does the same")
_WORDS = {"cuda": "npu", "nccl": "hccl"}
_KEYWORDS = ("backend", "device", "device_id", "device_ids", "device_type", "map_location")
_FACTORIES = """arange as_tensor bartlett_window blackman_window empty empty_like empty_strided eye full full_like
get_device_module hamming_window hann_window kaiser_window linspace logspace normal ones ones_like rand rand_like
randint randint_like randn randn_like randperm range scalar_tensor set_default_device sparse_compressed_tensor
sparse_coo_tensor sparse_csr_tensor tensor tril_indices triu_indices zeros zeros_like"""
_DEVICE_FUNCTIONS = """can_device_access_peer current_stream default_stream get_device_name get_device_properties
max_memory_allocated max_memory_reserved mem_get_info memory_allocated memory_reserved memory_stats memory_summary
reset_max_memory_allocated reset_max_memory_cached reset_peak_memory_stats set_device set_per_process_memory_fraction
synchronize get_device_capability get_rng_state set_rng_state"""
_ALIAS_NAMES = """NPUPluggableAllocator get_autocast_dtype get_device_capability ipc_collect is_autocast_enabled
is_jit_compile_false mstx set_autocast_dtype set_autocast_enabled set_compile_mode set_option
get_device_limit set_device_limit get_stream_limit set_stream_limit reset_stream_limit"""
_TRITON_QUESTIONS = """_device_supports_tma has_datacenter_blackwell_tma_device has_triton has_triton_stable_tma_api
has_triton_tma_device"""


def _translate(value: Any) -> Any:
    """Devices and backends, as in "cuda:1" and "cpu:gloo,cuda:nccl". Anything else is left alone."""
    if isinstance(value, torch.device):
        return torch.device("npu", value.index) if value.type == "cuda" else value
    if type(value) is str:  # Dynamo traces this, and cannot trace a regular expression
        return ",".join([":".join([_WORDS.get(word, word) for word in part.split(":")]) for part in value.split(",")])
    return value


def _translate_keyword(value: Any) -> Any:
    if type(value) is dict:
        return {_translate(key): _translate(item) for key, item in value.items()}
    return type(value)(map(_translate, value)) if type(value) in (list, tuple) else _translate(value)


def _redirect(owner: Any, names: str, *, data_first: bool = False) -> None:
    """Makes these functions take the npu for CUDA. With `data_first`, the first argument names no device."""

    def wrap(function: Any) -> Any:
        @functools.wraps(function, updated=())
        def call(*args: Any, **kwargs: Any) -> Any:
            kwargs = {name: _translate_keyword(value) if name in _KEYWORDS else value for name, value in kwargs.items()}
            kept = 1 if data_first else 0
            return function(*args[:kept], *map(_translate, args[kept:]), **kwargs)

        return call

    for name in names.split():
        wrapped = wrap(getattr(owner, name))
        is_static = inspect.isclass(owner) and name == "__new__"
        _HOOK.patch(owner, {name: staticmethod(wrapped) if is_static else wrapped})


def _redirect_class(name: str) -> None:
    """One of torch's classes that are written in C, and so cannot be changed."""
    original = getattr(torch, name)

    class StandIn(type(original)):  # type: ignore[misc]
        def __instancecheck__(cls, instance: object) -> bool:
            return isinstance(instance, original) if cls is stand_in else super().__instancecheck__(instance)

    stand_in = StandIn(name, (original,), {"__module__": "torch"})
    _redirect(stand_in, "__new__")
    _HOOK.patch(torch, {name: stand_in})


def _replace_torch_cuda() -> None:
    _redirect(npu, _DEVICE_FUNCTIONS)
    _redirect(npu.random, "get_rng_state set_rng_state")
    _redirect(npu.device, "__init__")
    for theirs, ours in [(torch.cuda, npu), (torch.cuda.amp, npu.amp), (torch.cuda.random, npu.random)]:
        _HOOK.patch(theirs, {name: getattr(ours, name) for name in ours.__all__})
    _HOOK.patch(torch.cuda, {name: value for name, value in vars(npu).items() if name.endswith(("Tensor", "_cached"))})
    _HOOK.patch(torch.cuda, {"default_generators": npu.default_generators, "_lazy_call": npu._lazy_call})
    _HOOK.patch(torch.cuda, {name: getattr(npu, name) for name in _ALIAS_NAMES.split()})
    _HOOK.patch(torch.cuda, {"CUDAGraph": npu.NPUGraph, "DoubleTensor": npu.FloatTensor})
    for name in ("_dump_snapshot", "_record_memory_history", "_snapshot"):
        _HOOK.patch(torch.cuda.memory, {name: getattr(npu.memory, name)})


def _replace_devices() -> None:
    _device_constructors()  # `with torch.device(...)` knows the factories by a list that it makes once
    _redirect(torch, _FACTORIES)
    _redirect(torch, "load", data_first=True)
    _redirect(torch.fft, "fftfreq rfftfreq")
    _redirect(torch.Tensor, "new_empty new_empty_strided new_full new_ones new_tensor new_zeros pin_memory to")
    _redirect(torch.nn.Module, "to to_empty")
    _redirect(torch.UntypedStorage, "__new__")
    _redirect(DeviceContext, "__init__")
    _HOOK.patch(torch.storage.TypedStorage, {"is_cuda": vars(torch.storage.TypedStorage)["is_npu"]})
    _HOOK.patch(torch._utils, {"_get_available_device_type": lambda: "npu" if npu.is_available() else None})
    for name in ("Event", "Generator"):
        _redirect_class(name)
    for owner, name in [(torch.Tensor, "{}"), (torch.Tensor, "is_{}"), (torch.nn.Module, "{}")]:
        _HOOK.patch(owner, {name.format("cuda"): getattr(owner, name.format("npu"))})
    lazy = torch.nn.parameter.UninitializedTensorMixin  # type: ignore[attr-defined]
    _HOOK.patch(lazy, {"_allowed_methods": [*lazy._allowed_methods, torch.Tensor.to, torch.Tensor.cuda]})


def _replace_autocast() -> None:
    """Where these are given no device they mean CUDA."""
    _redirect(torch.autocast, "__init__")
    _redirect(torch.amp, "custom_bwd custom_fwd")
    _redirect(torch, "get_autocast_dtype set_autocast_dtype")
    is_enabled, set_enabled = torch.is_autocast_enabled, torch.set_autocast_enabled

    def is_autocast_enabled(device_type: str | None = None) -> bool:
        return is_enabled(_translate(device_type or "npu"))

    def set_autocast_enabled(device_type: Any = "npu", enabled: bool | None = None) -> None:
        if enabled is None:
            device_type, enabled = "npu", device_type
        set_enabled(_translate(device_type), enabled)

    _HOOK.patch(
        torch,
        {
            "is_autocast_enabled": is_autocast_enabled,
            "set_autocast_enabled": set_autocast_enabled,
            "get_autocast_gpu_dtype": _amp.get_autocast_dtype,
            "set_autocast_gpu_dtype": _amp.set_autocast_dtype,
        },
    )


def _hide_triton_from_the_compiler() -> None:
    """It would ask the CUDA device that it now believes in for its capability."""
    questions = {name: getattr(_triton, name) for name in _TRITON_QUESTIONS.split() if hasattr(_triton, name)}
    for module in [module for name, module in list(sys.modules.items()) if name.startswith("torch.")]:
        imported = [name for name, asks in questions.items() if getattr(module, "__dict__", {}).get(name) is asks]
        _HOOK.patch(module, dict.fromkeys(imported, lambda **options: False))


def _replace_pipelining() -> None:
    stage = sys.modules["torch.distributed.pipelining.stage"]
    _redirect(stage.PipelineStage, "__init__")
    _redirect(stage, "build_stage")


def _replace_distributed() -> None:
    _redirect(dist, "init_process_group new_group")
    _redirect(dist.ProcessGroup, "_get_backend")
    _redirect(dist.device_mesh, "init_device_mesh")
    for owner in (dist.DeviceMesh, dist.fsdp.FullyShardedDataParallel, torch.nn.parallel.DistributedDataParallel):
        _redirect(owner, "__init__")
    _HOOK.patch(dist, {"is_nccl_available": vars(dist)["is_hccl_available"]})
    for module in (dist, dist.distributed_c10d):
        _HOOK.patch(module, {"ProcessGroupNCCL": _C.ProcessGroupHCCL})
    dist.Backend.default_device_backend_map.pop("cuda", None)
    after_import("torch.distributed.pipelining.stage", _replace_pipelining)


def _replace_the_profiler() -> None:
    for name in ("ProfilerAction", "ProfilerActivity", "profile", "schedule", "tensorboard_trace_handler"):
        _HOOK.patch(torch.profiler, {name: getattr(profiler, name)})
    profiler.ProfilerActivity.CUDA = profiler.ProfilerActivity.NPU  # type: ignore[attr-defined]


_replace_torch_cuda()
_replace_devices()
_replace_autocast()
_hide_triton_from_the_compiler()
_replace_distributed()
_replace_the_profiler()
# TorchScript cannot compile a call of a redirected function.
_HOOK.patch(torch.jit, {"script": lambda obj, *args, **kwargs: obj, "script_method": lambda fn: fn})
warnings.warn("transfer_to_npu turns torch.jit.script off: what it is given stays Python", RuntimeWarning, stacklevel=2)
