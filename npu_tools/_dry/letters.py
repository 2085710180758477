"""What one rank of a dry run leaves for those that run after it, in the run's journal."""

from __future__ import annotations

import base64
import functools
import pickle
from typing import Any

from npu_tools._findings import journal

_letters: dict[str, str] = {}


@functools.cache
def _source() -> journal.Journal:
    return journal.Journal.of_this_run()


def post(address: str, content: Any) -> None:
    journal.append("letter", address=address, content=base64.b64encode(pickle.dumps(content)).decode())


def fetch(address: str) -> Any:
    """None if no rank has posted it."""
    _letters.update(
        (each["address"], each["content"]) for each in _source().new_records() if each["record"] == "letter"
    )
    return pickle.loads(base64.b64decode(_letters[address])) if address in _letters else None
