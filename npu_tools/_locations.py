"""Where toolkits and the simulator are. csrc/ascend/loader.cpp looks in the same places."""

from __future__ import annotations

import importlib.util
import os
import sys
from pathlib import Path

TOOLKIT_VARIABLES = ("ASCEND_HOME_PATH", "ASCEND_TOOLKIT_HOME")
_TOOLKIT_DEFAULTS = ("/usr/local/Ascend/cann", "/usr/local/Ascend/ascend-toolkit/latest")


def has_toolkit() -> bool:
    return any(map(os.environ.get, TOOLKIT_VARIABLES)) or any(map(os.path.exists, _TOOLKIT_DEFAULTS))


def uses_the_simulator() -> bool:
    wanted = os.environ.get("NPU_BACKEND_RUNTIME")
    return wanted == "sim" or (wanted != "cann" and not has_toolkit())


def package() -> Path:
    """The directory of npu_backend, found without importing it."""
    spec = importlib.util.find_spec("npu_backend")
    if spec is None or spec.origin is None:
        raise RuntimeError("npu_backend is not installed")
    return Path(spec.origin).parent


def simulator() -> Path:
    """The simulator's toolkit directory."""
    return package() / "_sim"


def client() -> Path:
    """Where `npu-backend install-client` puts torch_npu: off the default path, where it would break `import torch`."""
    return Path(sys.prefix, "share/npu_backend/torch_npu")


def opp() -> Path:
    """The directory whose `vendors/` holds deployed operator packages."""
    if os.environ.get("ASCEND_OPP_PATH"):
        return Path(os.environ["ASCEND_OPP_PATH"])
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share", "npu_backend/opp")


def cache() -> Path:
    """The user's cache for this project."""
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "npu_backend").absolute()
