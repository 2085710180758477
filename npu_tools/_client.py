"""Huawei's torch_npu wheel, as a client of the simulator."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import os
import runpy
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from npu_tools import _locations
from npu_tools._errors import UserError

VERSION = "2.13.0"
_INIT_FILE_VARIABLE = "TORCH_ACL_INIT_CONFIG_PATH"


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
    # With a path given, the alias does not answer.
    if not any(importlib.metadata.distributions(name="torch_npu", path=list(sys.path))):
        raise UserError("torch_npu is not installed: run `npu-backend install-client`")
    return []


def find_init_file() -> None:
    """Points torch_npu at its own file for aclInit, which it seeks beside torch. From CANN 8.3 on it needs the file."""
    torch_npu = sys.modules["torch_npu"]
    directory = Path(torch_npu.__path__[0])
    inherited = os.environ.get(_INIT_FILE_VARIABLE)
    if not inherited or Path(inherited).parent == directory:
        has_default_device = torch_npu.npu.utils._is_gte_cann_version("8.3.RC1")
        os.environ[_INIT_FILE_VARIABLE] = str(directory / ("acl_default.json" if has_default_device else "acl.json"))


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
