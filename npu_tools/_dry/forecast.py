"""A dry run's answer, in words."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

KINDS = ("parameters", "gradients", "optimizer_state", "activations", "temporaries", "other")


def _size(count: int) -> str:
    return f"{count / 2**30:.2f} GiB" if count >= 1 << 30 else f"{count / 2**20:.2f} MiB"


def _device_lines(device: dict[str, Any], finished: bool) -> Iterator[str]:
    verdict = "does not fit" if not device["fits"] else "fits" if finished else "had room until the program failed"
    allocated, reserved, capacity = (_size(device[key]) for key in ("peak_allocated", "peak_reserved", "capacity"))
    yield f"npu:{device['device']} {verdict}: peak allocated {allocated}, peak reserved {reserved}, capacity {capacity}"
    when = "the peak" if device["fits"] else "the peak before memory ran out"
    yield f"  {when} was at {device['location'] or 'a library'}, when memory held:"
    for kind in KINDS:
        if kind != "other" or kind in device["held"]:
            yield f"    {kind.replace('_', ' '):<16}{_size(device['held'].get(kind, 0)):>12}"


def lines(dry: dict[str, Any], devices: list[dict[str, Any]]) -> Iterator[str]:
    for device in devices:
        if "fits" in device:
            yield from _device_lines(device, dry["finished"])
    yield "  not counted: a card's operator workspaces, HCCL's buffers and the driver's share, so leave some GiB free"
    if dry["guesses"]:
        yield "places where a made-up value may have steered the program:"
    for guess in dry["guesses"]:
        times = f" ({guess['count']} times)" if guess["count"] > 1 else ""
        yield f"  {guess['location'] or 'a library'}: {guess['guess']}{times}"
    yield "that was a dry run: its values were not real"
