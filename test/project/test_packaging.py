"""Each way of installing gives a package that works outside the checkout."""

import os
import shutil
import sys
import sysconfig
import zipfile
from pathlib import Path

import pytest
import torch
from harness.processes import why_it_cannot_run
from helpers import ROOT, run

pytestmark = [
    pytest.mark.simulator,
    pytest.mark.slow,
    pytest.mark.skipif(not (ROOT / ".git").exists(), reason="needs a git checkout"),
    pytest.mark.skipif(not shutil.which("ccache"), reason="builds the project twice, which needs ccache"),
]
PROGRAM = """
import sys, torch, npu_backend
x = torch.randn(8, 2048, dtype=torch.float16).to("npu")
torch.testing.assert_close(torch.add(x, x, alpha=2).cpu(), x.cpu() * 3)
assert npu_backend.__file__.startswith(sys.prefix) and npu_backend.runtime() == "sim"
"""
BUILDING = {"timeout": 1500}


def make_venv(directory, share_dependencies):
    """Sharing saves installing torch again. The checkout's own package stays out: its .pth file is not read."""
    run(sys.executable, "-m", "venv", *["--without-pip"] * share_dependencies, directory)
    if share_dependencies:
        packages = Path(sysconfig.get_path("purelib", vars={"base": directory}))
        (packages / "shared.pth").write_text(sysconfig.get_path("purelib"))
    return directory / "bin"


def check(bin_directory):
    outside = {"cwd": bin_directory, "PATH": os.pathsep.join([str(bin_directory), os.defpath])}
    run(bin_directory / "python", "-c", PROGRAM, **outside)
    run(bin_directory / "npu-backend", "run", "python", "-c", "import torch_npu.utils.collect_env", **outside)
    run(bin_directory / "npu-backend", "op", "new", "AddCustom", **outside)
    run(bin_directory / "npu-backend", "op", "build", "AddCustom", **outside)
    check_runs(bin_directory, "npu_backend", outside)
    if not why_it_cannot_run("torch_npu"):
        run(bin_directory / "npu-backend", "install-client", **outside)
        check_runs(bin_directory, "torch_npu", outside)


def check_runs(bin_directory, client, outside):
    program = ROOT / "test/programs/installed.py", ROOT / "test/ascendc/kernels/right.cpp"
    command = bin_directory / "npu-backend", "run", "--client", client, "--chip", "910B", "--check", *program
    outside = outside | {"XDG_CACHE_HOME": bin_directory.parent / "cache"}
    assert "PASS on a 910B" in run(*command, **outside).stderr
    assert "race: two streams" in run(*command, "race", status=1, **outside).stderr


def test_sdist_and_its_wheel(repository, tmp_path):
    run(sys.executable, "-m", "build", "--no-isolation", "--sdist", "--outdir", tmp_path, repository)
    (sdist,) = tmp_path.glob("*.tar.gz")
    from_sdist = make_venv(tmp_path / "from_sdist", share_dependencies=True)
    # These are the two steps by which pip installs an sdist.
    pip = ["-m", "pip", "--quiet"]
    run(from_sdist / "python", *pip, "wheel", "--no-build-isolation", "--no-deps", "-w", tmp_path, sdist, **BUILDING)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        metadata = archive.read(next(name for name in archive.namelist() if name.endswith("METADATA"))).decode()
    assert "Requires-Dist: torch=={}.{}.*".format(*torch.__version__.split(".")) in metadata
    run(from_sdist / "python", *pip, "install", "--no-deps", "--ignore-installed", wheel)
    check(from_sdist)


def test_git_url_with_an_isolated_build(repository, tmp_path):
    bin_directory = make_venv(tmp_path / "venv", share_dependencies=False)
    # Where pip's own sources lack the CPU build, it would fetch gigabytes of CUDA instead.
    cpu_build = f"torch=={torch.__version__}"
    if run(bin_directory / "pip", "install", "--no-compile", cpu_build, status=None, **BUILDING).returncode != 0:
        pytest.skip(f"pip's configured sources do not have {cpu_build}")
    run(bin_directory / "pip", "install", "--no-compile", f"git+file://{repository}", **BUILDING)
    check(bin_directory)
