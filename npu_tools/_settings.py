"""The settings of a run. Each row gives a flag of `run`, an option of pytest, a key and perhaps a variable."""

from __future__ import annotations

import dataclasses
import difflib
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from npu_tools import _project_file
from npu_tools._errors import UserError
from npu_tools._simulator import chips

CLIENTS = ("npu_backend", "torch_npu", "vllm-ascend")
BARS = ("refused", "fallback", "slow", "missing", "not-simulated", "unknown")

# A parser raises a UserError that says what it accepts.
Parser = Callable[[str], Any]


def _switch(text: str) -> bool:
    if text not in ("0", "1"):
        raise UserError(f"'{text}' is not 0 or 1")
    return text == "1"


def _one_of(*choices: str) -> Parser:
    def parse(text: str) -> str:
        if text not in choices:
            raise UserError(f"'{text}' is not one of {', '.join(choices)}")
        return text

    return parse


def _bars(text: str) -> tuple[str, ...]:
    words = (word.strip().lower().replace("_", "-") for word in text.split(","))
    return tuple(map(_one_of(*BARS), filter(None, words)))


def _whole_number(low: int, high: int) -> Parser:
    def parse(text: str) -> int:
        if not (re.fullmatch(r" *[0-9]{1,12} *", text) and low <= int(text) <= high):
            raise UserError(f"'{text}' is not a whole number from {low} to {high}")
        return int(text)

    return parse


def _ranks(text: str) -> tuple[int, ...]:
    return tuple(dict.fromkeys(map(_whole_number(0, (1 << 16) - 1), text.split(","))))


def _size(text: str) -> int:
    match = re.fullmatch(r"([0-9]{1,15}(?:\.[0-9]+)?) ?(?:([KMGT])(?:I?B)?|B)?", text.strip().upper())
    size = int(float(match[1]) * 1024 ** " KMGT".index(match[2] or " ")) if match else 0
    if not 1 <= size <= 1 << 40:
        raise UserError(f"'{text}' is not a size of up to 1T, such as 64G or 512M")
    return size


def _chip(text: str) -> str:
    if found := chips.find(text):
        return found[1]
    accepted = ", ".join(" or ".join([chip.name, *chip.aliases]) for chip in chips.profiles().values())
    raise UserError(f"'{text}' is not a chip; it accepts {accepted}, or a SoC name that `npu-backend chips` lists")


def _toolkit(text: str) -> str:
    for version in chips.toolkits():
        if version.lower() == text.lower():
            return version
    raise UserError(f"'{text}' is not a known toolkit; it accepts {', '.join(chips.toolkits())}")


def _path(text: str) -> str:
    if not text:
        raise UserError("the name of the file is empty")
    if "\0" in text:
        raise UserError(f"{text!r} is not the name of a file")
    return os.path.abspath(text)


@dataclasses.dataclass(frozen=True)
class Option:
    help: str
    parse: Parser = _switch
    metavar: str | None = None  # None for a switch
    variable: str | None = None  # which carries it to the program's processes. A user may set one with no underscore
    needs_dry: bool = False

    @property
    def is_switch(self) -> bool:
        return self.metavar is None

    def field(self, default: object = None) -> Any:
        return dataclasses.field(default=False if self.is_switch else default, metadata={"option": self})


@dataclasses.dataclass(frozen=True)
class Settings:
    client: str = Option(
        "the backend: npu_backend (the default), torch_npu or vllm-ascend",
        _one_of(*CLIENTS),
        "NAME",
        "NPU_BACKEND_CLIENT",
    ).field("npu_backend")
    chip: str | None = Option("fail where this chip does, as in 910B", _chip, "NAME", "NPU_SIM_CHIP").field()
    cann: str | None = Option("have only this toolkit's operators", _toolkit, "VERSION", "NPU_SIM_CANN").field()
    devices: int | None = Option(
        "how many devices to simulate (default: 8)", _whole_number(1, 64), "N", "NPU_SIM_DEVICES"
    ).field()
    memory: int | None = Option(
        "each device's memory, as in 64G (default: the chip's)", _size, "SIZE", "NPU_SIM_MEMORY"
    ).field()
    check: bool = Option("find races, unfinished copies and uninitialized reads", variable="NPU_SIM_CHECK").field()
    check_nan: bool = Option("raise at the first operator that makes a NaN", variable="NPU_SIM_CHECK_NAN").field()
    strict: bool = Option("make falling back to the CPU an error").field()

    keep_going: bool = Option("record refusals and bugs, and do not raise them", variable="NPU_SIM_KEEP_GOING").field()
    baseline: str | None = Option("accept the findings in this file", _path, "FILE", "_NPU_BACKEND_BASELINE").field()
    update_baseline: bool = Option("write this run's findings to the baseline", variable="_NPU_BACKEND_UPDATE").field()
    fail_on: tuple[str, ...] = Option(f"also exit with 1 for: {', '.join(BARS)}", _bars, "KIND,...").field(())
    report: str | None = Option("also write the summary as JSON", _path, "FILE").field()
    html: str | None = Option("also write the summary as one page", _path, "FILE").field()
    quiet: bool = Option("print the summary only if the verdict is not pass").field()

    dry: bool = Option("skip large kernels, and forecast whether the program fits", variable="NPU_SIM_DRY").field()
    ranks: int | None = Option(
        "be one rank of N, with no launcher", _whole_number(1, 1 << 16), "N", "NPU_SIM_DRY_RANKS", needs_dry=True
    ).field()
    rank: tuple[int, ...] = Option(
        "which of those to be, one after another (default: 0)", _ranks, "R,...", "_NPU_BACKEND_RANK", needs_dry=True
    ).field(())
    steps: int | None = Option(
        "stop after N iterations", _whole_number(1, 10**9), "N", "_NPU_BACKEND_STEPS", needs_dry=True
    ).field()
    snapshot: str | None = Option(
        "write a snapshot for PyTorch's memory viewer", _path, "FILE", "_NPU_BACKEND_SNAPSHOT", needs_dry=True
    ).field()
    allow_unknown_copies: bool = Option(
        "let the host copy large made-up tensors, and lift the guard of your files",
        variable="NPU_SIM_DRY_COPIES",
        needs_dry=True,
    ).field()

    # A chip that is named by its variable alone leaves this backend free to work around what the simulator refuses.
    refusals_are_errors: bool = False

    @property
    def profile(self) -> str | None:
        """The name of the chip, whichever of its SoCs or aliases was named."""
        found = chips.find(self.chip) if self.chip else None
        return found[0].name if found else None

    @property
    def judged_chip(self) -> str:
        return self.profile or chips.DEFAULT

    @property
    def guards_files(self) -> bool:
        return self.dry and not self.allow_unknown_copies

    def variables(self) -> dict[str, str]:
        """Those from which `from_environment` gives the settings back."""
        variables = {"NPU_BACKEND_REFUSALS": "error"} if self.refusals_are_errors else {}
        for name, option in options():
            value = getattr(self, name)
            if isinstance(value, tuple):
                value = ",".join(map(str, value))
            if option.variable:
                variables[option.variable] = "" if value is None else str(int(value) if option.is_switch else value)
        return variables


def options() -> Iterator[tuple[str, Option]]:
    for field in dataclasses.fields(Settings):
        if "option" in field.metadata:
            yield field.name, field.metadata["option"]


def flag_of(name: str, prefix: str = "--") -> str:
    return prefix + name.replace("_", "-")


def _read_variables(with_private: bool) -> dict[str, Any]:
    values: dict[str, Any] = {"refusals_are_errors": True} if os.environ.get("NPU_BACKEND_REFUSALS") == "error" else {}
    for name, option in options():
        if not option.variable or (option.variable.startswith("_") and not with_private):
            continue
        if text := os.environ.get(option.variable):
            try:
                values[name] = option.parse(text)
            except UserError as error:
                raise UserError(f"{option.variable}: {error}") from None
    return values


def from_environment() -> Settings:
    """Those of the run that this process is a part of."""
    return Settings(**_read_variables(with_private=True))


def _parse_value(option: Option, value: object, folder: Path) -> Any:
    if option.is_switch:
        if not isinstance(value, bool):
            raise UserError(f"{value!r} is not true or false")
        return value
    items = value if isinstance(value, list) and option.parse in (_bars, _ranks) else [value]
    if not all(type(item) in (str, int) for item in items):
        raise UserError(f"{value!r} is not a string or a whole number")
    text = ",".join(map(str, items))
    return option.parse(os.path.join(folder, text) if text and option.parse is _path else text)


def _read_project_file(start: Path) -> dict[str, Any]:
    path, table = _project_file.find(start) or (start, {})
    known = {flag_of(name, ""): (name, option) for name, option in options()}
    values = {}
    for key, value in table.items():
        if key not in known:
            near = difflib.get_close_matches(flag_of(key.lower(), "").removeprefix("npu-"), known, n=1)
            hint = f"did you mean '{near[0]}'?" if near else f"it accepts {', '.join(known)}"
            raise UserError(f"{path}: [tool.npu-backend] has no key '{key}'; {hint}")
        name, option = known[key]
        try:
            values[name] = _parse_value(option, value, path.parent)
        except UserError as error:
            raise UserError(f"{path}: [tool.npu-backend] {key}: {error}") from None
    return values


def resolve(flags: Mapping[str, Any], start: Path, prefix: str = "--", *, joins_a_run: bool = False) -> Settings:
    """A flag beats a variable, which beats the pyproject.toml that is nearest to `start`.

    `flags` has parsed values, and None for one that was not given. If this process is a part of a run already, and
    `joins_a_run`, it takes that run's settings as it would variables.
    """
    given = {name: flags[name] for name, _ in options() if flags.get(name) is not None}
    in_file = _read_project_file(start)
    values = in_file | _read_variables(joins_a_run) | given
    if "chip" in given or "chip" in in_file:
        values["refusals_are_errors"] = True
    if values.get("update_baseline"):
        values["keep_going"] = True
    for name, option in options():
        if option.needs_dry and not values.get("dry"):
            if given.get(name) is not None and given[name] is not False:
                raise UserError(f"{flag_of(name, prefix)} needs {prefix}dry")
            values.pop(name, None)  # the file may say how the project's dry runs go
    settings = Settings(**values)
    _expect_agreement(settings, prefix)
    return settings


def _expect_agreement(settings: Settings, prefix: str) -> None:
    if settings.dry and settings.check_nan:
        raise UserError(f"{prefix}check-nan needs real values, which {prefix}dry does not compute")
    if settings.update_baseline and not settings.baseline:
        raise UserError(f"{prefix}update-baseline needs {prefix}baseline FILE")
    if not settings.rank:
        return
    if settings.ranks is None:
        raise UserError(f"{prefix}rank needs {prefix}ranks")
    if max(settings.rank) >= settings.ranks:
        accepted = f"{prefix}ranks {settings.ranks} accepts 0 to {settings.ranks - 1}"
        raise UserError(f"{prefix}rank is {max(settings.rank)}, but {accepted}")
