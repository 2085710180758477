"""Finds and reads `[tool.npu-backend]`."""

from __future__ import annotations

import re
import sys
from pathlib import Path
from typing import Any

from npu_tools._errors import UserError


def _read(path: Path) -> dict[str, Any] | None:
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        text = path.read_text(encoding="utf-8-sig")
        # What is wrong with a file that says nothing of this tool is no concern of its.
        tools = tomllib.loads(text).get("tool") if re.search(r"npu.backend", text, re.IGNORECASE) else None
    except (OSError, ValueError, RecursionError) as error:
        raise UserError(f"cannot read {path}: {error}") from None
    if not isinstance(tools, dict):
        return None
    for name, table in tools.items():
        if re.fullmatch(r"npu.backend", name, re.IGNORECASE) and (name != "npu-backend" or not isinstance(table, dict)):
            raise UserError(f"{path} has tool.{name}; the settings go in a table named [tool.npu-backend]")
    return tools.get("npu-backend")


def find(start: Path) -> tuple[Path, dict[str, Any]] | None:
    """The nearest pyproject.toml, in this folder or above it, that has the table; and the table."""
    for folder in (start, *start.parents):
        path = folder / "pyproject.toml"
        if path.is_file() and (table := _read(path)) is not None:
            return path, table
    return None
