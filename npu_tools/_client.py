"""Huawei's torch_npu wheel, as a client of the simulator."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from npu_tools import _locations
from npu_tools._errors import UserError

VERSION = "2.13.0"


def check_torch() -> None:
    spec = importlib.util.find_spec("torch")
    version = runpy.run_path(str(Path(spec.origin).with_name("version.py"))) if spec and spec.origin else {}
    found = version.get("__version__", "none")
    if version.get("cuda") or version.get("hip") or not found.startswith(VERSION):
        raise UserError(
            f"torch_npu {VERSION} needs the CPU build of torch {VERSION}, but the torch installed is {found}. Run:\n"
            f"  {sys.executable} -m pip install torch=={VERSION}+cpu --index-url https://download.pytorch.org/whl/cpu"
        )


def path_entries() -> list[str]:
    """What Python's path needs for `import torch_npu`: nothing, if it is installed in the ordinary way."""
    if (_locations.client() / "torch_npu").is_dir():
        return [str(_locations.client())]
    try:
        importlib.metadata.version("torch_npu")
    except importlib.metadata.PackageNotFoundError:
        raise UserError("torch_npu is not installed: run `npu-backend install-client`") from None
    return []


def install() -> None:
    check_torch()
    target = _locations.client()
    if not (target / f"torch_npu-{VERSION}.dist-info").is_dir():
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            staged = Path(scratch, "client")
            packages = [f"torch_npu=={VERSION}", *([] if importlib.util.find_spec("yaml") else ["pyyaml"])]
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", str(staged)]
            if subprocess.run([*pip, *packages]).returncode != 0:
                raise UserError(f"pip could not fetch torch_npu {VERSION}; its message is above")
            shutil.rmtree(target, ignore_errors=True)
            staged.rename(target)
    print(f"torch_npu {VERSION} is in {target}")
