"""Chapter 9: `torch.save`, `torch.load` and `copy.deepcopy`."""

import functools

import torch
from toy_backend import module

kernels = torch.library.Library("aten", "IMPL", "PrivateUse1")
CPU = torch.DispatchKeySet(torch.DispatchKey.CPU)
set_ = torch.ops.aten.set_


def set_storage(self, storage, offset, sizes, strides=()):
    """The CPU's kernel only points the tensor at the storage, unless it has to grow that with the CPU's own copy."""
    layout = torch.empty_strided(sizes, strides, device="meta") if strides else torch.empty(sizes, device="meta")
    elements = layout.untyped_storage().nbytes() // layout.itemsize
    if elements and (offset + elements) * self.itemsize > storage.nbytes():
        storage.resize_((offset + elements) * self.itemsize)
    return set_.source_Storage_storage_offset.redispatch(CPU, self, storage, offset, sizes, strides)


kernels.impl(set_.source_Storage_storage_offset, set_storage)
# This form calls the one above, with the sizes that cover the whole storage.
kernels.impl(set_.source_Storage, functools.partial(set_.source_Storage.redispatch, CPU))

# torch.load makes the saved device current while it fills a storage. The guard of chapter 2 does the switching.
module.device = lambda device: torch.accelerator.device_index(getattr(device, "index", device))
