"""What several test files share."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import torch

import npu_backend  # noqa: F401  (registers the device)
from npu_tools._clients import wheel_install

ROOT = Path(__file__).parent.parent
PRELUDE = "import pytest, torch, npu_backend\n"
QUICK_COMPILE = {"CFLAGS": "-O0 -g0", "CXXFLAGS": "-O0 -g0"}
TWO_RANKS = "torchrun", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"

two_devices = pytest.mark.skipif(torch.npu.device_count() < 2, reason="needs two devices")


def only_torch_2_13(reason):
    return pytest.mark.skipif(not torch.__version__.startswith("2.13."), reason=reason)


def run(*command, status=0, cwd=None, timeout=300, **variables):
    """Runs a command with these variables set (None unsets one). Checks the exit status unless `status` is None."""
    bin_first = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    environment = {**os.environ, "PATH": bin_first, **variables}
    result = subprocess.run(
        [str(part) for part in command],
        env={name: str(value) for name, value in environment.items() if value is not None},
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=timeout,
    )
    assert status is None or result.returncode == status, f"exit {result.returncode}\n{result.stdout}\n{result.stderr}"
    return result


def run_python(code, prelude=PRELUDE, **options):
    return run(sys.executable, "-c", prelude + textwrap.dedent(code), **options)


def assert_matches(on_npu, on_cpu, **options):
    assert on_npu.device.type == "npu"
    torch.testing.assert_close(on_npu.cpu(), on_cpu, equal_nan=True, **options)


def operators_in(calls):
    """The aclnn operators that a trace launched."""
    return [c["call"] for c in calls if c["call"].startswith("aclnn") and not c["call"].endswith("GetWorkspaceSize")]


both_clients = pytest.mark.parametrize("client", ["npu_backend", "torch_npu"])
# The same for a long test, of which `make test` runs only the first.
ours_first = pytest.mark.parametrize("client", ["npu_backend", pytest.param("torch_npu", marks=pytest.mark.slow)])


def skip_if_it_cannot_run(client):
    try:
        if client == "torch_npu":
            wheel_install.path_entries()
    except wheel_install.UnsuitableTorch as error:
        pytest.skip(str(error).partition(". Run:")[0])


def run_client(client, *command, flags=("--strict",), **options):
    skip_if_it_cannot_run(client)
    return run("npu-backend", "run", "--client", client, *flags, *command, **options)


def run_code(client, code, **options):
    return run_client(client, "python", "-c", "import pytest, torch\n" + textwrap.dedent(code), **options)


def run_cases(client, *files, **options):
    """Runs pytest on files of test/programs, in a process of that client."""
    command = "python", "-m", "pytest", "-q", "-p", "no:cacheprovider", *files
    return run_client(client, *command, cwd=ROOT / "test/programs", **options)
