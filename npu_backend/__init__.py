"""Importing this package makes "npu" a PyTorch device, and adds `torch.npu`."""

import atexit
import contextlib

import torch

from npu_backend import _preflight
from npu_tools import _patch, _triton

_preflight.check()

from npu_backend import _C, _compile, _exit, _sharding, _sharing, _tensors, _torch_version, npu  # noqa: E402

__version__ = "0.1.0"
__all__ = ["alias_torch_npu", "fallback_counts", "reset_fallback_counts", "runtime"]


def runtime() -> str:
    """The runtime behind the device: "sim" for the bundled simulator, or "cann" for an installed toolkit."""
    return _C.runtime()[0]


def fallback_counts() -> dict[str, int]:
    """For each op that ran on the CPU instead of the device, such as "aten::special_zeta.out", how often it did."""
    return _C.fallback_counts()


def reset_fallback_counts() -> None:
    _C.reset_fallback_counts()


def alias_torch_npu() -> None:
    """Makes `import torch_npu` give a stand-in that is built on this backend, in this process."""
    from npu_tools._alias import finder

    finder.install()


def _serve_triton() -> None:
    """On a card, Triton is triton-ascend's business."""
    with contextlib.suppress(RuntimeError):  # a runtime that cannot load is reported by whatever uses the device
        if runtime() != "sim":
            return
    _triton.install()
    _compile.kernels.register()


torch.utils.rename_privateuse1_backend("npu")
torch._register_device_module("npu", npu)
torch.utils.generate_methods_for_privateuse1_backend(for_storage=True, for_packed_sequence=True)
npu._register_submodules()
_compile.add_to(npu)
_torch_version.add_missing_shape_functions()
torch.distributed.Backend.register_backend("hccl", _C.create_hccl_backend, devices=["npu"])
_sharing.register()
_tensors.register()
_patch.after_import("torch.distributed.tensor", _sharding.register)
_patch.after_import("triton", _serve_triton)
atexit.register(_exit.prepare)
