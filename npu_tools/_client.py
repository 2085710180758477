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

from npu_tools import _locations, sim
from npu_tools._errors import UserError

# The release of torch_npu for each minor version of torch.
_RELEASES = {"2.10": "2.10.0", "2.13": "2.13.0", "2.14": "2.14.0"}


def check_torch() -> str:
    """Gives the release of torch_npu that goes with the torch that is installed."""
    spec = importlib.util.find_spec("torch")
    version = runpy.run_path(str(Path(spec.origin).with_name("version.py"))) if spec and spec.origin else {}
    found = version.get("__version__", "none")
    release = _RELEASES.get(".".join(found.split(".")[:2]))
    if release is None:
        problem = f"torch_npu runs here with torch {' or '.join(_RELEASES)}, but the torch installed is {found}"
    elif version.get("cuda") or version.get("hip"):
        problem = f"torch_npu needs the CPU build of torch, but {found} is built for a GPU"
    else:
        return release
    install = f"{sys.executable} -m pip install torch=={release or _RELEASES['2.13']}+cpu"
    rebuild = "" if release else "\nand then install npu_backend again."
    raise UserError(f"{problem}. Run:\n  {install} --index-url https://download.pytorch.org/whl/cpu{rebuild}")


def path_entries() -> list[str]:
    """What Python's path needs for `import torch_npu`: nothing, if it is installed in the ordinary way."""
    if (_locations.client() / f"torch_npu-{check_torch()}.dist-info").is_dir():
        return [str(_locations.client())]
    # With a path given, the alias does not answer.
    if not any(importlib.metadata.distributions(name="torch_npu", path=list(sys.path))):
        raise UserError("torch_npu is not installed for this torch: run `npu-backend install-client`")
    return []


def find_init_file() -> None:
    """torch_npu seeks its file for aclInit beside torch, and passes none if that fails. From CANN 8.3 it is needed."""
    torch_npu = sys.modules["torch_npu"]
    has_default_device = torch_npu.npu.utils._is_gte_cann_version("8.3.RC1")
    file = Path(torch_npu.__path__[0], "acl_default.json" if has_default_device else "acl.json")
    sim._library().npusimSetInitFile(os.fsencode(file))


def install() -> None:
    release = check_torch()
    target = _locations.client()
    if not (target / f"torch_npu-{release}.dist-info").is_dir():
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
            staged = Path(scratch, "client")
            packages = [f"torch_npu=={release}", *([] if importlib.util.find_spec("yaml") else ["pyyaml"])]
            pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps", "--target", str(staged)]
            if subprocess.run([*pip, *packages]).returncode != 0:
                raise UserError(f"pip could not fetch torch_npu {release}; its message is above")
            shutil.rmtree(target, ignore_errors=True)
            staged.rename(target)
    print(f"torch_npu {release} is in {target}")
