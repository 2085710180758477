"""Where toolkits and the simulator are. csrc/ascend/loader.cpp looks in the same places."""

from __future__ import annotations

import importlib.util
import os
from pathlib import Path

TOOLKIT_VARIABLES = ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME")
_TOOLKIT_DEFAULTS = ("/usr/local/Ascend/cann", "/usr/local/Ascend/ascend-toolkit/latest")


def has_toolkit() -> bool:
    return any(map(os.environ.get, TOOLKIT_VARIABLES)) or any(map(os.path.exists, _TOOLKIT_DEFAULTS))


def package() -> Path:
    """The directory of npu_backend, found without importing it."""
    spec = importlib.util.find_spec("npu_backend")
    if spec is None or spec.origin is None:
        raise RuntimeError("npu_backend is not installed")
    return Path(spec.origin).parent


def simulator() -> Path:
    """The simulator's toolkit directory."""
    return package() / "_sim"
