"""The toolkit's tensor compiler, as far as kernel libraries ask it about the chip."""

from npu_tools._findings.process import note_gap

from . import common

__all__ = ["common"]


def __getattr__(name: str) -> object:
    words = f"tbe.{name} is not simulated"
    raise AttributeError(words if name.startswith("_") else note_gap(words))
