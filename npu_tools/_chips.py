"""The chip profiles, as the simulator's build describes them, and `npu-backend chips`."""

from __future__ import annotations

import argparse
import difflib
import functools
import json
import signal
from collections.abc import Iterator
from typing import Any

from npu_tools import _locations
from npu_tools._errors import UserError

DEFAULT = "910B"  # with no chip named, the summary lists what this one would refuse


@functools.cache
def _data() -> dict[str, Any]:
    return json.loads((_locations.simulator() / "chips.json").read_text())


def names() -> list[str]:
    return [chip["name"] for chip in _data()["chips"]]


def profile_of(text: str) -> str | None:
    """The name of the profile that has this name, alias or SoC."""
    for chip in _data()["chips"]:
        if text.lower() in map(str.lower, [chip["name"], *chip["aliases"], *(soc["name"] for soc in chip["socs"])]):
            return chip["name"]
    return None


def is_little_known(name: str) -> bool:
    limited = {chip["name"]: chip["operators_limited"] for chip in _data()["chips"]}
    return limited[name] < max(limited.values()) / 2


def _title(chip: dict[str, Any]) -> str:
    return " or ".join([chip["name"], *chip["aliases"]])


def chip_argument(text: str) -> str:
    if profile_of(text) is None:
        accepted = ", ".join(map(_title, _data()["chips"]))
        raise argparse.ArgumentTypeError(
            f"'{text}' is not a chip; it accepts {accepted}, or a SoC name that `npu-backend chips` lists"
        )
    return text


def toolkit_argument(text: str) -> str:
    for version in _data()["toolkits"]:
        if version.lower() == text.lower():
            return version
    raise argparse.ArgumentTypeError(f"'{text}' is not a known toolkit; it accepts {', '.join(_data()['toolkits'])}")


def newest_toolkit() -> str:
    return _data()["toolkits"][-1]


def first_toolkit(operator: str) -> str | None:
    """The version that brought the operator, if the oldest toolkit lacks it."""
    return _data()["operators"].get(operator, {}).get("since")


def _profiles() -> Iterator[str]:
    for chip in _data()["chips"]:
        yield f"{_title(chip)} ({chip['title']}): limits are known for {chip['operators_limited']} operators"
        for soc in chip["socs"]:
            units = {"cube_cores": "cube cores", "vector_cores": "vector cores", "memory_gib": "GiB"}
            facts = [f"{soc[key]} {unit}" for key, unit in units.items() if soc[key]]
            facts += ["the default"] if soc["name"] == chip["default_soc"] else []
            yield f"  {soc['name']:<19}{', '.join(facts)}".rstrip()
    yield f"Toolkits for --cann: {', '.join(_data()['toolkits'])}"
    yield "A call that no known limit forbids is accepted. `npu-backend chips OPERATOR` shows the limits."


def _find_operator(text: str) -> str:
    """Takes "aclnnMaxPool" as it is, or as "MaxPool" or "max_pool"."""

    def key(name: str) -> str:
        return name.lower().replace("_", "").removeprefix("aclnn").removesuffix("getworkspacesize")

    known = {key(name): name for name in _data()["operators"]}
    if key(text) in known:
        return known[key(text)]
    near = [known[name] for name in difflib.get_close_matches(key(text), known, n=5)]
    raise UserError(f"no profile has an operator '{text}'" + (f"; the nearest are {', '.join(near)}" if near else ""))


def _limits(text: str) -> Iterator[str]:
    name = _find_operator(text)
    yield name + (f", from CANN {since} on" if (since := first_toolkit(name)) else "")
    limits = _data()["operators"][name]["limits"] + _data()["everywhere"]
    for chip in names():
        applying = [limit for limit in limits if chip in limit["chips"]]
        yield f"{chip}:" if applying else f"{chip}: no limit is known"
        for limit in applying:
            yield f"  {limit['text']}\n    source: {limit['source']}"


def show(operator: str | None) -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # for `| head`
    print("\n".join(_profiles() if operator is None else _limits(operator)))
