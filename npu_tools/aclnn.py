"""Calls a custom aclnn operator from Python, under this backend or torch_npu. Projects from `op new` use it."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import importlib
import importlib.util
import os
from collections.abc import Sequence
from ctypes import c_bool, c_double, c_float, c_int64, c_uint64, c_void_p
from pathlib import Path
from typing import TYPE_CHECKING, Any

from npu_tools import _locations
from npu_tools._opp import listing
from npu_tools._opp.unpack import LIBRARY

if TYPE_CHECKING:
    import torch

__all__ = ["Operator", "include_path", "setup_options"]

# aclDataType, by torch's names.
_DTYPES = {
    "float32": 0, "float16": 1, "int8": 2, "int32": 3, "uint8": 4, "int16": 6, "uint16": 7, "uint32": 8, "int64": 9,
    "uint64": 10, "float64": 11, "bool": 12, "complex64": 16, "complex128": 17, "bfloat16": 27,
}  # fmt: skip
_FORMAT_ND = 2
_NUMBERS: dict[str, Any] = {"int": c_int64, "float": c_double, "bool": c_bool, "str": lambda text: text.encode()}
_ARRAYS: dict[str, tuple[str, Any]] = {
    "int[]": ("IntArray", c_int64),
    "float[]": ("FloatArray", c_float),
    "bool[]": ("BoolArray", c_bool),
}
_TENSORS = ("Tensor", "Tensor?", "Tensor[]")


def include_path() -> str:
    """The directory of npusim_op.h."""
    return str(_locations.package() / "include")


def setup_options(module: str, project: str = ".", include_dirs: Sequence[str] = ()) -> dict[str, Any]:
    """The arguments with which `setuptools.setup` builds an operator project into the library `module`."""
    from npu_tools._opp import extension

    return {
        "ext_modules": [extension.ProjectExtension(module, project, include_dirs)],
        "cmdclass": {"build_ext": extension.BuildProject},
    }


@functools.cache
def _runtime() -> ctypes.CDLL:
    library = _acl() if hasattr(_acl(), "aclCreateTensor") else ctypes.CDLL("libnnopbase.so")
    for kind in ("Tensor", "TensorList", "IntArray", "FloatArray", "BoolArray"):
        getattr(library, f"aclCreate{kind}").restype = c_void_p
    return library


@functools.cache
def _acl() -> ctypes.CDLL:
    library = ctypes.CDLL("libascendcl.so", mode=os.RTLD_NOLOAD)
    library.aclGetRecentErrMsg.restype = ctypes.c_char_p
    return library


def _check(status: int, call: str) -> None:
    if status != 0:
        message = (_acl().aclGetRecentErrMsg() or b"").decode(errors="replace")
        raise RuntimeError(f"{call} failed with status {status}: {message}")


def _set_device(index: int, cleanup: contextlib.ExitStack) -> None:
    """A client tells the runtime of a thread's device only when it needs to, and remembers what it has told it."""
    runtime, previous = _acl(), ctypes.c_int32(-1)
    runtime.aclrtGetDevice(ctypes.byref(previous))
    if previous.value != index:
        _check(runtime.aclrtSetDevice(index), "aclrtSetDevice")
        if previous.value >= 0:
            cleanup.callback(runtime.aclrtSetDevice, previous)


def _array(kind: Any, items: Any) -> tuple[Any, c_uint64]:
    return (kind * len(items))(*items), c_uint64(len(items))


def _describe(tensor: torch.Tensor) -> int:
    dtype = _DTYPES.get(str(tensor.dtype).removeprefix("torch."))
    if dtype is None:
        raise TypeError(f"{tensor.dtype} is not one of the dtypes accepted: {', '.join(_DTYPES)}")
    storage = tensor.untyped_storage()
    return _runtime().aclCreateTensor(
        *_array(c_int64, tensor.shape),
        dtype,
        _array(c_int64, tensor.stride())[0],
        c_int64(int(tensor.storage_offset())),
        _FORMAT_ND,
        *_array(c_int64, [storage.nbytes() // tensor.itemsize]),
        c_void_p(storage.data_ptr()),
    )


def _convert(kind: str, value: Any, cleanup: contextlib.ExitStack) -> Any:
    if kind in _NUMBERS:
        return _NUMBERS[kind](value)
    if value is None or (kind == "Tensor[]" and not value):
        return None
    if kind in _ARRAYS:
        name, item = _ARRAYS[kind]
        handle = getattr(_runtime(), f"aclCreate{name}")(*_array(item, value))
    elif kind == "Tensor[]":  # a list owns its members
        name, handle = "TensorList", _runtime().aclCreateTensorList(*_array(c_void_p, [_describe(x) for x in value]))
    else:
        name, handle = "Tensor", _describe(value)
    cleanup.callback(getattr(_runtime(), f"aclDestroy{name}"), c_void_p(handle))
    return c_void_p(handle)


class Operator:
    """An aclnn operator. Calling it launches it on the current stream, after all that the client has launched there.

    `parameters` are those of the C function, in order, each with its type as a PyTorch schema writes it. The operator
    is looked for in the entries of ASCEND_CUSTOM_OPP_PATH, then on the simulator in the library `module`, and then in
    the deployed packages.
    """

    def __init__(self, name: str, parameters: dict[str, str], module: str | None = None) -> None:
        import torch

        accepted = [*_TENSORS, *_NUMBERS, *_ARRAYS]
        for parameter, kind in parameters.items():
            if kind not in accepted:
                raise ValueError(f"the type of {parameter} is {kind}; it accepts {', '.join(accepted)}")
        if not hasattr(torch, "npu"):
            importlib.import_module("npu_backend")
        self._name, self._parameters, self._module = name, parameters, module

    @functools.cached_property
    def _phases(self) -> tuple[Any, Any]:
        paths = [vendor / LIBRARY for vendor in listing.searched()]
        own = (
            importlib.util.find_spec(self._module) if self._module and hasattr(_runtime(), "npusimPlanCustom") else None
        )
        if own is not None and own.origin is not None:
            paths.insert(len(listing.from_variable()), Path(own.origin))
        notes = []
        for path in paths:
            try:
                library = ctypes.CDLL(os.fspath(path))
                return getattr(library, f"{self._name}GetWorkspaceSize"), getattr(library, self._name)
            except (OSError, AttributeError) as error:
                notes.append(str(error))
        raise RuntimeError(
            f"no operator package has {self._name}: install its project with pip, or deploy it. "
            f"Looked in: {'; '.join(notes) or _locations.opp() / 'vendors'}"
        )

    def _resolve(self, values: list[Any]) -> torch.device:
        """Puts plain tensors in the place of conjugate and negative views. Gives the device that all are on."""
        devices: dict[torch.device, str] = {}
        for i, (name, kind) in enumerate(self._parameters.items()):
            if kind in _TENSORS and values[i] is not None:
                tensors = [x.resolve_conj().resolve_neg() for x in (values[i] if kind == "Tensor[]" else [values[i]])]
                values[i] = tensors if kind == "Tensor[]" else tensors[0]
                devices |= {x.device: name for x in tensors}
        if len(devices) != 1 or next(iter(devices)).type != "npu":
            found = ", ".join(f"{name} is on {device}" for device, name in devices.items())
            raise RuntimeError(f"{self._name} needs all its tensors on one npu device, but {found}")
        return next(iter(devices))

    def __call__(self, *arguments: Any) -> None:
        import torch

        if len(arguments) != len(self._parameters):
            raise TypeError(f"{self._name} takes {', '.join(self._parameters)}, but was given {len(arguments)} values")
        npu, values = torch.get_device_module("npu"), list(arguments)
        device = self._resolve(values)
        plan, launch = self._phases
        with npu.device(device), contextlib.ExitStack() as cleanup:
            _set_device(device.index, cleanup)
            converted = [_convert(*pair, cleanup) for pair in zip(self._parameters.values(), values, strict=True)]
            size, executor = c_uint64(), c_void_p()
            _check(plan(*converted, ctypes.byref(size), ctypes.byref(executor)), f"{self._name}GetWorkspaceSize")
            workspace = torch.empty(size.value, dtype=torch.uint8, device=device) if size.value else None
            address = None if workspace is None else c_void_p(workspace.data_ptr())
            # Asking torch_npu for a stream's handle makes it launch what it has queued.
            _check(launch(address, size, executor, c_void_p(npu.current_stream().npu_stream)), self._name)
