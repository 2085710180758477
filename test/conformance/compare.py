"""Moving samples to the device, and judging what comes back."""

import torch
from torch.utils import _pytree as pytree

TOLERANCES = {torch.float16: 1e-2, torch.bfloat16: 5e-2, torch.complex32: 1e-2}
DEFAULT_TOLERANCE = 1e-4


class Mismatch(Exception):
    pass


def tensors_in(value):
    return [leaf for leaf in pytree.tree_leaves(value) if isinstance(leaf, torch.Tensor)]


def copy_to(device, value):
    """A deep copy that keeps strides, offsets and aliasing."""
    storages, copies = {}, {}

    def copy(leaf):
        if isinstance(leaf, str | torch.device) and str(leaf) == "cpu":
            return device
        if not isinstance(leaf, torch.Tensor):
            return leaf
        if id(leaf) not in copies:
            copies[id(leaf)] = copy_tensor(leaf.detach()).requires_grad_(leaf.requires_grad)
        return copies[id(leaf)]

    def copy_tensor(tensor):
        if tensor.layout != torch.strided or tensor.is_conj() or tensor.is_neg() or tensor.numel() == 0:
            return tensor.to(device, copy=True)
        key = (tensor.untyped_storage().data_ptr(), tensor.dtype)
        if key not in storages:
            storages[key] = torch.empty(0, dtype=tensor.dtype).set_(tensor.untyped_storage()).to(device, copy=True)
        return storages[key].as_strided(tensor.shape, tensor.stride(), tensor.storage_offset()).detach()

    return pytree.tree_map(copy, value)


def to_host(value):
    return pytree.tree_map_only(torch.Tensor, lambda tensor: tensor.detach().cpu(), value)


def _pairs(actual, expected):
    actual, expected = pytree.tree_leaves(actual), pytree.tree_leaves(expected)
    if len(actual) != len(expected):
        raise Mismatch(f"{len(actual)} results, not {len(expected)}")
    return zip(actual, expected, strict=True)


def expect_same_kind(actual, expected):
    for a, e in _pairs(actual, expected):
        if isinstance(e, torch.Tensor) and (a.shape, a.dtype) != (e.shape, e.dtype):
            raise Mismatch(f"{a.dtype} {tuple(a.shape)}, not {e.dtype} {tuple(e.shape)}")


def expect_close(actual, expected, dtype):
    expect_same_kind(actual, expected)
    for a, e in _pairs(to_host(actual), expected):
        inexact = isinstance(e, float | complex) or (torch.is_tensor(e) and (e.is_floating_point() or e.is_complex()))
        tolerance = TOLERANCES.get(dtype, DEFAULT_TOLERANCE) if inexact else 0
        try:
            torch.testing.assert_close(a, e, rtol=tolerance, atol=tolerance, equal_nan=True)
        except AssertionError as error:
            raise Mismatch(" ".join(str(error).split())) from None


def expect_same_distribution(actual, expected, independent):
    """A two-sample Kolmogorov-Smirnov test, which equal distributions fail less than once in a million times."""

    def pooled(draws):
        values = [torch.view_as_real(t) if t.is_complex() else t for t in tensors_in(to_host(draws))]
        return torch.cat([t.flatten().double() for t in values]).nan_to_num().sort().values

    a, e = pooled(actual), pooled(expected)
    if len(e) == 0:
        return
    # Values that differ by rounding alone count as equal.
    slack = 1e-2 * e.abs() + 1e-4
    above = torch.searchsorted(a, e - slack) - torch.searchsorted(e, e, right=True)
    below = torch.searchsorted(e, e, right=True) - torch.searchsorted(a, e + slack, right=True)
    distance = max(above.max(), below.max()).item() / len(e)
    if distance > 2.7 * (2 / (len(e) if independent else len(expected))) ** 0.5:
        raise Mismatch(f"the distributions of {len(e)} values are {distance:.3f} apart")
