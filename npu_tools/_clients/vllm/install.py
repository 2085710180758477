"""`npu-backend install-client vllm-ascend`.

Both projects pin packages that cannot be had here, so they are installed without their requirements, and then those
that remain are. It all goes into an environment of its own, which sees the user's packages and cannot change them.
"""

from __future__ import annotations

import importlib.metadata
import json
import os
import re
import site
import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from npu_tools import _locations
from npu_tools._clients import wheel_install
from npu_tools._errors import UserError

VERSIONS = {"vllm": "0.35.0", "vllm-ascend": "0.35.0rc1"}
_TORCH = "2.13"
# For CUDA, for a card's toolkit, or built against another torch.
_LEFT_OUT = re.compile(
    r"torch|triton|nvidia|flashinfer|pynv|tilelang|quack|tokenspeed|humming|nvtx|fastsafetensors|fastokens|instanttensor"
    r"|mindie|memfabric|memcache|arctic",
    re.IGNORECASE,
)
_COMMANDS = {"vllm": "vllm.entrypoints.cli.main", "npu-smi": "npu_tools._toolkit.smi"}
_FOR_CUDA = re.compile(r"nvidia|cuda|cupy", re.IGNORECASE)


def directory() -> Path:
    return _locations.client().with_name("vllm-ascend")


def packages() -> Path:
    return Path(sysconfig.get_path("purelib", vars={"base": directory()}))


def _stamp() -> Path:
    return directory() / f"installed-{VERSIONS['vllm-ascend']}"


def expect_installed() -> None:
    if not _stamp().exists():
        raise UserError("vllm-ascend is not installed: run `npu-backend install-client vllm-ascend`")


def _pip(*arguments: str) -> None:
    python = str(directory() / "bin/python")
    command = [sys.executable, "-m", "pip", "--python", python, "install", "--no-warn-conflicts", *arguments]
    if subprocess.run(command).returncode != 0:
        raise UserError("pip failed, and its message is above. Run this command again to go on from here")


def _requirements() -> list[str]:
    found = importlib.metadata.distributions(path=[str(packages())])
    wanted = [
        each for project in found if project.name.replace("_", "-") in VERSIONS for each in project.requires or ()
    ]
    own = [f"torch=={importlib.metadata.version('torch')}", "triton==3.6.*"]
    return [each for each in wanted if "extra ==" not in each and not _LEFT_OUT.match(each)] + own


def _expect_no_cuda(requirements: list[str]) -> None:
    plan = directory() / "plan.json"
    _pip("--dry-run", "--quiet", "--report", str(plan), *requirements)
    names = [each["metadata"]["name"] for each in json.loads(plan.read_bytes())["install"]]
    if unwanted := [name for name in names if _FOR_CUDA.match(name) or name == "torch"]:
        raise UserError(f"vLLM's requirements now ask for {', '.join(unwanted)}, which this command does not install")


def _write_commands() -> None:
    """They run in the user's own Python, to whose path `run` adds the private packages."""
    for name, module in _COMMANDS.items():
        script = directory() / "commands" / name
        script.parent.mkdir(exist_ok=True)
        script.write_text(
            f'#!/usr/bin/env python\nfrom {module} import main\n\nif __name__ == "__main__":\n    main()\n'
        )
        script.chmod(0o755)


def install() -> None:
    if not (torch := importlib.metadata.version("torch")).startswith(f"{_TORCH}."):
        raise UserError(f"vllm-ascend {VERSIONS['vllm-ascend']} needs torch {_TORCH}, but {torch} is installed")
    wheel_install.install()
    if not _stamp().exists():
        venv.create(directory(), symlinks=True)
        outer = [*site.getsitepackages(), *([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])]
        lines = [f"import site; site.addsitedir({os.path.abspath(path)!a})\n" for path in outer]
        (packages() / "outer_environment.pth").write_text("".join(lines))
        print("1 of 3: fetching vllm and vllm-ascend", flush=True)
        _pip("--no-deps", "--ignore-installed", *(f"{name}=={version}" for name, version in VERSIONS.items()))
        print("2 of 3: resolving their requirements", flush=True)
        _expect_no_cuda(_requirements())
        print("3 of 3: installing those", flush=True)
        _pip(*_requirements())
        _write_commands()
        _stamp().touch()
    print(f"vllm-ascend {VERSIONS['vllm-ascend']} is in {directory()}")
