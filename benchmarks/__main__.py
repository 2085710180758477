"""`make bench`, or `make bench ARGS=training` for one group."""

import importlib
import os
import sys

import npu_backend  # noqa: F401

if __name__ == "__main__":
    os.environ["NPU_BACKEND_FALLBACK"] = "error"
    print("| Work | Beside | Median | Quartiles | Target |\n|---|---|--:|--:|--:|")
    for group in sys.argv[1:] or ["operators", "training", "distributed"]:
        for result in importlib.import_module(f"benchmarks.{group}").run():
            print(result.row(), flush=True)
