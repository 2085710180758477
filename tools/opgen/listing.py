"""Prints the part of docs/operators.md that lists the operators, or with a second argument rewrites it in that file."""

from __future__ import annotations

import re
import sys
import textwrap
from pathlib import Path

from opgen.launches import code_of
from opgen.table import Row, has_cpu_kernel, native_functions, read_table, registered_forms

_BEGIN, _END = "<!-- generated: make docs -->\n", "<!-- end of generated -->\n"
# Ops of other layouts and backends, and the CPU's own steps, which no npu tensor reaches.
_ELSEWHERE = re.compile(r"sparse|nested|mkldnn|slow_conv|fbgemm|_test_|_foobar|for_cpu|jagged|_quant_")
_PASSED_ON = {"mode.values"}


def _launches(row: Row, kernels: Path, family: str) -> bool:
    # Distributions and attention launch through helpers beside them.
    helpers = r"|templates::|\.(forward|backward)\(" if row.is_manual else ""
    return bool(re.search("aclnn" + helpers, code_of(row, kernels, family)))


def _names(names: set[str]) -> str:
    return ", ".join(f"`{name}`" for name in sorted(names, key=lambda name: (name.lstrip("_"), name)))


def listing(ops: Path) -> str:
    table = read_table(ops / "kernels")
    all_rows = {row.name for rows in table.values() for row in rows}
    lines = ["| Family | Native | Composed |", "|---|---|---|"]
    outside_the_table = ops / "empty.cpp", *ops.glob("core/*.cpp")
    served = set(re.findall(r'impl\("([\w.]+)"', "".join(path.read_text() for path in outside_the_table)))
    for family, every_row in table.items():
        # An out= form that only calls an op that falls back is no better than that op.
        rows = [row for row in every_row if row.name not in _PASSED_ON]
        native = {row.op.root_name for row in rows if _launches(row, ops / "kernels", family)}
        lines.append(f"| {family} | {_names(native)} | {_names({row.op.root_name for row in rows} - native)} |")
        served |= {str(f.func.name) for row in rows for f in registered_forms(row, all_rows)}
    missing = {
        f.root_name
        for name, f in native_functions().items()
        if has_cpu_kernel(f) and not f.has_composite_kernel and name not in served and not _ELSEWHERE.search(name)
    }
    fallback = textwrap.fill(f"On the fallback, in at least one overload: {_names(missing)}.", 120)
    return "\n".join([*lines, "", fallback, ""])


if __name__ == "__main__":
    text = listing(Path(sys.argv[1]))
    if len(sys.argv) == 2:
        print(text, end="")
    else:
        page = Path(sys.argv[2]).read_text()
        Path(sys.argv[2]).write_text(page[: page.index(_BEGIN)] + _BEGIN + text + page[page.index(_END) :])
