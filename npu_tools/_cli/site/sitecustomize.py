"""`npu-backend run` puts this directory on PYTHONPATH, so every Python process below it runs this file at start-up."""

import importlib.machinery
import importlib.util
import os
import sys


def _run_the_one_this_hides() -> None:
    here = os.path.dirname(os.path.abspath(__file__))
    elsewhere = [entry for entry in sys.path if os.path.abspath(entry) != here]
    spec = importlib.machinery.PathFinder.find_spec("sitecustomize", elsewhere)
    if spec is not None and spec.loader is not None:
        spec.loader.exec_module(importlib.util.module_from_spec(spec))


_run_the_one_this_hides()

# A child may be some other Python, which has no use for this.
if os.environ.get("_NPU_BACKEND_CLIENT") and importlib.util.find_spec("npu_tools") is not None:
    from npu_tools._cli import startup

    startup.start()
