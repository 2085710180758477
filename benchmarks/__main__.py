"""`make bench`, or `make bench ARGS=training` for one group. The chart of a whole run goes to build/performance.svg."""

import importlib
import os
import sys
from pathlib import Path

import npu_backend  # noqa: F401
from benchmarks import chart

if __name__ == "__main__":
    os.environ["NPU_BACKEND_FALLBACK"] = "error"
    print("| Work | Beside | Median | Quartiles | Target |\n|---|---|--:|--:|--:|")
    results = []
    for group in sys.argv[1:] or ["operators", "training", "graphs", "distributed", "dry", "triton", "ascendc", "gate"]:
        for result in importlib.import_module(f"benchmarks.{group}").run():
            print(result.row(), flush=True)
            results.append(result)
    if not sys.argv[1:]:
        on_its_scale = [result for result in results if result.target <= 2]
        Path("build/performance.svg").write_text(chart.draw(on_its_scale))
