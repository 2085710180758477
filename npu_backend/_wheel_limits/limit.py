"""One check, and the op that it goes in front of."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable
from typing import Any

import torch


@dataclasses.dataclass(frozen=True)
class Limit:
    op: torch._ops.OpOverload
    objection: Callable[[dict[str, Any]], str | None]  # given the arguments by name, why the call is refused
    source: str

    @functools.cached_property
    def argument_names(self) -> list[str]:
        return [argument.name for argument in self.op._schema.arguments]


def dtype_name(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")
