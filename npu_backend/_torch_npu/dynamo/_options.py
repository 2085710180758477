"""The form of a `CompilerConfig`: groups of options, which refuse a name that they lack."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any


def each(names: str, default: Any) -> dict[str, Any]:
    return dict.fromkeys(names.split(), default)


def off(names: str) -> dict[str, Any]:
    return each(names, False)


def unset(names: str) -> dict[str, Any]:
    return each(names, None)


@dataclasses.dataclass
class Option:
    value: Any

    def __bool__(self) -> bool:
        return bool(self.value)


class Options:
    """`defaults` has a dict for each group."""

    def __init__(self, defaults: Mapping[str, Any]) -> None:
        for name, default in defaults.items():
            vars(self)[name] = Options(default) if isinstance(default, dict) else Option(default)

    def __setattr__(self, name: str, value: Any) -> None:
        if not isinstance(vars(self).get(name), Option):
            raise ValueError(f"{type(self).__name__} has no option {name}, all options {list(vars(self))}")
        vars(self)[name].value = value

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(f"{type(self).__name__} has no option {name}")
