"""Writes the table of hooks in the architecture page, from each `Hook(...)` in the source."""

import ast
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parent.parent
_TABLE = re.compile(r"(\| Hook in Python \| Why \| Where \|\n\|---\|---\|---\|\n)(\|.*\n)*")


def rows() -> Iterator[str]:
    for path in sorted([*ROOT.glob("npu_backend/**/*.py"), *ROOT.glob("npu_tools/**/*.py")]):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Call) and ast.unparse(node.func) == "Hook":
                what, why = map(ast.literal_eval, node.args)
                yield f"| {what} | {why} | `{path.relative_to(ROOT)}` |\n"


def rewritten(page: str) -> str:
    return _TABLE.sub(lambda table: table[1] + "".join(rows()), page)


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.write_text(rewritten(target.read_text()))
