"""The chip profiles, as the simulator's build describes them. Reading them loads neither torch nor the simulator."""

from __future__ import annotations

import dataclasses
import functools
import json
from typing import Any

from npu_tools import _locations

DEFAULT = "910B"  # with no chip named, a run is judged for this one


@dataclasses.dataclass(frozen=True)
class Soc:
    """A figure that no source gives is None."""

    name: str
    cube_cores: int | None
    vector_cores: int | None
    memory_mib: int | None
    usable_mib: int | None


@dataclasses.dataclass(frozen=True)
class Chip:
    name: str
    title: str
    aliases: list[str]
    default_soc: str
    socs: list[Soc]
    buffer_bytes: int | None  # of a vector core's on-chip buffer, if a source gives it
    operators_limited: int
    covers_all_but: bool
    listed_operators: frozenset[str]

    def covers(self, operator: str) -> bool:
        """Whether the sources were read for this operator, and speak of this chip."""
        return (operator in self.listed_operators) != self.covers_all_but


@dataclasses.dataclass(frozen=True)
class Limit:
    chips: list[str]
    text: str
    source: str


@functools.cache
def _data() -> dict[str, Any]:
    return json.loads((_locations.simulator() / "chips.json").read_bytes())


@functools.cache
def profiles() -> dict[str, Chip]:
    return {
        row["name"]: Chip(
            name=row["name"],
            title=row["title"],
            aliases=row["aliases"],
            default_soc=row["default_soc"],
            socs=[Soc(**soc) for soc in row["socs"]],
            buffer_bytes=row["buffer_bytes"],
            operators_limited=row["operators_limited"],
            covers_all_but=row["covers"]["is_all_but"],
            listed_operators=frozenset(row["covers"]["operators"]),
        )
        for row in _data()["chips"]
    }


def find(text: str) -> tuple[Chip, str] | None:
    """The chip that has this name, alias or SoC, and that word as the profile spells it.

    npu-smi leaves out a SoC's "Ascend", as in 910B3, and for the 910C also its "910_". Its 910B is the family.
    """
    word = text.lower().replace(" ", "")
    names = [(chip, name) for chip in profiles().values() for name in (chip.name, *chip.aliases)]
    names += [(chip, soc.name) for chip in profiles().values() for soc in chip.socs]
    for spelling in (word, f"ascend{word}", f"ascend910_{word}"):
        for chip, name in names:
            if name.lower() == spelling:
                return chip, name
    return None


def present() -> Chip:
    """The chip that the simulator in this process is."""
    from npu_tools._simulator.bindings import library

    found = find(library().aclrtGetSocName().decode())
    assert found is not None
    return found[0]


def operators() -> list[str]:
    """Those of which the profiles say anything."""
    return list(_data()["operators"])


def limits_of(operator: str) -> list[Limit]:
    rows = _data()["operators"].get(operator, {}).get("limits", [])
    return [Limit(**row) for row in rows + (_data()["everywhere"] if operator.startswith("aclnn") else [])]


def toolkits() -> list[str]:
    """Oldest first."""
    return _data()["toolkits"]


def first_toolkit(operator: str) -> str | None:
    """The version that brought the operator, if the oldest toolkit lacks it."""
    return _data()["operators"].get(operator, {}).get("since")
