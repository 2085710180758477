"""One device's memory over the run, as a figure of the page."""

from __future__ import annotations

from collections.abc import Iterator
from html import escape

from npu_tools._findings import forecast, source
from npu_tools._findings.model import Device, Run

_COLOURS = {
    "parameters": "#4477aa",
    "gradients": "#ee6677",
    "optimizer_state": "#228833",
    "activations": "#ccbb44",
    "temporaries": "#66ccee",
    "other": "#aa3377",
    "allocated": "#4477aa",
    "reserved": "#bbbbbb",
}
_HEIGHT = 1000


def _outlines(timeline: dict[str, list[int]]) -> dict[str, list[int]]:
    """The top of each kind, lowest first. What is reserved includes what is allocated, and other kinds stack."""
    outlines: dict[str, list[int]] = {}
    below = [0] * max(map(len, timeline.values()))
    for kind in (kind for kind in _COLOURS if kind in timeline):
        own = timeline[kind]
        below = outlines[kind] = own if kind == "reserved" else [sum(pair) for pair in zip(below, own, strict=True)]
    return outlines


def _area(kind: str, outline: list[int], top: int) -> str:
    steps = "".join(f"V{_HEIGHT - _HEIGHT * held // top}h1" for held in outline)
    return f'<path data-kind="{kind}" fill="{_COLOURS[kind]}" d="M0,{_HEIGHT}{steps}V{_HEIGHT}z"/>'


def _drawing(device: Device, timeline: dict[str, list[int]]) -> Iterator[str]:
    outlines = _outlines(timeline)
    top = max(1, *map(max, outlines.values()))
    box = f"0 0 {max(map(len, outlines.values()))} {_HEIGHT}"
    yield f'<svg viewBox="{box}" preserveAspectRatio="none" role="img" aria-label="Memory of npu:{device.device}">'
    yield from (_area(kind, outline, top) for kind, outline in reversed(outlines.items()))
    yield '</svg><div class="legend">'
    for kind in outlines:
        at_the_peak = f", {forecast.size(device.held[kind])}" if device.held and kind in device.held else ""
        yield f'<span><i style="background:{_COLOURS[kind]}"></i>{kind.replace("_", " ")}{at_the_peak}</span>'
    yield f"</div><figcaption>From 0 to {forecast.size(top)}, sampled in the order of allocation."
    if device.held:
        yield f" The sizes are those at the peak, at {escape(source.show(device.location or 'a library'))}."
    yield "</figcaption>"


def figure(run: Run, device: Device) -> Iterator[str]:
    title = forecast.name(device) if device.fits is None else forecast.headline(run, device)
    peaks = f"peak allocated {forecast.size(device.peak_allocated)}, reserved {forecast.size(device.peak_reserved)}"
    yield f"<figure><p><b>{title}</b>: {peaks}, of {forecast.size(device.capacity)}</p>"
    if device.timeline:
        yield from _drawing(device, device.timeline)
    yield "</figure>"
