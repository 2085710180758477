"""`make instructions`: fails if a small op takes more instructions, beside the CPU's, than the record allows."""

from __future__ import annotations

import argparse
import importlib.metadata
import json
import platform
import statistics
import sys
from pathlib import Path

from benchmarks import callgrind

RECORD = Path(__file__).with_name("instructions.json")
TOLERANCE = 0.02
_COLUMNS = {"Simulator": ("libascendcl",), "Backend": ("libnpu_backend",), "torch": ("libtorch", "libc10")}


def _setting() -> str:
    python = ".".join(platform.python_version_tuple()[:2])
    return f"torch {importlib.metadata.version('torch')}, Python {python}, {platform.machine()}"


def _by_column(counts: dict[str, float]) -> list[float]:
    named = [sum(n for library, n in counts.items() if library.startswith(starts)) for starts in _COLUMNS.values()]
    return [*named, sum(counts.values()) - sum(named)]


def _measure() -> dict[str, float]:
    directory = Path("build/callgrind").resolve()
    counts = callgrind.run("benchmarks.counted", directory, NPU_BACKEND_RUNTIME="sim", NPU_BACKEND_FALLBACK="error")
    print(f"| Op | {' | '.join(_COLUMNS)} | Other | All | CPU | Ratio |\n|---|{'--:|' * 7}")
    ratios = {}
    for op in dict.fromkeys(name.partition(".")[0] for name in counts):
        on_npu, on_cpu = _by_column(counts[f"{op}.npu"]), sum(counts[f"{op}.cpu"].values())
        ratios[op] = sum(on_npu) / on_cpu
        print(f"| {op} |", *(f"{count:,.0f} |" for count in [*on_npu, sum(on_npu), on_cpu]), f"{ratios[op]:.2f} |")
    ratios["ten_ops"] = statistics.geometric_mean(ratio for op, ratio in ratios.items() if op != "small_add")
    print(f"| ten_ops |{' |' * 6} {ratios['ten_ops']:.2f} |")
    return ratios


def regressions(ratios: dict[str, float], recorded: dict[str, float]) -> list[str]:
    return [
        f"{op} takes {ratios[op]:.3f} times the CPU's instructions, and the record is {best}"
        for op, best in recorded.items()
        if ratios[op] > best * (1 + TOLERANCE)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--update", action="store_true", help="write the ratios to the record")
    update = parser.parse_args().update
    ratios = _measure()
    if update:
        record = {"setting": _setting(), "ratios": {op: round(ratio, 3) for op, ratio in ratios.items()}}
        RECORD.write_text(json.dumps(record, indent=2) + "\n")
        return
    record = json.loads(RECORD.read_text())
    if record["setting"] != _setting():
        print(f"Not compared: the record is for {record['setting']}, and this is {_setting()}")
    elif worse := regressions(ratios, record["ratios"]):
        sys.exit("\n".join(worse))


if __name__ == "__main__":
    main()
