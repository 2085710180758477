"""`npu-backend chips`."""

from __future__ import annotations

import difflib
import signal
from collections.abc import Iterator

from npu_tools._errors import UserError
from npu_tools._simulator import chips


def _profile(chip: chips.Chip) -> Iterator[str]:
    names = " or ".join([chip.name, *chip.aliases])
    yield f"{names} ({chip.title}): limits are known for {chip.operators_limited} operators"
    for soc in chip.socs:
        figures = {"cube cores": soc.cube_cores, "vector cores": soc.vector_cores, "GiB": soc.memory_gib}
        facts = [f"{figure} {unit}" for unit, figure in figures.items() if figure]
        if soc.name == chip.default_soc:
            facts.append("the default")
        yield f"  {soc.name:<19}{', '.join(facts)}".rstrip()


def _profiles() -> Iterator[str]:
    for chip in chips.profiles().values():
        yield from _profile(chip)
    yield f"Toolkits for --cann: {', '.join(chips.toolkits())}"
    yield "A call that no known limit forbids is accepted. `npu-backend chips OPERATOR` shows the limits."


def _find_operator(text: str) -> str:
    """Takes "aclnnMaxPool" as it is, or as "MaxPool" or "max_pool"."""

    def key(name: str) -> str:
        return name.lower().replace("_", "").removeprefix("aclnn").removesuffix("getworkspacesize")

    known = {key(name): name for name in chips.operators()}
    if key(text) in known:
        return known[key(text)]
    near = [known[name] for name in difflib.get_close_matches(key(text), known, n=5)]
    raise UserError(f"no profile has an operator '{text}'" + (f"; the nearest are {', '.join(near)}" if near else ""))


def _limits(operator: str) -> Iterator[str]:
    since = chips.first_toolkit(operator)
    yield f"{operator}, from CANN {since} on" if since else operator
    for chip in chips.profiles().values():
        limits = [limit for limit in chips.limits_of(operator) if chip.name in limit.chips]
        yield f"{chip.name}:" if limits else f"{chip.name}: no limit is known"
        for limit in limits:
            yield f"  {limit.text}\n    source: {limit.source}"
        if not chip.covers(operator):
            yield "  the sources do not cover this operator, so a run that calls it cannot pass"


def show(operator: str | None) -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # for `| head`
    print("\n".join(_profiles() if operator is None else _limits(_find_operator(operator))))
