"""What Python hands in from a process of the program. The simulator hands in the rest."""

from __future__ import annotations

import contextlib
import json
import sys
from collections.abc import Iterator
from typing import Any

from npu_tools import _settings
from npu_tools._findings import collect, journal
from npu_tools._findings.model import Device, Finding
from npu_tools._simulator import bindings

_MOST_CHARACTERS = 1 << 16


def _encoded(text: str) -> bytes:
    return text.encode(errors="replace")


def note(finding: Finding, error: BaseException | None = None) -> None:
    """The simulator places it: at the calling thread's line, or at the one that raised `error`."""
    if not journal.is_open():
        return
    frames = []
    trace = error.__traceback__ if error else None
    while trace:
        code = trace.tb_frame.f_code
        frames.append(bindings.Frame(_encoded(code.co_filename), _encoded(code.co_name), trace.tb_lineno))
        trace = trace.tb_next
    fields = map(_encoded, (finding.kind.value, finding.subject, finding.reason, finding.source))
    if frames:
        bindings.library().npusimNoteFindingAt(*fields, (bindings.Frame * len(frames))(*frames[::-1]), len(frames))
    else:
        bindings.library().npusimNoteFinding(*fields)


def note_gap(words: str) -> str:
    """Hands in that the program needed something which is not simulated. Gives the words back, for the error."""
    if journal.is_open():
        bindings.library().npusimNoteGap(_encoded(words))
    return words


def refuse(subject: str, reason: str, source: str, error: type[Exception]) -> None:
    """For a call that torch_npu would refuse and the alias can serve. It raises `error` as a limit of a chip would."""
    if not journal.is_open():
        return
    fields = map(_encoded, (subject, reason, source))
    if bindings.library().npusimRefuseCall(*fields, _settings.from_environment().refusals_are_errors):
        raise error(f"{subject} is refused by the torch_npu package: {reason}. Source: {source}")


def chain(error: BaseException) -> Iterator[BaseException]:
    """The error, and those that led to it or that it groups."""
    seen: set[int] = set()
    waiting: list[BaseException | None] = [error]
    while waiting:
        each = waiting.pop()
        if isinstance(each, BaseException) and id(each) not in seen:
            seen.add(id(each))
            yield each
            members = getattr(each, "exceptions", None)
            waiting += [each.__context__, each.__cause__, *(members if isinstance(members, tuple) else ())]


def message_of(error: BaseException) -> str:
    with contextlib.suppress(Exception):  # a class of the program's may have any __str__
        return str(error)[:_MOST_CHARACTERS]
    return ""


def note_failure(error: BaseException, explanation: Finding | None, test: str | None = None) -> None:
    """It has ended this process, or the test that is named."""
    text = "\n".join([*map(message_of, chain(error)), explanation.reason if explanation else ""])
    journal.append(
        "failure",
        error=type(error).__name__,
        text=text,
        test=collect.current_test() if test is None else test,
        ended_the_test=test is not None,
        # Both clients say this. The type is lost when an error comes from a worker.
        is_out_of_memory="npu out of memory" in text.lower(),
    )


def uncaught_error() -> BaseException | None:
    return getattr(sys, "last_value", None)


def forget_last_error() -> None:
    """pytest leaves its last test's error where it would be taken for one that ended the process."""
    vars(sys).pop("last_value", None)


def devices_used(npu: Any) -> list[Device]:
    devices = []
    for index in range(npu.device_count()):
        with contextlib.suppress(RuntimeError):  # a device may have been lost
            reserved = npu.max_memory_reserved(index)
            if reserved or npu.memory_stats(index).get("num_ooms"):
                capacity = npu.get_device_properties(index).total_memory
                timeline = json.loads(bindings.library().npusimDescribeTimeline(index))
                devices.append(Device(index, npu.max_memory_allocated(index), reserved, capacity, timeline=timeline))
    return devices
