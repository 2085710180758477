"""What Huawei's torch_npu has, and which of it can run on the simulator.

torch_npu_names.json has the names in each module that the alias stands in for. torch_npu_needs.json has, for each
operator and for whatever else needs more than everyday calls, the entry points that can serve it on a 910B. They were
read from Ascend/op-plugin and Ascend/pytorch. Any one of them is enough, and null means that none is within reach.
"""

from __future__ import annotations

import functools
import json
from pathlib import Path
from typing import Any

from npu_tools._simulator import bindings


@functools.cache
def _table(name: str) -> dict[str, Any]:
    return json.loads(Path(__file__).with_name(f"torch_npu_{name}.json").read_text())


def names_in(module: str) -> list[str]:
    return _table("names").get(module, "").split()


def exists(qualified: str) -> bool:
    module, _, name = qualified.rpartition(".")
    return name in names_in(module)


def needs(qualified: str) -> list[str] | None:
    # npu.utils is where many of npu's names are defined.
    key = qualified.removeprefix("torch_npu.").replace("npu.utils.", "npu.")
    entries = _table("needs").get(key, "")
    return None if entries is None else entries.split()


def _is_simulated(entry: str) -> bool:
    library = bindings.library()
    return hasattr(library, entry) if entry.startswith("acl") else bool(library.npusimHasLegacyOperator(entry.encode()))


def runs_on_the_simulator(qualified: str) -> bool:
    entries = needs(qualified)
    return entries is not None and (not entries or any(map(_is_simulated, entries)))
