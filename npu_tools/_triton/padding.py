"""With `care_padding=False`, a load's masked lanes hold whatever was in the buffer.

Note [Padding is tried with other values]
Those lanes are zeros here in every mode. Checked mode then runs the program again with other bytes in them. If it would
store anything else, or take another way, it uses values that nothing has written.
"""

from __future__ import annotations

import zlib
from typing import Any

import numpy as np

from npu_tools._triton.formats import Data
from npu_tools._triton.programs import present_line, running

# One makes a large number of every type, and the other NaN or -1.
FILLERS = (0x7B, 0xFF)


class UsesPadding(Exception):
    pass


class Witness:
    """Sees what a run does after its first load with such lanes, and may hold it to what another run did."""

    def __init__(self, filler: int = 0, earlier: Witness | None = None) -> None:
        self.filler = filler
        self.load_line: str | None = None
        self._seen: list[int] = []
        self._expected = None if earlier is None else iter(earlier._seen)

    def see(self, data: np.ndarray) -> None:
        if self.load_line is None:
            return
        digest = zlib.crc32(data.tobytes())
        if self._expected is None:
            self._seen.append(digest)
        elif digest != next(self._expected, None):
            raise UsesPadding


def padding(kind: Any) -> Data:
    """What the masked lanes of such a load get in this run."""
    if running.witness is None:
        running.witness = Witness()
    if running.witness.load_line is None:
        running.witness.load_line = present_line()
    return np.full(np.dtype(kind).itemsize, running.witness.filler, np.uint8).view(kind)[0]
