"""Ascend programs, unchanged: the torch_npu alias, and the pytest plugin."""

import importlib.util
import json
import re
import shutil
import textwrap

import pytest
import torch
from helpers import (
    OURS,
    OURS_FIRST,
    QUICK_COMPILE,
    ROOT,
    THEIRS,
    forked_python,
    in_a_fresh_process,
    only_torch_2_13,
    ours_first,
    run,
    run_client,
    run_function,
    runs_under,
)

from npu_tools._alias import wheel_names

pytestmark = pytest.mark.simulator
PROGRAMS = ROOT / "test/programs"


@in_a_fresh_process()
def test_the_alias_is_off_until_asked():
    assert importlib.util.find_spec("torch_npu") is None
    import npu_backend

    npu_backend.alias_torch_npu()
    import torch_npu.npu.amp

    assert torch_npu.npu is torch.npu and torch_npu.npu.amp is torch.npu.amp
    torch.npu.set_compile_mode(jit_compile=False)
    torch.npu.config.allow_internal_format = False
    with pytest.warns(match="not simulated"):
        torch.npu.set_compile_mode(jit_compile=True)

    weight = torch.ones(2, device="npu", requires_grad=True)
    weight.sum().backward()
    torch_npu.optim.NpuFusedAdamW([weight], lr=0.5, weight_decay=0).step()
    assert weight.tolist() == pytest.approx([0.5, 0.5], abs=1e-5)

    assert not hasattr(torch_npu, "npu_nms_v4")
    with pytest.raises(AttributeError, match=r"^module 'torch_npu' has no attribute 'nonsense'$"):
        torch_npu.nonsense  # noqa: B018
    with pytest.raises(AttributeError, match="--client torch_npu"):
        torch_npu.npu_linear  # noqa: B018
    with pytest.raises((AttributeError, ImportError), match="--client torch_npu"):
        from torch_npu import npu_linear  # noqa: F401


@ours_first
@pytest.mark.parametrize("order", ["torch_npu, torch", "torch, torch_npu"])
def test_import_order(client, order):
    assert run_client(client, "python", "-c", f"import {order}; print(torch.ones(1).npu().item())").stdout == "1.0\n"


@only_torch_2_13("the alias follows torch_npu 2.13")
def test_the_alias_matches_the_wheel():
    ours, theirs = (
        json.loads(
            run_client(client, *forked_python(client), PROGRAMS / "torch_npu_surface.py").stdout.splitlines()[-1]
        )
        for client in ("npu_backend", "torch_npu")
    )
    assert ours["signatures"] == theirs["signatures"]
    assert len(ours["schemas"]) > 11 and set(ours["schemas"]) - set(theirs["schemas"]) == set()
    assert wheel_names._table("names") == theirs["names"]


def test_the_page_of_operators_by_client_is_current():
    assert (
        run(*forked_python(), ROOT / "tools/clients_page.py").stdout
        == (ROOT / "docs/torch-npu-operators.md").read_text()
    )


@runs_under(clients=OURS_FIRST)
def test_assert_rtol_equal():
    from torch_npu.testing.testcase import TestCase

    same, x = TestCase().assertRtolEqual, torch.tensor([0, 1000, 5.0])
    same(x.npu(), x * 1.00001)
    for wrong in (x * 1.01, x * float("nan"), x[:2]):
        with pytest.raises(AssertionError):
            same(x.npu(), wrong)


@runs_under(clients=OURS)
@runs_under("--chip 910B", clients=THEIRS, slow=True)
def test_float64_repeat_interleave_is_refused_or_right(client):
    """ATen makes it of a view and a copy, where torch_npu calls the operator that a card refuses."""
    x = torch.ones(1, 2, dtype=torch.float64).npu()
    if client == "npu_backend":
        assert x.repeat_interleave(2, dim=1).tolist() == [[1] * 4]
        return
    with pytest.raises(RuntimeError, match=r"is float64.*accepts float16"):
        x.repeat_interleave(2, dim=1).tolist()


@pytest.mark.slow
def test_an_extension_that_names_only_torch_npu(tmp_path):
    project = shutil.copytree(
        ROOT / "examples/pybind_extension", tmp_path / "p", ignore=shutil.ignore_patterns("build")
    )
    (project / "npu_add/__init__.py").write_text("import torch_npu\nfrom npu_add import ops\n")
    (project / "setup.py").write_text(
        (project / "setup.py")
        .read_text()
        .replace(
            "from npu_backend.cpp_extension import BuildExtension, NpuExtension",
            "from torch.utils.cpp_extension import BuildExtension\n"
            "from torch_npu.utils.cpp_extension import NpuExtension",
        )
    )
    (project / "test/test_add.py").write_text(
        textwrap.dedent("""
            import numpy, npu_add
            from torch_npu.testing.common_utils import create_common_tensor
            from torch_npu.testing.testcase import TestCase, run_tests

            class TestAdd(TestCase):
                def test_add(self):
                    x, on_npu = create_common_tensor([numpy.float16, 2, [8, 2048]], -1, 1)
                    self.assertRtolEqual(npu_add.ops.add(on_npu, on_npu), x + x)

            run_tests()
        """)
    )
    assert "Ran 1 test" in run_client("npu_backend", project / "build_and_run.sh", CI="true", **QUICK_COMPILE).stderr


SUITE = """
import torch, torch_npu

def test_native(npu_device):
    assert torch.npu.device_count() == 3 and (torch.ones(1, device=npu_device) + 1).item() == 2

def test_zeta(npu_device):
    for _ in range(2):
        torch.special.zeta(torch.ones(1, device=npu_device), 2)
"""


@pytest.mark.parametrize("workers", [0, 1])
def test_the_pytest_plugin(tmp_path, workers):
    (tmp_path / "conftest.py").write_text("import torch_npu")
    (tmp_path / "test_it.py").write_text(SUITE)
    command = ["pytest", "-n", workers, "--npu", "--npu-devices", 3]
    output = run(*command, cwd=tmp_path, NPU_BACKEND_FALLBACK=None).stdout
    assert "fell back to the CPU 2 times at test_it.py:9, from test_it.py::test_zeta" in " ".join(output.split())
    assert (
        "1 failed, 1 passed" in run(*command, "--npu-strict", cwd=tmp_path, status=1, NPU_BACKEND_FALLBACK=None).stdout
    )


def test_the_plugin_is_inert_unless_asked(tmp_path):
    tests = "import sys\ndef test_quiet(): assert 'torch' not in sys.modules\ndef test_device(npu_device): assert False"
    (tmp_path / "test_it.py").write_text(tests)
    output = run("pytest", cwd=tmp_path).stdout
    assert "1 passed, 1 skipped" in output and "fell back" not in output


def test_run_ends_with_the_ops_that_fell_back():
    def program():
        x = torch.ones(1).npu().requires_grad_()
        y = x.lgamma()
        y.backward()

    printed = run_function(program, client="npu_backend", flags=(), NPU_BACKEND_FALLBACK="allow").stderr
    line = program.__code__.co_firstlineno
    assert re.search(rf"aten::lgamma.out[^/]*\S*test_ecosystem.py:{line + 2}\b", printed), printed
    assert re.search(rf"aten::digamma.out[^/]*\S*test_ecosystem.py:{line + 2}\b", printed), printed
