"""Turns the table of settings into the arguments of a parser, be it that of `run` or pytest's."""

from __future__ import annotations

import argparse
from collections.abc import Callable
from typing import Any

from npu_tools import _settings
from npu_tools._errors import UserError


def _as_type(parse: _settings.Parser) -> _settings.Parser:
    def convert(text: str) -> Any:
        try:
            return parse(text)
        except UserError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert


def add_settings(add_argument: Callable[..., object], prefix: str = "--") -> None:
    """The value of a flag that is not given is None."""
    for name, option in _settings.options():
        flag = _settings.flag_of(name, prefix)
        meaning = f"in a dry run: {option.help}" if option.needs_dry else option.help
        if option.is_switch:
            both = {"dest": flag.removeprefix("--").replace("-", "_"), "default": None}
            add_argument(flag, action="store_true", help=meaning, **both)
            add_argument(_settings.flag_of(name, f"{prefix}no-"), action="store_false", help=argparse.SUPPRESS, **both)
        else:
            add_argument(flag, type=_as_type(option.parse), metavar=option.metavar, help=meaning)
