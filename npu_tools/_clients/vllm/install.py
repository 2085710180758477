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
import sysconfig
import venv
from pathlib import Path

from npu_tools import _locations
from npu_tools._clients import wheel_install
from npu_tools._clients.staging import Staging, install_once
from npu_tools._errors import UserError

VERSIONS = {"vllm": "0.35.0", "vllm-ascend": "0.35.0rc1"}
_TORCH = "2.13"
# Marks a whole install. The last number rises when what this file writes there changes.
_STAMP = f"installed-{VERSIONS['vllm-ascend']}-2"
# For CUDA, for a card's toolkit, or built against another torch.
_LEFT_OUT = re.compile(
    r"torch|triton|nvidia|flashinfer|pynv|tilelang|quack|tokenspeed|humming|nvtx|fastsafetensors|fastokens|instanttensor"
    r"|mindie|memfabric|memcache|arctic",
    re.IGNORECASE,
)
_COMMANDS = {"vllm": "vllm.entrypoints.cli.main"}
_FOR_CUDA = re.compile(r"nvidia|cuda|cupy", re.IGNORECASE)


def directory() -> Path:
    return _locations.client().with_name("vllm-ascend")


def _packages_in(environment: Path) -> Path:
    return Path(sysconfig.get_path("purelib", "posix_prefix", vars={"base": environment}))


def packages() -> Path:
    return _packages_in(directory())


def expect_installed() -> None:
    if not (directory() / _STAMP).exists():
        raise UserError("vllm-ascend is not installed: run `npu-backend install-client vllm-ascend`")


def _create_environment(environment: Path) -> None:
    venv.create(environment, symlinks=True)
    outer = [*site.getsitepackages(), *([site.getusersitepackages()] if site.ENABLE_USER_SITE else [])]
    lines = [f"import site; site.addsitedir({os.path.abspath(path)!a})\n" for path in outer]
    (_packages_in(environment) / "outer_environment.pth").write_text("".join(lines))


def _pip(staging: Staging, what: str, *arguments: str) -> None:
    """The new environment's Python finds the user's pip, which then installs only there."""
    staging.pip_install(what, "--no-warn-conflicts", *arguments, python=staging.directory / "bin/python")


def _requirements(environment: Path) -> list[str]:
    found = importlib.metadata.distributions(path=[str(_packages_in(environment))])
    wanted = [
        each for project in found if project.name.replace("_", "-") in VERSIONS for each in project.requires or ()
    ]
    own = [f"torch=={importlib.metadata.version('torch')}", "triton==3.6.*"]
    return [each for each in wanted if "extra ==" not in each and not _LEFT_OUT.match(each)] + own


def _expect_no_cuda(staging: Staging, requirements: list[str]) -> None:
    _pip(staging, "a pip that has --dry-run", "--quiet", "pip>=22.2")
    plan = staging.scratch / "plan.json"
    _pip(staging, "vLLM's requirements", "--dry-run", "--quiet", "--report", str(plan), *requirements)
    names = [each["metadata"]["name"] for each in json.loads(plan.read_bytes())["install"]]
    if unwanted := [name for name in names if _FOR_CUDA.match(name) or name == "torch"]:
        raise UserError(f"vLLM's requirements now ask for {', '.join(unwanted)}, which this command does not install")


def _write_commands(environment: Path) -> None:
    """They run in the user's own Python, to whose path `run` adds the private packages."""
    (environment / "commands").mkdir()
    for name, module in _COMMANDS.items():
        script = environment / "commands" / name
        script.write_text(
            f'#!/usr/bin/env python\nfrom {module} import main\n\nif __name__ == "__main__":\n    main()\n'
        )
        script.chmod(0o755)


def _fetch(staging: Staging) -> None:
    _create_environment(staging.directory)
    print("1 of 3: fetching vllm and vllm-ascend", flush=True)
    pins = [f"{name}=={version}" for name, version in VERSIONS.items()]
    _pip(staging, "vllm and vllm-ascend", "--no-deps", "--ignore-installed", *pins)
    print("2 of 3: resolving their requirements", flush=True)
    requirements = _requirements(staging.directory)
    _expect_no_cuda(staging, requirements)
    print("3 of 3: installing those", flush=True)
    _pip(staging, "vLLM's requirements", *requirements)
    _write_commands(staging.directory)
    (staging.directory / _STAMP).touch()


def install() -> None:
    if not (torch := importlib.metadata.version("torch")).startswith(f"{_TORCH}."):
        raise UserError(f"vllm-ascend {VERSIONS['vllm-ascend']} needs torch {_TORCH}, but {torch} is installed")
    wheel_install.install()
    install_once(directory(), _STAMP, _fetch)
    print(f"vllm-ascend {VERSIONS['vllm-ascend']} is in {directory()}")
