"""From `op new` to a call under either client, as docs/custom-operators.md tells it."""

import importlib
import re
import sys
import sysconfig
from pathlib import Path

import pytest
import torch
from helpers import (
    ROOT,
    both_clients,
    run,
    run_function,
)

pytestmark = pytest.mark.simulator
PAGE = (ROOT / "docs/custom-operators.md").read_text()
# Its first element chooses its fault.
FAULTY = """
#include <npusim_op.h>
using namespace npusim::op;
void check_add_custom(Arguments) {}
void compute_add_custom(Arguments arguments) {
  float *x = static_cast<float*>(arguments[0].tensor().data), *out = static_cast<float*>(arguments[2].tensor().data);
  const int fault = static_cast<int>(x[0]);
  for (int i = 0; i < (fault == 2 ? 3 : 4); ++i) out[i] = (fault == 1 ? out[i] : 0) + x[i];
  if (fault == 3) out[4] = 1;
  if (fault == 4) x[2] = 0;
  if (fault == 5) out[3] = x[4];
}
"""


def use_it(compiler):
    importlib.import_module("add_custom")
    add = torch.ops.customize.add_custom
    x, y = torch.randn(5, 8), torch.randn(8, 5).T
    a, b = x.npu(), y.npu()
    for _ in range(50):  # in order with the client's own work
        a = add(a * 2, b) - a - b
    torch.testing.assert_close(a.cpu(), x, rtol=1e-4, atol=1e-4)

    assert set(torch.library.opcheck(add, (a, b)).values()) == {"SUCCESS"}
    compiled = torch.compile(lambda a, b: add(a, b).relu(), fullgraph=True, backend=compiler)
    torch.testing.assert_close(compiled(a, b), (a + b).relu())
    with pytest.raises(NotImplementedError, match="has no gradient"):
        add(a.clone().requires_grad_(), b).sum().backward()
    with pytest.raises(RuntimeError, match=r"x is float32 .5, 8., y is float16 .5, 8..*dtypes accepted"):
        add(a, b.half())
    with pytest.raises(RuntimeError, match="y is on cpu"):
        add(a, y)

    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        total = add(a + 1, b)
    a.zero_()
    graph.replay()
    torch.testing.assert_close(total.cpu(), y + 1)


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """Follows the page in an environment of its own. Gives the project, and where pip has put it."""
    folder = tmp_path_factory.mktemp("road")
    run(sys.executable, "-m", "venv", "--without-pip", folder / "venv")
    packages = Path(sysconfig.get_path("purelib", vars={"base": folder / "venv"}))
    (packages / "outer.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})")
    commands = re.search(r"```sh\n(npu-backend op new AddCustom\n.*?)```", PAGE, re.DOTALL)[1]
    (folder / "call.py").write_text(re.search(r"```py\n(# call.py\n.*?)```", PAGE, re.DOTALL)[1])
    python = folder / "venv/bin/python"
    own = f'pip() {{ {python} -m pip "$@"; }}; npu-backend() {{ {python} -m npu_tools "$@"; }}\n'
    assert run("bash", "-ec", own + commands, cwd=folder).stdout.endswith("tensor([3., 3., 3., 3.])\n")
    return folder / "AddCustom", packages


@both_clients
def test_an_installed_project(client, installed):
    run_function(use_it, "aot_eager", client=client, PYTHONPATH=installed[1], flags=("--strict", "--check"))


@pytest.mark.slow
@both_clients
def test_it_is_skipped_in_a_dry_run_and_compiled_by_inductor(client, installed):
    def program():
        importlib.import_module("add_custom")
        x = torch.ones(1 << 30, device="npu")
        print(torch.ops.customize.add_custom(x, x)[0].item())

    # The kernel would give 2, and the stand-in is 1.
    assert run_function(program, client=client, PYTHONPATH=installed[1], flags=["--dry"]).stdout == "1.0\n"
    if client == "npu_backend":
        run_function(use_it, "inductor", client=client, PYTHONPATH=installed[1])


def test_checked_mode_checks_a_reference_kernel(installed, tmp_path):
    run("npu-backend", "op", "new", "AddCustom", "--kernel", "cpu", cwd=tmp_path)
    (tmp_path / "AddCustom/op_kernel/add_custom.cpp").write_text(FAULTY)
    package = run("npu-backend", "op", "build", tmp_path / "AddCustom").stdout.strip()
    run(package, f"--install-path={tmp_path}")

    def program():
        importlib.import_module("add_custom")

        def call(fault):
            return torch.ops.customize.add_custom(*[torch.full([4], float(fault), device="npu")] * 2).tolist()

        assert call(9) == [9] * 4
        for fault, report in enumerate(
            [
                "reads an output.*element 0 of argument 3 .out.",
                "leaves an output unwritten.*element 3 of argument 3 .out.",
                "writes out of bounds.*element 4 of argument 3 .out.",
                "writes to an input.*element 2 of argument 1 .x.",
                "read out of bounds.*element 3 of argument 3 .out.",
            ],
            1,
        ):
            with pytest.raises(RuntimeError, match=f"(?s){report}.*aclnnAddCustom, at .*test_installed_operators"):
                call(fault)

    variables = {"PYTHONPATH": installed[1], "ASCEND_CUSTOM_OPP_PATH": tmp_path / "vendors/customize"}
    run_function(program, NPU_SIM_CHECK=1, **variables)

    whole = Path(package).read_bytes()
    for length in (40, whole.index(b"set -e") + 7, whole.index(b"\npython3") + 1, len(whole) - 9):
        (tmp_path / "cut.run").write_bytes(whole[:length])
        assert run("sh", tmp_path / "cut.run", f"--install-path={tmp_path}/cut", status=None).returncode != 0
