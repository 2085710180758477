"""Builds the C++ with CMake and Ninja. The rest of the package's description is in pyproject.toml."""

import functools
import json
import os
import runpy
import subprocess
import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.command.build_py import build_py

ROOT = Path(__file__).parent.resolve()
_NO_TORCH = """npu_backend is built against the torch that you have, and this environment has none. Run:
  pip install torch --index-url https://download.pytorch.org/whl/cpu
and then this command again. With uv, also install setuptools, cmake, ninja and pyyaml,
and pass --no-build-isolation."""


@functools.cache
def torch_directory() -> Path:
    """pip hides the user's packages from an isolated build by PYTHONPATH, which a Python started with -E ignores."""
    code = "import importlib.util as u; s = u.find_spec('torch'); print(s and s.origin or '')"
    for flags in ([], ["-E"]):
        if origin := subprocess.check_output([sys.executable, *flags, "-c", code], text=True).strip():
            return Path(origin).parent
    sys.exit(_NO_TORCH)


def torch_version() -> str:
    return runpy.run_path(str(torch_directory() / "version.py"))["__version__"]


def torch_requirement() -> str:
    """PyTorch's C++ ABI holds within one minor version, so the package asks for the one that it is built against."""
    major, minor = map(int, torch_version().split(".")[:2])
    if (major, minor) < (2, 10):
        sys.exit(f"npu_backend needs torch 2.10 or later, but {torch_version()} is installed")
    return f"torch=={major}.{minor}.*"


def generator_path(build: Path) -> str:
    """A directory through which the operator generator finds torchgen, even in an isolated build."""
    link = build / "generator_path/torchgen"
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    link.symlink_to(torch_directory().with_name("torchgen"))
    return os.pathsep.join(filter(None, [str(link.parent), os.environ.get("PYTHONPATH")]))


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
        environment["PYTHONPATH"] = generator_path(build)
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


class BuildPython(build_py):
    def run(self) -> None:
        """Python reads a .pth file only at the top of site-packages. npu_tools/_cli/startup.py explains ours."""
        super().run()
        top = self.get_finalized_command("install").install_lib if self.editable_mode else self.build_lib
        self.copy_file(str(ROOT / "npu_tools/_cli/site/npu_backend.pth"), str(top))


setup(
    ext_modules=[Extension("npu_backend._C", sources=[])],
    cmdclass={"build_ext": CMakeBuild, "build_py": BuildPython},
    install_requires=[torch_requirement(), "ninja", "numpy", "tomli; python_version < '3.11'"],
)
