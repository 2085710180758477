"""Says what is really missing, where torch_npu blames the toolkit for something that the simulator lacks.

The client finds operators with dlsym, and chooses among them by which exist, so the simulator cannot answer for those
that it lacks. Only the error shows which one the program needed.
"""

from __future__ import annotations

import os
import re

from npu_tools import _chips

_NOT_IN_THE_LIBRARY = re.compile(r"\b(\w+) (?:or|and) \w+ not in lib\w+\.so")
_NO_FUNCTION = re.compile(r"Failed to find function (\w+)")
_BLAMES_THE_TOOLKIT = re.compile(r"(?:upgrade|update) (?:\w+ ){0,3}CANN|CANN version do(?:es)? not support", re.I)
_OPERATOR = re.compile(r"\b(aclnn[A-Z]\w*)")


def _explain(message: str) -> str | None:
    named = _NOT_IN_THE_LIBRARY.search(message) or _NO_FUNCTION.search(message)
    if not named and not _BLAMES_THE_TOOLKIT.search(message):
        return None
    named = named or _OPERATOR.search(message)
    what = named[1].removesuffix("GetWorkspaceSize") if named else "what this call needs"
    if (toolkit := os.environ.get("NPU_SIM_CANN")) and (since := _chips.first_toolkit(what)):
        return f"{what} came with CANN {since}, and the simulator was told to be CANN {toolkit}"
    return f"the simulator lacks {what}: it is not simulated. No toolkit is in use, so upgrading one will not help"


def explain(error: BaseException | None) -> str | None:
    """A line for the user, if the error, or one that led to it, is of that kind."""
    seen = set()
    while error is not None and id(error) not in seen:
        seen.add(id(error))
        if isinstance(error, Exception) and (line := _explain(str(error))):
            return line
        error = error.__cause__ or error.__context__
    return None
