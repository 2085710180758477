"""Installs Huawei's torch_npu wheel, and checks that it suits the torch that is here."""

from __future__ import annotations

import importlib.metadata
import importlib.util
import mmap
import runpy
import sys
from pathlib import Path

from npu_tools import _locations
from npu_tools._clients.staging import Staging, install_once
from npu_tools._errors import UserError

# The release of torch_npu for each minor version of torch.
_RELEASES = {"2.10": "2.10.0", "2.13": "2.13.0", "2.14": "2.14.0"}
_PYBIND11_MARK = b"__pybind11_internals_v"


class UnsuitableTorch(UserError):
    def __init__(self, problem: str, release: str, rebuild: bool) -> None:
        install = f"pip install torch=={release}+cpu --index-url https://download.pytorch.org/whl/cpu"
        afterwards = "\nand then install npu_backend again." if rebuild else ""
        super().__init__(f"{problem}. Run:\n  {sys.executable} -m {install}{afterwards}")


def _torch_directory() -> Path:
    spec = importlib.util.find_spec("torch")
    if not spec or not spec.origin:
        raise UnsuitableTorch("torch is not installed", _RELEASES["2.13"], rebuild=True)
    return Path(spec.origin).parent


def check_torch() -> str:
    """Gives the release of torch_npu that goes with the torch that is installed."""
    version = runpy.run_path(str(_torch_directory() / "version.py"))
    found = version["__version__"]
    release = _RELEASES.get(".".join(found.split(".")[:2]))
    if release is None:
        problem = f"torch_npu runs here with torch {' or '.join(_RELEASES)}, but the torch installed is {found}"
    elif version.get("cuda") or version.get("hip"):
        problem = f"torch_npu needs the CPU build of torch, but {found} is built for a GPU"
    else:
        return release
    raise UnsuitableTorch(problem, release or _RELEASES["2.13"], rebuild=not release)


def _pybind11_version(library: Path) -> str | None:
    with library.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as contents:
        start = contents.find(_PYBIND11_MARK)
        return contents[start : start + 64].removeprefix(_PYBIND11_MARK).split(b"_")[0].decode() if start >= 0 else None


def _check_bindings(packages: Path) -> None:
    """torch_npu derives classes from torch's, and crashes on import if its pybind11 cannot see them."""
    theirs = _pybind11_version(packages / "torch_npu/lib/libtorch_npu.so")
    torchs = _pybind11_version(_torch_directory() / "lib/libtorch_python.so")
    if theirs and torchs and theirs != torchs:
        problem = f"torch_npu is built with version {theirs} of pybind11's internals, and this torch with {torchs}"
        raise UnsuitableTorch(f"{problem}. It needs PyTorch's own build", check_torch(), rebuild=True)


def path_entries() -> list[str]:
    """What Python's path needs for `import torch_npu`: nothing, if it is installed in the ordinary way."""
    if (_locations.client() / f"torch_npu-{check_torch()}.dist-info").is_dir():
        _check_bindings(_locations.client())
        return [str(_locations.client())]
    # With a path given, the alias does not answer.
    for distribution in importlib.metadata.distributions(name="torch_npu", path=list(sys.path)):
        _check_bindings(Path(str(distribution.locate_file(""))))
        return []
    raise UserError("torch_npu is not installed for this torch: run `npu-backend install-client`")


def _fetch(staging: Staging) -> None:
    release = check_torch()
    packages = [f"torch_npu=={release}", *([] if importlib.util.find_spec("yaml") else ["pyyaml"])]
    staging.pip_install(f"torch_npu {release}", "--quiet", "--no-deps", "--target", str(staging.directory), *packages)


def spare_packages() -> Path:
    """What torchair imports and the wheel does not ask for. It comes last on the path, so the user's own win."""
    return _locations.client() / "spare"


def _fetch_spare_packages(staging: Staging) -> None:
    target = str(staging.directory)
    staging.pip_install("what torchair needs", "--quiet", "--no-deps", "--target", target, "protobuf", "packaging")


def install() -> None:
    release = check_torch()
    target = _locations.client()
    install_once(target, f"torch_npu-{release}.dist-info", _fetch)
    _check_bindings(target)
    install_once(spare_packages(), "google", _fetch_spare_packages)
    print(f"torch_npu {release} is in {target}")
