"""`npu-backend op build`: compiles a project into a self-installing .run file."""

from __future__ import annotations

import hashlib
import io
import json
import platform
import shutil
import string
import tarfile
import tempfile
from pathlib import Path

from npu_tools._errors import UserError
from npu_tools._opp import generate, library, spec
from npu_tools._opp.definitions import CHIP
from npu_tools._opp.project import Project
from npu_tools._opp.unpack import LIBRARY, check_vendor_name

_TOOLS = Path(__file__).parent.parent
# The modules that a .run file carries, to install itself with nothing but Python.
_INSTALLER = (
    *("__init__", "_errors", "_locations"),
    *("_opp/__init__", "_opp/config", "_opp/deploy", "_opp/elf", "_opp/installer", "_opp/unpack"),
)


def _write_json(path: Path, content: object) -> None:
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(content, indent=2))


def _stage(project: Project, vendor: Path, keep_going: bool) -> list[str]:
    built = library.build(project, vendor / LIBRARY, keep_going)
    headers = vendor / "op_api/include"
    if built.operators:
        headers.mkdir()
        for operator in built.operators:
            (headers / f"aclnn_{spec.snake_case(operator.name)}.h").write_text(generate.header(operator))
        info = {each.name: {"opFile": {"value": spec.snake_case(each.name)}} for each in built.operators}
        _write_json(vendor / f"op_impl/ai_core/tbe/config/{CHIP}/aic-{CHIP}-ops-info.json", info)
    else:
        shutil.copytree(project.root / "op_api", headers, ignore=shutil.ignore_patterns("*.cpp"))
        names = spec.names_in((project.manifest() or {}).get("operators"))
        info = {name: {"opInfo": {"kernelSo": Path(LIBRARY).name}} for name in names}
        _write_json(vendor / "op_impl/cpu/config/cust_aicpu_kernel.json", info)
    (vendor / "version.info").write_text("npu_backend_package_format=1\n")
    for subtree in ("op_impl", "op_proto", "framework"):
        if (project.root / subtree).is_dir():
            shutil.copytree(project.root / subtree, vendor / subtree, symlinks=True, dirs_exist_ok=True)
    return built.failures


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


def build(root: Path, vendor: str | None, include_dirs: list[Path], keep_going: bool) -> tuple[Path, list[str]]:
    """The package, and why operators were left out of it."""
    for folder in (root, *include_dirs):
        if not folder.is_dir():
            raise UserError(f"{folder} is not a directory")
    project = Project(root.resolve(), [folder.resolve() for folder in include_dirs])
    own_vendor = project.vendor()
    vendor = check_vendor_name(vendor or own_vendor)

    package = root / f"build_out/custom_opp_{platform.system().lower()}_{platform.machine()}.run"
    package.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=package.parent.resolve()) as scratch:
        failures = _stage(project, Path(scratch, "packages/vendors", vendor), keep_going)
        staged = Path(scratch, package.name)
        staged.write_bytes(_self_extracting(Path(scratch)))
        staged.chmod(0o755)
        staged.replace(package)
    return package, failures
