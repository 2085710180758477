"""`npu-backend op list`."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path

from npu_tools import _locations
from npu_tools._errors import UserError
from npu_tools._opp import config, elf
from npu_tools._opp.deploy import INTERIM
from npu_tools._opp.unpack import LIBRARY

_INFO_FILES = {"ai_core": "op_impl/ai_core/**/config/*/*.json", "cpu": "op_impl/cpu/config/*.json"}


def from_variable() -> list[Path]:
    return [Path(entry.strip()) for entry in os.environ.get("ASCEND_CUSTOM_OPP_PATH", "").split(":") if entry.strip()]


def built_in() -> set[str]:
    return set(elf.operators(_locations.simulator() / "lib64/libascendcl.so"))


def searched() -> list[Path]:
    """Vendor directories, in the order in which operators are looked up."""
    vendors = _locations.opp() / "vendors"
    return [*from_variable(), *(vendors / name for name in config.priority(vendors / "config.ini"))]


def _operators(vendor: Path) -> dict[str, list[str]]:
    """Each operator's type name, and the places that have it."""
    found: dict[str, list[str]] = {}
    if (vendor / LIBRARY).exists():
        found = {name.removeprefix("aclnn"): ["library"] for name in elf.operators(vendor / LIBRARY)}
    for place, pattern in _INFO_FILES.items():
        for path in sorted(vendor.glob(pattern)):
            try:
                names = json.loads(path.read_bytes()).keys()
            except (ValueError, AttributeError) as error:
                raise UserError(f"{path} is not a JSON object: {error}") from None
            for name in names:
                found[name] = list(dict.fromkeys([*found.get(name, []), place]))
    return dict(sorted(found.items()))


def describe() -> Iterator[str]:
    built_ins = built_in()
    owners: dict[str, str] = {}
    for position, vendor in enumerate(searched(), 1):
        name = vendor.name.removeprefix(INTERIM)
        yield f"{position}. {name} ({vendor})" + ("" if vendor.is_dir() else ": the directory is missing")
        try:
            operators = _operators(vendor)
        except (UserError, OSError) as error:
            yield f"     unreadable: {error}"
            continue
        for operator, places in operators.items():
            if "library" not in places:
                note = "; not in the library, so it cannot run on the simulator"
            elif operator in owners:
                note = f"; shadowed by {owners[operator]}"
            else:
                owners[operator] = name
                note = "; overrides the built-in" if f"aclnn{operator}" in built_ins else ""
            yield f"     {operator}: {', '.join(places)}{note}"
    for vendor in sorted((_locations.opp() / "vendors").glob("[!.]*")):
        if vendor.is_dir() and vendor not in searched():
            yield f"-. {vendor.name} ({vendor}): not in config.ini, so it is ignored"
