"""Lets torch.multiprocessing send npu tensors and events. Both processes then have the same memory, as with CUDA."""

from __future__ import annotations

from multiprocessing.reduction import ForkingPickler
from typing import Any

import torch
from torch.multiprocessing import reductions

from npu_backend import _C
from npu_backend.npu.streams import Event, _InterprocessEvent
from npu_tools._patch import Hook

_HOOK = Hook(
    "Replaces multiprocessing's reducers for tensors and storages, and `reduce_tensor`",
    "torch makes handles only for CUDA's memory. Other devices go on to torch's reducers",
)

_torch_reduce_tensor = reductions.reduce_tensor


def _share(storage: torch.UntypedStorage) -> tuple[bytes | None, int, bytes | None, int]:
    """The runtime's handle and the offset in what it names, and then the lender and the number of the loan."""
    return _C.share_storage(storage) if storage.nbytes() else (None, 0, None, 0)


def _rebuild_storage(
    device: int, size: int, handle: bytes | None, offset: int, lender: bytes | None, loan: int
) -> torch.UntypedStorage:
    if handle is None or lender is None:
        return torch.UntypedStorage(0, device=torch.device("npu", device))
    key = handle, offset, size, device
    if (storage := reductions.storage_from_cache(torch.UntypedStorage, key)) is not None:
        _C.return_loan(lender, loan)  # an earlier one keeps the memory
        return storage
    storage = _C.open_storage(device, handle, size, offset, lender, loan)
    reductions.shared_cache[key] = reductions.StorageWeakRef(storage)
    return storage


def rebuild_npu_tensor(
    tensor_cls: type,
    tensor_size: torch.Size,
    tensor_stride: tuple[int, ...],
    tensor_offset: int,
    storage_cls: type,
    dtype: torch.dtype,
    storage_device: int,
    storage_handle: bytes | None,
    storage_size_bytes: int,
    storage_offset_bytes: int,
    requires_grad: bool,
    ref_counter_handle: bytes | None,
    ref_counter_offset: int,
    event_handle: None,
    event_sync_required: bool,
) -> torch.Tensor:
    """The parameters are those of `rebuild_cuda_tensor`, since libraries edit a handle by position.

    The sender has waited for its stream, so there is no event.
    """
    storage = _rebuild_storage(
        storage_device, storage_size_bytes, storage_handle, storage_offset_bytes, ref_counter_handle, ref_counter_offset
    )
    tensor = torch.empty(0, dtype=dtype, device=storage.device).set_(storage, tensor_offset, tensor_size, tensor_stride)
    if tensor_cls is torch.nn.Parameter:
        return torch.nn.Parameter(tensor, requires_grad=requires_grad)
    return tensor.requires_grad_(requires_grad)


def reduce_tensor(tensor: torch.Tensor) -> Any:
    is_plain = tensor.layout is torch.strided and not tensor.is_nested and not tensor.is_quantized
    # torch's own refuses a result that needs a gradient, and takes other layouts apart.
    if tensor.device.type != "npu" or not is_plain or (tensor.requires_grad and not tensor.is_leaf):
        return _torch_reduce_tensor(tensor)
    torch.utils.hooks.warn_if_has_hooks(tensor)
    sent = tensor.detach().resolve_conj().resolve_neg()  # a handle cannot say that
    storage = sent.untyped_storage()
    handle, offset, lender, loan = _share(storage)
    view = type(tensor), sent.size(), sent.stride(), sent.storage_offset(), torch.storage.TypedStorage, sent.dtype
    memory = sent.device.index, handle, storage.nbytes(), offset
    return rebuild_npu_tensor, (*view, *memory, tensor.requires_grad, lender, loan, None, False)


def _reduce_storage(storage: torch.UntypedStorage) -> Any:
    if storage.device.type != "npu":
        return reductions.reduce_storage(storage)
    return _rebuild_storage, (storage.device.index, storage.nbytes(), *_share(storage))


def _reduce_event(event: _InterprocessEvent) -> Any:
    handle = event.ipc_handle()  # which gives it a device
    return Event.from_ipc_handle, (event.device, handle)


def register() -> None:
    reducers = ForkingPickler._extra_reducers  # type: ignore[attr-defined]
    tensors = {kind: reduce_tensor for kind, reducer in reducers.items() if reducer is _torch_reduce_tensor}
    _HOOK.patch(reducers, tensors | {torch.UntypedStorage: _reduce_storage})
    _HOOK.patch(reductions, {"reduce_tensor": reduce_tensor})
    ForkingPickler.register(_InterprocessEvent, _reduce_event)
