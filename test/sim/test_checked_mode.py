"""How checked mode ends a program, and what it lets pass. test_checked_bugs.py has the kinds of bug."""

import ctypes
import faulthandler
import re
import signal

import pytest
import torch
from helpers import (
    OURS,
    ROOT,
    forked_python,
    run,
    run_client,
    run_function,
    runs_under,
)

from npu_tools import sim

pytestmark = pytest.mark.simulator
EXAMPLES = re.findall(
    r"```py\n(# (\w+\.py)\n.*?)```\s+```text\n(.*?)```", (ROOT / "docs/debugging.md").read_text(), re.S
)
PYTEST = ["python", "-m", "pytest", "-q", "-p", "no:cacheprovider"]


@pytest.mark.slow
def test_models_and_amp_raise_no_alarm():
    skipped = "not torch_npu and not example and not sgd"  # the first two run in checked mode already
    skipped += " and not (overflowing_step and True)"  # torch_npu's scaler refuses a fused optimizer
    run(*PYTEST, "--npu-check", "test_models.py", "test_amp.py", "-k", skipped, cwd=ROOT / "test/ops")


@pytest.mark.parametrize(("program", "name", "message"), EXAMPLES, ids=[example[1] for example in EXAMPLES])
def test_the_docs_show_real_messages(program, name, message, tmp_path):
    (tmp_path / name).write_text(program)
    result = run_client(
        "npu_backend", *forked_python(), name, flags=("--check", "--check-nan"), cwd=tmp_path, status=None
    )
    printed = re.sub(r"0x\w+", "0x7f0000000000", result.stderr.replace(f"{tmp_path}/", ""))
    assert result.returncode != 0 and message in printed, printed


def test_a_touch_in_the_last_statement_still_fails_the_program():
    def program():
        host = torch.ones(4).pin_memory()
        x = host.to("npu", non_blocking=True)
        host.numpy()[0] = 2
        return host, x

    assert "unfinished copy" in run_function(program, NPU_SIM_CHECK=1, status=1).stderr


def test_a_device_pointer_is_reported_in_every_mode_and_past_pytest(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import ctypes, faulthandler, torch\n"
        "def test_it():\n"
        "    x = torch.ones(1, device='npu')\n"
        "    faulthandler.disable(), faulthandler.enable(2)\n"
        "    ctypes.string_at(x.data_ptr(), 4)\n"
    )
    (tmp_path / "late.py").write_text((tmp_path / "test_it.py").read_text() + "test_it()")
    printed = run_client(
        "torch_npu", *forked_python("torch_npu"), "late.py", cwd=tmp_path, status=-signal.SIGSEGV
    ).stderr
    assert re.search(r"device pointer.*\n.*late.py:5\n.*Fix", printed)
    (tmp_path / "test_it.py").write_text(
        (tmp_path / "test_it.py").read_text().replace("faulthandler.disable(), ", "# ")
    )
    assert "device pointer" in run(*PYTEST, "--npu", cwd=tmp_path, status=-signal.SIGSEGV).stderr


def test_other_faults_go_on_to_the_previous_handler():
    def program():
        faulthandler.enable()
        torch.ones(1, device="npu")
        ctypes.string_at(8, 4)

    printed = run_function(program, NPU_SIM_CHECK=1, status=-signal.SIGSEGV).stderr
    assert "Fatal Python error: Segmentation fault" in printed and "device pointer" not in printed


@runs_under(clients=OURS)
def test_finding_nans_within_a_block():
    x = torch.zeros(2, device="npu")
    with pytest.raises(RuntimeError, match="made by aclnnDiv"), sim.check_nan():
        x / x
    assert (x / x).isnan().all()


@runs_under("--check", clients=OURS)
def test_an_operator_that_ignores_what_is_unwritten_and_many_pinned_buffers():
    def partly(*shape):
        x = torch.empty(shape, device="npu")
        x[0] = 1
        return x

    upper = partly(2, 2).fill_diagonal_(1)
    assert upper.trace().item() == 2
    assert torch.linalg.solve_triangular(upper, torch.ones(2, 1).npu(), upper=True).tolist() == [[0], [1]]
    assert torch.nn.functional.nll_loss(partly(2, 3), torch.tensor([0, -100]).npu()).item() == -1
    for use in (torch.sum, torch.max, torch.isnan, lambda x: x * 0, lambda x: x > 5):
        with pytest.raises(RuntimeError, match="uninitialized"):
            use(partly(2, 3))

    kept = [torch.empty(4, pin_memory=True).fill_(i) for i in range(40_000)]
    assert kept[-1].npu().sum().item() == 4 * 39_999
