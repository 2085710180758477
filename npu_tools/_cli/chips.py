"""`npu-backend chips`."""

from __future__ import annotations

import difflib
import json
import signal
from collections.abc import Iterator

from npu_tools import _locations
from npu_tools._alias import wheel_names
from npu_tools._errors import UserError
from npu_tools._simulator import chips


def _profile(chip: chips.Chip) -> Iterator[str]:
    names = " or ".join([chip.name, *chip.aliases])
    yield f"{names} ({chip.title}): limits are known for {chip.operators_limited} operators"
    for soc in chip.socs:
        gib = soc.memory_mib and f"{soc.memory_mib / 1024:.4g}"
        figures = {"cube cores": soc.cube_cores, "vector cores": soc.vector_cores, "GiB": gib}
        facts = [f"{figure} {unit}" for unit, figure in figures.items() if figure]
        if soc.name == chip.default_soc:
            facts.append("the default")
        yield f"  {soc.name:<19}{', '.join(facts)}".rstrip()


def _profiles() -> Iterator[str]:
    for chip in chips.profiles().values():
        yield from _profile(chip)
    yield f"Toolkits for --cann: {', '.join(chips.toolkits())}"
    yield "A call that no known limit forbids is accepted. `npu-backend chips OPERATOR` shows the limits."


def _key(name: str) -> str:
    return name.lower().replace("_", "").removeprefix("aclnn").removesuffix("getworkspacesize")


def _operators_of_op(text: str) -> list[str] | None:
    """For a name such as "aten::neg.out", "torch.nn.functional.conv2d" or "npu_fusion_attention"."""
    op = (text.partition("::")[2].partition(".")[0] or text.rpartition(".")[2]).lower()
    if wheel_names.exists(f"torch_npu.{op}") and op.startswith("npu_"):
        return wheel_names.needs(op) or []
    launches = json.loads((_locations.package() / "lib/launches.json").read_bytes())
    # torch_npu may refuse the op before it calls an operator.
    limited = [each for each in chips.operators() if each.partition(".")[0] == f"aten::{op}"]
    found = launches.get(op, launches.get(op.rstrip("_")))
    return [*limited, *(found or [])] if limited else found


def _find_operators(text: str) -> list[str]:
    """Also takes "aclnnMaxPool" as it is, or as "MaxPool"."""
    if text in chips.operators():
        return [text]
    known = {_key(name): name for name in chips.operators()}
    found = _operators_of_op(text)
    if found is None and _key(text) not in known:
        near = [known[name] for name in difflib.get_close_matches(_key(text), known, n=5)]
        hint = f"; the nearest are {', '.join(near)}" if near else ""
        raise UserError(f"no profile has a chip or an operator '{text}'{hint}")
    own = [known[_key(text)]] if _key(text) in known else []
    return list(dict.fromkeys([*own, *(found or [])]))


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


def _lines(name: str | None) -> Iterator[str]:
    if name is None:
        yield from _profiles()
    elif found := chips.find(name):
        yield from _profile(found[0])
    else:
        operators = _find_operators(name)
        for operator in operators:
            yield from _limits(operator)
        if not operators:
            yield f"{name} calls no operator that the profiles know"


def show(name: str | None) -> None:
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # for `| head`
    print("\n".join(_lines(name)))
