"""What several test files share. It can be imported under either client."""

import sys
import textwrap
from pathlib import Path

import pytest
import torch
from harness.environments import BOTH, OURS, OURS_FIRST, THEIRS, runs_under  # noqa: F401
from harness.functions import in_a_fresh_process, run_function  # noqa: F401
from harness.processes import forked_python, run, run_client, skip_if_it_cannot_run  # noqa: F401

if not hasattr(torch, "npu"):
    import npu_backend  # noqa: F401  (registers the device)

ROOT = Path(__file__).parent.parent
PRELUDE = "import pytest, torch, npu_backend\n"
QUICK_COMPILE = {"CFLAGS": "-O0 -g0", "CXXFLAGS": "-O0 -g0"}
TWO_RANKS = "torchrun", "--standalone", "--local-addr=127.0.0.1", "--nproc-per-node=2"
# Whether this process has our backend. A test's `runs_under` says which clients it is for.
IS_OURS = "npu_backend" in sys.modules

two_devices = pytest.mark.skipif(IS_OURS and torch.npu.device_count() < 2, reason="needs two devices")
both_clients = pytest.mark.parametrize("client", BOTH)
ours_first = pytest.mark.parametrize("client", OURS_FIRST)


class _TorchNpu:
    """Stands for the module, which the process that collects a test cannot import."""

    def __getattr__(self, name):
        if "torch_npu" not in sys.modules:
            raise AttributeError(f"torch_npu.{name} is there only in a test that is marked runs_under")
        return getattr(sys.modules["torch_npu"], name)


torch_npu = _TorchNpu()


# conda's torch keeps most of its headers with the environment's.
PROFILES_KERNELS = all(
    any(Path(root, "include", header).exists() for root in (torch.__path__[0], sys.prefix))
    for header in ("kineto/libkineto.h", "torch/csrc/profiler/standalone/privateuse1_profiler.h")
)


def only_torch_2_13(reason):
    return pytest.mark.skipif(not torch.__version__.startswith("2.13."), reason=reason)


def run_python(code, prelude=PRELUDE, **options):
    return run(sys.executable, "-c", prelude + textwrap.dedent(code), **options)


def assert_matches(on_npu, on_cpu, **options):
    assert on_npu.device.type == "npu"
    torch.testing.assert_close(on_npu.cpu(), on_cpu, equal_nan=True, **options)


def operators_in(calls):
    """The aclnn operators that a trace launched."""
    return [c["call"] for c in calls if c["call"].startswith("aclnn") and not c["call"].endswith("GetWorkspaceSize")]
