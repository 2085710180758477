"""A dry run's answer."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from npu_tools._findings.model import Device, Run

KINDS = ("parameters", "gradients", "optimizer_state", "activations", "temporaries", "other")
FITS, TIGHT, DOES_NOT_FIT, UNKNOWN = "fits", "tight", "does not fit", "unknown"

# The shares of a card's total that may go to what is not counted. docs/dry-run.md has their sources.
_ALLOWANCE, _ALLOWANCE_OF_A_NOMINAL_TOTAL = 0.05, 0.125


def size(count: int) -> str:
    return f"{count / 2**30:.2f} GiB" if count >= 1 << 30 else f"{count / 2**20:.2f} MiB"


def allowance(capacity: int, usable: int, *, is_nominal: bool) -> int:
    """How much of what is usable may go to what a dry run does not count."""
    share = _ALLOWANCE_OF_A_NOMINAL_TOTAL if is_nominal else _ALLOWANCE
    return max(int(share * capacity) - (capacity - usable), 0)


def margin(device: Device) -> int:
    return (device.usable or device.capacity) - device.peak_reserved


def answer(run: Run, device: Device) -> str:
    if not device.fits:
        return DOES_NOT_FIT
    if not run.finished or (run.dry and run.dry.stopped_too_soon):
        return UNKNOWN
    return TIGHT if margin(device) < (device.allowance or 0) else FITS


def name(device: Device) -> str:
    return f"npu:{device.device}" if device.rank is None else f"rank {device.rank}, npu:{device.device}"


def headline(run: Run, device: Device) -> str:
    words = {TIGHT: "is tight", UNKNOWN: "had room until the program stopped"}
    return f"{name(device)} {words.get(answer(run, device), answer(run, device))}"


def _device_lines(run: Run, device: Device, show: Callable[[str], str]) -> Iterator[str]:
    peaks = f"peak allocated {size(device.peak_allocated)}, peak reserved {size(device.peak_reserved)}"
    yield f"{headline(run, device)}: {peaks}, capacity {size(device.capacity)}"
    if answer(run, device) in (FITS, TIGHT):
        uncounted = f"operator workspaces and HCCL's buffers may take {size(device.allowance or 0)}"
        yield f"  the margin is {size(margin(device))}, and {uncounted}"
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
    if run.dry.stopped_too_soon:
        yield "one step does not show the optimizer's state beside the activations: pass --steps 2"
    if run.dry.guesses:
        yield "places where a made-up value may have steered the program:"
    for guess in run.dry.guesses:
        times = f" ({guess.count} times)" if guess.count > 1 else ""
        yield f"  {show(guess.location or 'a library')}: {guess.guess}{times}"
    if run.dry.folder:
        yield f"your files are as they were, and what the program wrote is in {show(run.dry.folder)}"
    yield "that was a dry run: its values were not real"
