"""Finds the aclnn operators that the kernel of each op names, for `npu-backend chips`."""

from __future__ import annotations

import collections
import re
from pathlib import Path

from opgen.table import Row

# What ATen composes from ops of other names, before it reaches a kernel of ours.
_COMPOSED = {
    "convolution": ["convolution_overrideable"],
    "convolution_backward": ["convolution_backward_overrideable"],
    "cross_entropy": ["_log_softmax", "nll_loss_forward"],
    "linear": ["addmm", "mm"],
    "matmul": ["mm", "bmm", "dot"],
    "scaled_dot_product_attention": ["_scaled_dot_product_fused_attention_overrideable"],
    **{f"conv{kind}{rank}d": ["convolution_overrideable"] for kind in ("", "_transpose") for rank in (1, 2, 3)},
}
# The kernel of `softmax` is that of `_softmax`, and so on.
_INNER_NAME = re.compile(r"^_|^native_|_forward$|_with_indices$")


def code_of(row: Row, kernels: Path, family: str) -> str:
    if not row.is_manual:
        return " ".join(row.branches.values())
    source = (kernels / f"{family}.cpp").read_text()
    body = re.search(rf"^(?:\S[^\n;]*[ &]|){row.function}\(.*?^}}", source, re.MULTILINE | re.DOTALL)
    assert body is not None, f"{family}.cpp does not define {row.function}"
    return body[0]


def launches(table: dict[str, list[Row]], kernels: Path) -> dict[str, list[str]]:
    codes: dict[str, str] = collections.defaultdict(str)
    for family, rows in table.items():
        for row in rows:
            codes[row.op.root_name] += code_of(row, kernels, family)
    # Attention launches through a helper of its own.
    codes["_scaled_dot_product_fused_attention_overrideable"] += (kernels / "flash_attention.cpp").read_text()

    def reached(op: str, seen: frozenset[str]) -> set[str]:
        code = codes.get(op, "")
        own = set(re.findall(r"\baclnn[A-Z]\w+", code))
        inner = {*_COMPOSED.get(op, []), *([] if own else re.findall(r"(?:\bat::|\.)(\w+?)(?:_out|_)?\(", code))}
        return own.union(*(reached(each, seen | {op}) for each in inner - seen))

    found = {op: sorted(reached(op, frozenset())) for op in [*codes, *_COMPOSED]}
    return {_INNER_NAME.sub("", op): names for op, names in found.items()} | found
