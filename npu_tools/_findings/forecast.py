"""A dry run's answer, in words."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from npu_tools._findings.model import Device, Run

KINDS = ("parameters", "gradients", "optimizer_state", "activations", "temporaries", "other")


def size(count: int) -> str:
    return f"{count / 2**30:.2f} GiB" if count >= 1 << 30 else f"{count / 2**20:.2f} MiB"


def answer(run: Run, device: Device) -> str:
    if not device.fits:
        return "does not fit"
    return "fits" if run.finished else "had room until the program stopped"


def _device_lines(run: Run, device: Device, show: Callable[[str], str]) -> Iterator[str]:
    peaks = f"peak allocated {size(device.peak_allocated)}, peak reserved {size(device.peak_reserved)}"
    yield f"npu:{device.device} {answer(run, device)}: {peaks}, capacity {size(device.capacity)}"
    when = "the peak" if device.fits else "the peak before memory ran out"
    yield f"  {when} was at {show(device.location or 'a library')}, when memory held:"
    held = device.held or {}
    for kind in KINDS:
        if kind != "other" or kind in held:
            yield f"    {kind.replace('_', ' '):<16}{size(held.get(kind, 0)):>12}"


def lines(run: Run, show: Callable[[str], str]) -> Iterator[str]:
    """`show` makes a line of the user's fit to print."""
    if run.dry is None:
        return
    for device in run.memory:
        if device.fits is not None:
            yield from _device_lines(run, device, show)
    if run.memory:
        yield "  not counted: operator workspaces, HCCL's buffers and the driver's share, so leave some GiB free"
    if run.dry.guesses:
        yield "places where a made-up value may have steered the program:"
    for guess in run.dry.guesses:
        times = f" ({guess.count} times)" if guess.count > 1 else ""
        yield f"  {show(guess.location or 'a library')}: {guess.guess}{times}"
    yield "that was a dry run: its values were not real"
