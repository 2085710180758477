"""For which of PyTorch's ops Huawei's torch_npu has a kernel.

torch_npu_kernels.json holds what `measure` finds under that client. This renews it:

    npu-backend run --client torch_npu tools/record_wheel_kernels.py
"""

from __future__ import annotations

import dataclasses
import functools
import json
from pathlib import Path

import torch

RECORD = Path(__file__).with_name("torch_npu_kernels.json")
_COMPOSITES = ("CompositeImplicitAutograd", "CompositeExplicitAutograd", "CompositeExplicitAutogradNonFunctional")

# This backend calls these in ops for which torch_npu takes another way, so a call says nothing of what a card does.
_REACHED_ONLY_HERE = {"_native_batch_norm_legit", "_weight_norm_interface_backward", "narrow_copy"}
# Its other kernels give contiguous results.
FOLLOW_STRIDES = [
    f"aten::{name}"
    for name in ("_fft_c2c", "_fft_c2r", "_fft_r2c", "gelu", "isneginf", "isposinf", "signbit", "triangular_solve")
]
# torch_npu's kernels for these only call an op that it lacks for the layout.
_DEAD_ENDS = {
    "coo": {"aten::mm", "aten::mm.out"},
    "compressed": {"aten::add.Tensor", "aten::add_.Tensor", "aten::addmm", "aten::mm", "aten::mm.out"},
}


def _with_kernel(key: str) -> set[str]:
    return {name for name in torch._C._dispatch_get_registrations_for_dispatch_key(key) if name.startswith("aten::")}


def _base(name: str) -> str:
    return name.removeprefix("aten::").partition(".")[0].rstrip("_")


def _inputs(name: str) -> tuple[str, ...]:
    """What an op has in common with its in-place and out= forms."""
    op, _, overload = name.partition(".")
    arguments = torch._C._get_schema(op, overload).arguments
    return _base(name), *(f"{each.type} {each.name}" for each in arguments if not each.is_out)


@functools.cache
def host_ops() -> list[str]:
    """Under torch_npu, the ops that reach its fallback. Ask before the simulator puts kernels in front of them."""
    served = _with_kernel("PrivateUse1").union(*map(_with_kernel, _COMPOSITES))
    return sorted(_with_kernel("CPU") - served)


def measure() -> dict[str, list[str]]:
    """Another client may reach an op by any of its forms, so "host" has those that torch_npu lacks in every form."""
    # It registers some kernels for ops that this torch does not have.
    defined = {f"{each.name}.{each.overload_name}".rstrip(".") for each in torch._C._jit_get_all_schemas()}
    served = set(map(_inputs, _with_kernel("PrivateUse1") & defined - set(host_ops())))
    lacking = set(map(_inputs, host_ops())) - served
    return {
        "host": sorted(name for name in _with_kernel(_COMPOSITES[2]).union(host_ops()) if _inputs(name) in lacking),
        "coo": sorted(_with_kernel("SparsePrivateUse1")),
        "compressed": sorted(_with_kernel("SparseCsrPrivateUse1")),
    }


@dataclasses.dataclass(frozen=True)
class Recorded:
    """What the alias goes by: the ops that run on the host, and those that take each kind of sparse tensor."""

    host: list[str]
    coo: list[str]
    compressed: list[str]


def recorded() -> Recorded:
    lists = json.loads(RECORD.read_text())
    sparse = {kind: [name for name in lists[kind] if name not in ends] for kind, ends in _DEAD_ENDS.items()}
    return Recorded(host=[name for name in lists["host"] if _base(name) not in _REACHED_ONLY_HERE], **sparse)
