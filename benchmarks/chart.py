"""The results as a bar chart."""

from __future__ import annotations

import html
import statistics

from benchmarks.timing import Result

_LEFT, _UNIT, _ROW, _TOP = 420, 180, 22, 46


def draw(results: list[Result]) -> str:
    width, height = _LEFT + 2 * _UNIT + 40, _TOP + _ROW * len(results) + 26
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" font-family="sans-serif" '
        'font-size="12"><rect width="100%" height="100%" fill="white"/>',
        '<text x="10" y="20" font-size="14">Cost on the simulator over its baseline. Lower is better.</text>',
        '<text x="10" y="36" fill="#555">Bars are medians, lines quartiles and ticks targets. Orange misses.</text>',
    ]
    for ratio in (0, 0.5, 1, 1.5, 2):
        x = _LEFT + ratio * _UNIT
        parts.append(f'<path d="M{x} {_TOP}V{height - 24}" stroke="{"#888" if ratio == 1 else "#ddd"}"/>')
        parts.append(f'<text x="{x}" y="{height - 10}" text-anchor="middle">{ratio}x</text>')
    for row, result in enumerate(results):
        low, middle, high = (round(ratio * _UNIT) for ratio in statistics.quantiles(result.ratios, n=4))
        y, colour = _TOP + _ROW * row, "#6b9ac4" if result.is_met() else "#e8913c"
        label = html.escape(f"{result.work} / {result.beside}".replace("`", ""))
        parts.append(
            f'<text x="{_LEFT - 8}" y="{y + 14}" text-anchor="end">{label}</text>'
            f'<rect x="{_LEFT}" y="{y + 3}" width="{middle}" height="14" fill="{colour}"/>'
            f'<path d="M{_LEFT + low} {y + 10}H{_LEFT + high}" stroke="#333"/>'
            f'<path d="M{_LEFT + result.target * _UNIT:.0f} {y + 1}v18" stroke="black" stroke-width="2"/>'
        )
    return "\n".join([*parts, "</svg>\n"])
