"""What a run did on the npu, in the form that `--report` writes. The reports of several processes add up to one."""

from __future__ import annotations

import dataclasses
import fcntl
import json
import os
from collections.abc import Iterator
from typing import Any

from npu_tools import _chips
from npu_tools._errors import UserError


@dataclasses.dataclass
class Report:
    chip: str | None
    runs_on: list[str]
    used_npu: bool = False
    refused: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    fallbacks: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    memory: list[dict[str, Any]] = dataclasses.field(default_factory=list)
    missing: dict[str, dict[str, Any]] = dataclasses.field(default_factory=dict)
    dry: dict[str, Any] | None = None

    @classmethod
    def empty(cls, chip: str | None) -> Report:
        profile = _chips.profile_of(chip) if chip else None
        return cls(profile, [profile] if profile else _chips.names())

    def add(self, other: Report) -> None:
        if not self.used_npu:  # a launcher need not know of the chip that its children were given
            self.chip, self.runs_on = other.chip, other.runs_on
        elif other.used_npu:
            self.runs_on = [chip for chip in self.runs_on if chip in other.runs_on]
        self.used_npu |= other.used_npu
        _add_up(self.refused, other.refused, ("operator", "reason", "location"), count=sum, raised=any)
        self._add_memory(other.memory)
        if other.dry:
            self._add_dry_run(other.dry)
        self.add_fallbacks(other.fallbacks)
        self.missing = other.missing | self.missing

    def _add_memory(self, more: list[dict[str, Any]]) -> None:
        """Each device is described by the process that did worst on it."""
        worst_first = sorted(self.memory + more, key=lambda each: (each.get("fits", True), -each["peak_allocated"]))
        self.memory = []
        for device in worst_first:
            _add_up(self.memory, [device], ("device",), peak_allocated=max, peak_reserved=max)
        self.memory.sort(key=lambda device: device["device"])

    def _add_dry_run(self, other: dict[str, Any]) -> None:
        own = self.dry = self.dry or {"steps": 0, "finished": True, "guesses": []}
        own.update(steps=max(own["steps"], other["steps"]), finished=own["finished"] and other["finished"])
        _add_up(own["guesses"], other["guesses"], ("location", "guess"), count=sum)

    def add_fallbacks(self, fallbacks: dict[str, dict[str, Any]]) -> None:
        for op, fallback in fallbacks.items():
            self.fallbacks.setdefault(op, fallback | {"count": 0})["count"] += fallback["count"]

    def to_json(self, indent: int | None = None) -> str:
        return json.dumps(dataclasses.asdict(self), indent=indent) + "\n"

    def fallback_lines(self) -> list[str]:
        width = max(map(len, self.fallbacks), default=0)
        ranked = sorted(self.fallbacks.items(), key=lambda item: (-item[1]["count"], item[0]))
        return [f"{op:<{width}}  {item['count']:>6}  first in {item['location']}" for op, item in ranked]

    def refusal_lines(self) -> Iterator[str]:
        chip = self.chip or _chips.DEFAULT
        listed = [refusal for refusal in self.refused if chip in refusal["chips"]]
        if listed:
            yield f"calls that a {chip} would refuse:"
        for refusal in listed:
            times = f" ({refusal['count']} times)" if refusal["count"] > 1 else ""
            yield f"  {refusal['location'] or 'a library'}: {refusal['operator']}{times}: {refusal['reason']}"
            yield f"    source: {refusal['source']}"

    def missing_lines(self) -> Iterator[str]:
        if self.missing:
            yield "names of torch_npu that the alias lacks, so code that looked for them may have gone another way:"
        for name, item in sorted(self.missing.items()):
            yield f"  {item['location']}: {name}. {item['advice']}"

    def verdict(self) -> str:
        chips = f"would run on {', '.join(self.runs_on)}"
        if not self.runs_on:
            chips = f"would not run on {self.chip or 'any of the chips'}"
        elif thin := [chip for chip in self.runs_on if _chips.is_little_known(chip)]:
            chips += f"; but little is known of the {' or the '.join(thin)}"
        return f"going by the limits that are known, this program's npu calls {chips}"


def _add_up(items: list[dict[str, Any]], more: list[dict[str, Any]], identity: tuple[str, ...], **combine: Any) -> None:
    known = {tuple(item[field] for field in identity): item for item in items}
    for item in more:
        if (same := known.get(tuple(item[field] for field in identity))) is None:
            items.append(dict(item))
        else:
            same.update({field: function([same[field], item[field]]) for field, function in combine.items()})


def start_file(path: str, chip: str | None) -> str:
    """Replaces the file with an empty report, so that a bad path is an error at once. Returns its absolute path."""
    if os.path.exists(path) and not os.path.isfile(path):
        raise UserError(f"the report needs a regular file, and {path} is not one")
    try:
        with open(path, "w") as file:
            file.write(Report.empty(chip).to_json(indent=2))
    except OSError as error:
        raise UserError(f"cannot write the report to {path}: {error.strerror}") from None
    return os.path.abspath(path)


def add_to_file(path: str, report: Report) -> None:
    with open(path, "a+") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.seek(0)
        total = Report(**json.loads(text)) if (text := file.read()) else Report.empty(None)
        total.add(report)
        file.truncate(0)
        file.write(total.to_json(indent=2))
