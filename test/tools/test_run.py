"""`npu-backend run`, and torch_npu on the simulator."""

import importlib.metadata
import os
import sys
import sysconfig
from pathlib import Path

import pytest
import torch
from helpers import both_clients, ours_first, run, run_client, run_function, runs_under, skip_if_it_cannot_run

from npu_tools import _locations

pytestmark = pytest.mark.simulator
WHO = "import sys, torch; print(torch.npu.__name__, torch.npu.device_count(), (torch.ones(1).npu() + 1).item())"
EXPECTED = {"npu_backend": "npu_backend.npu 3 2.0\n", "torch_npu": "torch_npu.npu 3 2.0\n"}
IN_A_CHILD = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {WHO!r}], check=True)"


@both_clients
def test_children_inherit_the_client(client):
    assert run_client(client, "python", "-c", IN_A_CHILD, flags=["--devices", 3]).stdout == EXPECTED[client]


def test_arguments_and_exit_status(tmp_path):
    (tmp_path / "program.py").write_text("import sys; print(sys.argv[1:]); sys.exit(7)")
    for start in (["program.py"], ["-m", "program"], ["--", "python", "program.py"]):
        result = run("npu-backend", "run", *start, "--strict", "-m", "a b", "--", "-h", status=7, cwd=tmp_path)
        assert result.stdout == "['--strict', '-m', 'a b', '--', '-h']\n"
    assert "cannot run no-such" in run("npu-backend", "run", "no-such", status=127).stderr
    assert "nothing to run" in run("npu-backend", "run", status=1).stderr
    assert "from 1 to 64" in run("npu-backend", "run", "--devices", "0", "true", status=2).stderr


def test_an_existing_sitecustomize_still_runs(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('mine')")
    assert run("npu-backend", "run", "python", "-c", "", PYTHONPATH=tmp_path).stdout.splitlines()[-1] == "mine"


@ours_first
def test_strict(client):
    def program():
        print(torch.special.bessel_j0(torch.zeros(1).npu()).item())

    assert run_function(program, client=client, flags=[], NPU_BACKEND_FALLBACK=None).stdout == "1.0\n"
    assert "bessel_j0" in run_function(program, client=client, status=1, NPU_BACKEND_FALLBACK=None).stderr


@runs_under("--chip 910B")
def test_float64_matmul_fails_as_on_a_card():
    x = torch.ones(2, 2, dtype=torch.float64).npu()
    with pytest.raises(RuntimeError, match=r"(?s)aclnnMm.*is float64.*accepts float16, bfloat16, float32"):
        torch.mm(x, x)
    with pytest.raises(RuntimeError, match=r"(?s)aclnnGather.*is complex128"):
        torch.ones(2, dtype=torch.complex128).npu().gather(0, torch.tensor([0]).npu())
    assert (x + x).tolist() == [[2, 2], [2, 2]]


def test_what_is_not_simulated_is_named():
    def program():
        torch.ones(1).npu()
        torch.npu.init_dump()  # it ignores the status
        torch.npu.set_compile_mode(jit_compile=True)
        print((torch.ones(2).npu() * torch.ones(2).npu()).cpu())

    result = run_function(program, client="torch_npu", status=None)
    summary = result.stderr.partition("- npu-backend -")[2]
    assert "aclmdlInitDump is not simulated; it is part of the vendor's profiler" in summary
    assert result.returncode != 0 and result.stdout == "" and "legacy operator Mul is not simulated" in summary


@ours_first
def test_torch_npu_installed_in_the_ordinary_way(client, tmp_path):
    """In this environment, plain `import torch` fails for want of a toolkit."""
    skip_if_it_cannot_run("torch_npu")
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path)
    packages = Path(sysconfig.get_path("purelib", vars={"base": tmp_path}))
    (packages / "outer.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})")
    for entry in _locations.client().iterdir():
        os.symlink(entry, packages / entry.name)
    python = tmp_path / "bin/python"
    assert "torch_npu" in run(python, "-c", "import torch", status=1).stderr
    command = [python, "-m", "npu_tools", "run", "--client", client, "--devices", 3, python, "-c", IN_A_CHILD]
    assert run(*command).stdout == EXPECTED[client]


@pytest.mark.parametrize("command", [["install-client"], ["run", "--client", "torch_npu", "true"]])
def test_a_torch_with_another_pybind11_is_refused(command, tmp_path):
    skip_if_it_cannot_run("torch_npu")
    (tmp_path / "torch/lib").mkdir(parents=True)
    (tmp_path / "torch/__init__.py").touch()
    (tmp_path / "torch/version.py").write_text(f"__version__ = {importlib.metadata.version('torch')!r}")
    (tmp_path / "torch/lib/libtorch_python.so").write_text("__pybind11_internals_v4_gcc_libstdcpp__")
    error = run("npu-backend", *command, status=1, PYTHONPATH=tmp_path).stderr
    assert "and this torch with 4. It needs PyTorch's own build" in error and "+cpu --index-url" in error


@pytest.mark.parametrize("command", [["install-client"], ["run", "--client", "torch_npu", "true"]])
def test_a_cuda_build_of_torch_is_refused(command, tmp_path):
    (tmp_path / "torch").mkdir()
    (tmp_path / "torch/__init__.py").touch()
    (tmp_path / "torch/version.py").write_text("__version__ = '2.13.0'\ncuda = '13.0'")
    assert "pip install torch==2.13.0+cpu" in run("npu-backend", *command, status=1, PYTHONPATH=tmp_path).stderr
