"""`npu-smi`: the run's cards, visible or not, and who holds their memory.

The layouts are those that users paste into public reports. A figure that nothing here measures is NA.
"""

from __future__ import annotations

import contextlib
import sys
from pathlib import Path

from npu_tools import _settings
from npu_tools._errors import UserError
from npu_tools._simulator import chips
from npu_tools._toolkit import machine

# A driver that can share memory between processes, which verl takes to be any from 25.3.rc1.
_DRIVER = "25.5.0"
_ASSUMED_MIB = 32 << 10  # as in csrc/sim/base/config.cpp
_SIMULATED = "`info`, `info -l`, `info -m` and `info -t board -i ID`"
_RULE = f"+{'=' * 27}+{'=' * 15}+{'=' * 52}+"


def _row(first: str, second: str, third: str) -> str:
    return f"| {first:<26}| {second:<14}| {third:<51}|"


def _fields(fields: dict[str, object]) -> list[str]:
    return [f"\t{name:<31}: {value}" for name, value in fields.items()]


def _name_of(process: int) -> str:
    with contextlib.suppress(OSError):
        return Path(f"/proc/{process}/comm").read_text(errors="replace").strip()
    return "NA"


class Cards:
    def __init__(self, settings: _settings.Settings) -> None:
        chip, word = chips.find(settings.chip or "") or (chips.profiles()[chips.DEFAULT], "")
        socs = {soc.name: soc for soc in chip.socs}
        soc = socs.get(word, socs[chip.default_soc])
        self._name = soc.name.removeprefix("Ascend")
        self._ids = range(settings.devices or 8)
        self._total = settings.memory or (soc.memory_mib or _ASSUMED_MIB) << 20
        self._kept_by_runtime = 0 if settings.memory or not soc.usable_mib else self._total - (soc.usable_mib << 20)

    def overview(self) -> list[str]:
        holdings = sorted(machine.holdings(), key=lambda each: (each.card, each.process))
        lines = [_RULE, f"| {f'npu-smi {_DRIVER}':<33}{f'Version: {_DRIVER} (simulated)':<62}|", _RULE]
        lines.append(_row("NPU   Name", "Health", "Power(W)    Temp(C)           Hugepages-Usage(page)"))
        lines += [_row("Chip", "Bus-Id", "AICore(%)   Memory-Usage(MB)  HBM-Usage(MB)"), _RULE]
        for card in self._ids:
            used = self._kept_by_runtime + sum(each.size for each in holdings if each.card == card)
            lines.append(_row(f"{card:<6}{self._name}", "OK", "NA          NA                0    / 0"))
            lines += [_row("0", "NA", f"NA          0    / 0          {used >> 20:<5}/ {self._total >> 20}"), _RULE]
        # A card's heading is "Process id". vllm-ascend would take that as leave to pin the host's CPUs and interrupts.
        lines += [_row("NPU     Chip", "PID", "Process name             | Process memory(MB)"), _RULE]
        for each in holdings:
            lines.append(
                _row(f"{each.card:<8}0", str(each.process), f"{_name_of(each.process):<25}| {each.size >> 20}")
            )
        return [*lines, _RULE] if holdings else lines

    def mapping(self) -> list[str]:
        rows = [f"{card:<16}{0:<16}{card:<16}Ascend {self._name}" for card in self._ids]
        return [f"{'NPU ID':<16}{'Chip ID':<16}{'Chip Logic ID':<16}Chip Name", *rows]

    def listing(self) -> list[str]:
        lines = _fields({"Total Count": len(self._ids)})
        for card in self._ids:
            lines += ["", *_fields({"NPU ID": card, "Chip Count": 1})]
        return lines

    def board(self, card: str) -> list[str]:
        """verl asks about card 1, and so would stop on a machine that has only one. That card then answers for it."""
        if card not in map(str, self._ids) and card != "1":
            raise UserError(f"there is no card '{card}'; it accepts 0 to {self._ids[-1]}")
        fields = {"NPU ID": min(int(card), self._ids[-1]), "Product Name": f"Ascend{self._name} (simulated)"}
        return _fields(fields | {"Software Version": _DRIVER, "Chip Count": 1})


def _answer(arguments: list[str]) -> list[str]:
    cards = Cards(_settings.from_environment())
    match arguments:
        case ["info"]:
            return cards.overview()
        case ["info", "-m"]:
            return cards.mapping()
        case ["info", "-l"]:
            return cards.listing()
        case ["info", "-t", "board", "-i", card] | ["info", "-i", card, "-t", "board"]:
            return cards.board(card)
    raise UserError(f"`{' '.join(['npu-smi', *arguments])}` is not simulated; {_SIMULATED} are")


def main() -> None:
    try:
        print(*_answer(sys.argv[1:]), sep="\n")
    except UserError as error:
        sys.exit(f"npu-smi: {error}")
