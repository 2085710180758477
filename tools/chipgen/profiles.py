"""Reads the profiles and rejects any that is malformed. docs/chips.md describes the fields."""

import ast
import contextlib
import dataclasses
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import yaml

from chipgen.condition import Condition, parse

# With their names in c10::ScalarType.
DTYPES = {
    "float8_e4m3fn": "Float8_e4m3fn",
    "float8_e5m2": "Float8_e5m2",
    "float16": "Half",
    "bfloat16": "BFloat16",
    "float32": "Float",
    "float64": "Double",
    "uint8": "Byte",
    "int8": "Char",
    "int16": "Short",
    "int32": "Int",
    "int64": "Long",
    "uint16": "UInt16",
    "uint32": "UInt32",
    "uint64": "UInt64",
    "bool": "Bool",
    "complex32": "ComplexHalf",
    "complex64": "ComplexFloat",
    "complex128": "ComplexDouble",
}
_GROUPS = {
    "floats": ["float16", "bfloat16", "float32"],
    "integers": ["uint8", "int8", "int16", "int32", "int64"],
    "complex": ["complex32", "complex64", "complex128"],
}
# Which tensors a limit on dtypes judges, if it does not name an argument.
SELECTIONS = {"input": "the input", "result": "the result", "every": "every tensor"}
_PARAM_INVALID = 161002
# A row with one of these fields refuses nothing, and reports the field's text.
_NOTICES = ("slow", "differs")


class ProfileError(Exception):
    pass


@dataclasses.dataclass(frozen=True)
class Soc:
    name: str
    cube_cores: int | None = None
    vector_cores: int | None = None
    memory_mib: int | None = None
    usable_mib: int | None = None


@dataclasses.dataclass(frozen=True)
class Coverage:
    """The operators of which the sources speak: those that are listed or, if `is_all_but`, all the others."""

    is_all_but: bool
    operators: list[str]


@dataclasses.dataclass(frozen=True)
class Chip:
    name: str
    title: str
    aliases: list[str]
    default_soc: str
    socs: list[Soc]
    covers: Coverage
    source: str
    buffer_bytes: int | None


@dataclasses.dataclass(frozen=True)
class Limit:
    operators: list[str]  # empty for a limit on every operator but the `spared`
    spared: list[str]
    chips: list[str]
    status: int
    source: str
    accepts: str
    only_with: list[str]
    # What is limited. One of these is set, and `of` goes with `refused`.
    refused: list[str] = dataclasses.field(default_factory=list)
    of: str | None = None
    rank: int | None = None
    length: int | None = None
    condition: Condition | None = None
    is_lacking: bool = False
    effect: str = "refused"  # or one of _NOTICES, and then `accepts` is the whole message

    @property
    def arguments(self) -> list[str]:
        if self.condition:
            return self.condition.arguments
        return [self.of] if self.of and self.of not in SELECTIONS else []


@dataclasses.dataclass(frozen=True)
class Profiles:
    sources: dict[str, str]
    chips: list[Chip]
    toolkits: list[str]
    since: dict[str, str]
    limits: list[Limit]
    notices: list[Limit]

    @property
    def operators(self) -> list[str]:
        return sorted({*self.since, *(name for limit in self.limits for name in (*limit.operators, *limit.spared))})


@contextlib.contextmanager
def _reading(what: object) -> Iterator[None]:
    try:
        yield
    except (ProfileError, SyntaxError, OSError, yaml.YAMLError) as error:
        raise ProfileError(f"{what}: {error}") from None


def _expect(condition: object, message: str) -> None:
    if not condition:
        raise ProfileError(message)


def _mapping(value: object) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise ProfileError(f"expected a mapping, but found {value!r}")
    return value


def _fields(value: object, required: Collection[str], optional: Collection[str] = ()) -> dict[str, Any]:
    row = _mapping(value)
    for field in required:
        _expect(field in row, f"`{field}` is missing")
    for field in row:
        _expect(field in (*required, *optional), f"`{field}` is not one of {', '.join([*required, *optional])}")
    return row


def _names(value: object, known: Collection[str] | None = None) -> list[str]:
    if not (isinstance(value, list) and all(isinstance(name, str) for name in value)):
        raise ProfileError(f"expected a list of names, but found {value!r}")
    for name in value:
        _expect(value.count(name) == 1, f"{name} is given twice")
        _expect(known is None or name in known, f"{name} is not one of {', '.join(known or ())}")
    return value


def _operators(value: object) -> list[str]:
    for name in (names := _names(value)):
        _expect(re.fullmatch(r"\w+(::[\w.]+)?", name), f"{name} is not the name of an operator")
    return names


def _count(value: object) -> int:
    if type(value) is not int or value <= 0:
        raise ProfileError(f"expected a positive whole number, but found {value!r}")
    return value


def _dtypes(value: object) -> list[str]:
    return [dtype for name in _names(value, [*_GROUPS, *DTYPES]) for dtype in _GROUPS.get(name, [name])]


def _cite(row: dict[str, Any], sources: dict[str, str]) -> str:
    _expect(row["source"], "every row needs a source")
    return "; ".join(sources[key] for key in _names(row["source"], sources))


def _coverage(value: object) -> Coverage:
    if _mapping(value).get("operators") == "all":
        return Coverage(True, _operators(_fields(value, ["operators"], ["except"]).get("except", [])))
    return Coverage(False, _operators(_fields(value, ["operators"])["operators"]))


def _chip(name: str, value: object, sources: dict[str, str]) -> Chip:
    row = _fields(value, ["title", "aliases", "default", "socs", "covers", "source"], ["buffer_bytes"])
    socs = []
    for soc, figures in _mapping(row["socs"]).items():
        figures = _fields(figures, [], ["cube_cores", "vector_cores", "memory_mib", "usable_mib"])
        socs.append(Soc(soc, **{field: _count(figure) for field, figure in figures.items()}))
    _names([row["default"]], row["socs"])
    covers = _coverage(row["covers"])
    buffer_bytes = _count(row["buffer_bytes"]) if "buffer_bytes" in row else None
    aliases = _names(row["aliases"])
    return Chip(name, row["title"], aliases, row["default"], socs, covers, _cite(row, sources), buffer_bytes)


def _dtype_limit(row: dict[str, Any]) -> dict[str, Any]:
    accepted = _dtypes(row.get("dtypes", []))
    refused = _dtypes(row["refused"]) if "refused" in row else [name for name in DTYPES if name not in accepted]
    _expect(refused, "it refuses no dtype")
    _expect(not {*accepted} & {*refused}, "a dtype is both accepted and refused")
    accepts = ", ".join(accepted) or f"no {', '.join(refused)}"
    return {"refused": refused, "of": str(row.get("of", "input")), "accepts": accepts}


def _limit(
    value: object, defaults: dict[str, Any], terms: dict[str, ast.expr], chips: list[str], sources: dict[str, str]
) -> Limit:
    row = defaults | _mapping(value)
    if effect := next((field for field in _NOTICES if field in row), None):
        message = str(row.pop(effect))
        if "require" in row:
            row["accepts"] = message
        return dataclasses.replace(_limit(row, {}, terms, chips, sources), effect=effect, accepts=message)
    required, optional = ["operators", "chips", "source"], ["status", "with", "except"]
    kind: dict[str, Any]
    if "require" in row:
        _fields(row, [*required, "require", "accepts"], optional)
        kind = {"condition": Condition(parse(row["require"], terms), DTYPES), "accepts": str(row["accepts"])}
    elif row.get("lacking") is True:
        _fields(row, [*required, "lacking"], ["status"])
        kind = {"is_lacking": True, "accepts": "the chip lacks this operator"}
    elif "rank" in row:
        _fields(row, [*required, "rank"], optional)
        kind = {"rank": _count(row["rank"]), "accepts": f"at most {row['rank']} dimensions"}
    elif "length" in row:
        _fields(row, [*required, "length"], optional)
        kind = {"length": _count(row["length"]), "accepts": f"at most {row['length']} tensors in a list"}
    else:
        _expect(
            "dtypes" in row or "refused" in row, "it needs one of dtypes, refused, rank, length, require and lacking"
        )
        kind = _dtype_limit(_fields(row, required, [*optional, "dtypes", "refused", "of"]))
    if only_with := _dtypes(row.get("with", [])):
        kind["accepts"] += f" if the input is {' or '.join(only_with)}"
    _expect(row["operators"] and row["chips"], "it needs an operator and a chip")
    limit = Limit(
        operators=[] if row["operators"] == "all" else _operators(row["operators"]),
        spared=_operators(row.get("except", [])),
        chips=_names(row["chips"], chips),
        status=_count(row.get("status", _PARAM_INVALID)),
        source=_cite(row, sources),
        only_with=only_with,
        **kind,
    )
    _expect(limit.operators or not limit.arguments, "a limit on all operators cannot name an argument")
    _expect(not (limit.operators and limit.spared), "`except` goes only with `operators: all`")
    is_on_torch = any("::" in name for name in limit.operators)
    _expect(limit.condition or not is_on_torch, "a limit on one of PyTorch's ops needs `require`")
    return limit


def _load(path: Path) -> dict[str, Any]:
    return _mapping(yaml.safe_load(path.read_text()))


def read_profiles(directory: Path) -> Profiles:
    with _reading(path := directory / "sources.yaml"):
        sources = _load(path)

    chips = []
    with _reading(path := directory / "chips.yaml"):
        for name, row in _load(path).items():
            with _reading(name):
                chips.append(_chip(str(name), row, sources))
        _names([name.lower() for chip in chips for name in (chip.name, *chip.aliases, *(s.name for s in chip.socs))])

    toolkits: list[str] = []
    since: dict[str, str] = {}
    with _reading(path := directory / "toolkits.yaml"):
        for version, row in _load(path).items():
            with _reading(version):
                _cite(_fields(row, ["operators", "source"]), sources)
                _names([*since, *_operators(row["operators"])])
                since |= dict.fromkeys(row["operators"], str(version))
                toolkits.append(str(version))

    limits = []
    for path in sorted(directory.glob("limits/*.yaml")):
        with _reading(path):
            defaults = _fields(_load(path), ["limits"], ["chips", "terms"])
            terms: dict[str, ast.expr] = {}
            for name, text in _mapping(defaults.pop("terms", {})).items():
                with _reading(name):
                    terms[name] = parse(text, terms)
            for number, row in enumerate(defaults.pop("limits"), 1):
                with _reading(f"limit {number}"):
                    limits.append(_limit(row, defaults, terms, [chip.name for chip in chips], sources))
    refusing = [limit for limit in limits if limit.effect == "refused"]
    notices = [limit for limit in limits if limit.effect != "refused"]
    return Profiles(sources, chips, toolkits, since, refusing, notices)
