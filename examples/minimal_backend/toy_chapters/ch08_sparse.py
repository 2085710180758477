"""Chapter 8: sparse COO tensors, enough of them to train `nn.Embedding(sparse=True)`."""

import functools

import torch

kernels = torch.library.Library("aten", "IMPL", "SparsePrivateUse1")
SPARSE_CPU = torch.DispatchKeySet(torch.DispatchKey.SparseCPU)

# The CPU's kernels for these only arrange a sparse tensor's dense parts, and call dense ops on them.
BORROWED = """_coalesced_ _indices _nnz _sparse_coo_tensor_with_dims _sparse_coo_tensor_with_dims_and_tensors _to_dense
_values add.Tensor add_.Tensor clone copy_ copy_sparse_to_sparse_ dense_dim empty.memory_format empty_like indices
is_coalesced resize_as_sparse_ sparse_dim values"""

for name in BORROWED.split():
    packet, _, overload = name.partition(".")
    op = getattr(getattr(torch.ops.aten, packet), overload or "default")
    kernels.impl(op, functools.partial(op.redispatch, SPARSE_CPU))


# The CPU's kernels for these two loop over elements, which a real device's memory would not allow.
def coalesce(self):
    indices, slots = self._indices().unique(dim=1, return_inverse=True)
    values = self._values().new_zeros(indices.shape[1], *self._values().shape[1:]).index_add_(0, slots, self._values())
    return torch.sparse_coo_tensor(indices, values, self.shape, is_coalesced=True, check_invariants=False)


def add_out(self, other, *, alpha=1, out):
    if not other.is_sparse or self.shape != other.shape:
        raise RuntimeError("only a sparse tensor can be added, and only to a tensor of the same shape")
    terms = other._values() * alpha
    if not self.is_sparse:
        return out.resize_(self.shape).copy_(self).index_put_(tuple(other._indices()), terms, accumulate=True)
    indices, values = torch.cat([self._indices(), other._indices()], 1), torch.cat([self._values(), terms])
    return out.copy_(torch.sparse_coo_tensor(indices, values, self.shape, check_invariants=False))


kernels.impl("_coalesce", coalesce)
kernels.impl("add.out", add_out)
