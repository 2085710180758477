"""`npu-backend op build`: compiles a project into a self-installing .run file."""

from __future__ import annotations

import hashlib
import io
import json
import os
import platform
import shlex
import shutil
import string
import subprocess
import tarfile
import tempfile
from pathlib import Path

from npu_tools import _locations
from npu_tools._errors import UserError
from npu_tools._opp import spec
from npu_tools._opp.unpack import LIBRARY, check_vendor_name

_TOOLS = Path(__file__).parent.parent
# The modules that a .run file carries, to install itself with nothing but Python.
_INSTALLER = [
    "__init__",
    "_errors",
    "_locations",
    "_opp/__init__",
    "_opp/config",
    "_opp/deploy",
    "_opp/elf",
    "_opp/unpack",
]


def _compile(project: Path, library: Path) -> None:
    sources = sorted([*project.glob("op_api/*.cpp"), *project.glob("op_kernel/*.cpp")])
    flags = ["-std=c++20", "-O2", "-Wall", "-shared", "-fPIC", "-fvisibility=hidden", "-Wl,-z,defs"]
    flags += [f"-I{_locations.package() / 'include'}", *shlex.split(os.environ.get("CXXFLAGS", ""))]
    library.parent.mkdir(parents=True)
    command = [*shlex.split(os.environ.get("CXX", "c++")), *flags, *map(str, sources), "-ldl", "-o", str(library)]
    if subprocess.run(command).returncode != 0:
        raise UserError(f"{project} does not compile; the compiler's message is above")


def _stage(project: Path, operators: list[str], vendor: Path) -> None:
    _compile(project, vendor / LIBRARY)
    shutil.copytree(project / "op_api", vendor / "op_api/include", ignore=shutil.ignore_patterns("*.cpp"))
    info = vendor / "op_impl/cpu/config/cust_aicpu_kernel.json"
    info.parent.mkdir(parents=True)
    info.write_text(json.dumps({name: {"opInfo": {"kernelSo": Path(LIBRARY).name}} for name in operators}, indent=2))
    (vendor / "version.info").write_text("npu_backend_package_format=1\n")
    for subtree in ("op_impl", "op_proto", "framework"):
        if (project / subtree).is_dir():
            shutil.copytree(project / subtree, vendor / subtree, symlinks=True, dirs_exist_ok=True)


def _self_extracting(staged: Path) -> bytes:
    payload = io.BytesIO()
    with tarfile.open(fileobj=payload, mode="w:gz") as archive:
        archive.add(staged / "packages", "packages")
        for module in _INSTALLER:
            archive.add(_TOOLS / f"{module}.py", f"installer/npu_tools/{module}.py")
    template = Path(__file__).with_name("templates").joinpath("installer.sh.in").read_text()
    data = payload.getvalue()
    fields = {"LINES": template.count("\n"), "BYTES": len(data), "DIGEST": hashlib.sha256(data).hexdigest()}
    return string.Template(template).safe_substitute(fields).encode() + data


def build(project: Path) -> Path:
    if not (project / "op.json").is_file():
        raise UserError(f"{project} has no op.json, so it is not a project from `npu-backend op new`")
    manifest = spec.read_json(project / "op.json")
    if not isinstance(manifest, dict) or manifest.get("format") != 1:
        raise UserError(f"{project / 'op.json'} is not in format 1, which is the one that this version reads")
    vendor, operators = check_vendor_name(str(manifest.get("vendor", ""))), spec.names_in(manifest.get("operators"))

    package = project / f"build_out/custom_opp_{platform.system().lower()}_{platform.machine()}.run"
    package.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=package.parent) as scratch:
        _stage(project, operators, Path(scratch, "packages/vendors", vendor))
        staged = Path(scratch, package.name)
        staged.write_bytes(_self_extracting(Path(scratch)))
        staged.chmod(0o755)
        staged.replace(package)
    return package
