"""Builds the C++ with CMake and Ninja. The rest of the package's description is in pyproject.toml."""

import importlib.metadata
import importlib.util
import json
import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

ROOT = Path(__file__).parent.resolve()


def torch_version() -> str:
    return importlib.metadata.version("torch")


def torch_requirement() -> str:
    """PyTorch's C++ ABI holds within one minor version, so the package asks for the one that it is built against."""
    major, minor = torch_version().split(".")[:2]
    return f"torch=={major}.{minor}.*"


def torch_directory() -> Path:
    spec = importlib.util.find_spec("torch")
    if spec is None or spec.origin is None:
        sys.exit("npu_backend is built against torch: install torch first")
    return Path(spec.origin).parent


class CMakeBuild(build_ext):
    def run(self) -> None:
        package = ROOT / "npu_backend" if self.inplace or self.editable_mode else Path(self.build_lib, "npu_backend")
        build = ROOT / "build" / f"cmake-{sys.implementation.cache_tag}-torch{torch_version()}"
        options = {
            "CMAKE_INSTALL_PREFIX": package.resolve(),
            "TORCH_DIR": torch_directory(),
            "PYTHON_EXECUTABLE": sys.executable,
            "PYTHON_INCLUDE_DIR": sysconfig.get_path("include"),
            "PYTHON_MODULE_SUFFIX": sysconfig.get_config_var("EXT_SUFFIX"),
            "NPU_WERROR": os.environ.get("NPU_BACKEND_WERROR", "0"),
            "NPU_SANITIZE": os.environ.get("_NPU_BACKEND_SANITIZE", ""),  # set by tools/sanitize.py
        }
        # The cmake and ninja that pip installed come first, whether or not their environment is activated.
        environment = {**os.environ, "PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])}
        jobs = os.environ.get("MAX_JOBS") or str(len(os.sched_getaffinity(0)))
        for arguments in (
            [
                "-S",
                ROOT,
                "-B",
                build,
                "-G",
                "Ninja",
                "-U",
                "CMAKE_MAKE_PROGRAM",
                *(f"-D{k}={v}" for k, v in options.items()),
            ],
            ["--build", build, "--parallel", jobs],
            ["--install", build],
        ):
            subprocess.run(["cmake", *map(str, arguments)], env=environment, check=True)
        (package / "_build.json").write_text(json.dumps({"torch": torch_version()}) + "\n")


setup(
    ext_modules=[Extension("npu_backend._C", sources=[])],
    cmdclass={"build_ext": CMakeBuild},
    install_requires=[torch_requirement(), "ninja", "numpy"],
)
