"""Each bug is handed in when it is found, with its line and its operator, whatever the program does next."""

import signal
import subprocess
import sys
import textwrap

import pytest
import torch
from helpers import OURS, PRELUDE, runs_under, skip_if_it_cannot_run
from sample_runs import SAMPLES, bugs_of, custom_operator

pytestmark = pytest.mark.simulator

EVERY_BUG = SAMPLES / "every_bug.py"
EXPECTED = [
    ("race", "race", "aclnnExp", "error"),
    ("uninitialized", "uninitialized", "aclnnSin", "error"),
    ("nan", "nan", "aclnnSqrt", "error"),
    ("unfinished copy", "unfinished copy", "aclrtMemcpyAsync", "error"),
    ("custom kernel", "invalid access", "aclnnDouble", "error"),
    ("Triton kernel", "invalid access", "the Triton kernel store_at", "error"),
    ("stale graph address", "stale graph address", "aclnnCos", "error"),
    ("freed memory", "invalid access", "", "error"),
    ("spoiled download", "race", "aclnnInplaceZero", "warning"),
    ("spoiled download", "race", "aclnnInplaceZero", "error"),
    ("device pointer", "device pointer", "", "error"),
]


def test_each_kind_of_bug_is_one_finding():
    pytest.importorskip("triton")
    result, bugs = bugs_of(EVERY_BUG, status=-signal.SIGSEGV, NPU_SIM_CHECK=1, NPU_SIM_CHECK_NAN=1, **custom_operator())
    assert result.stdout == "all were raised\n"
    lines = {f"{EVERY_BUG}:{number}": line for number, line in enumerate(EVERY_BUG.read_text().splitlines(), 1)}
    found = [
        (lines[bug["location"]].split("  # ")[1], bug["cause"].partition(":")[0], bug["subject"], bug["severity"])
        for bug in bugs
    ]
    assert found == EXPECTED


def test_failed_work_is_a_bug_only_if_the_program_never_learns_of_it():
    code = """
    from npu_tools import sim
    x = torch.ones(4, device="npu")
    with sim.fail_operator("aclnnExp", asynchronous=True), pytest.raises(RuntimeError, match="injected"):
        x.exp().cpu()
    with sim.fail_operator("aclnnSin", asynchronous=True):
        x.sin()
    """
    _, [bug] = bugs_of("-c", PRELUDE + textwrap.dedent(code))
    assert bug["cause"].startswith("unnoticed failure") and "aclnnSin failed" in bug["reason"]
    assert (bug["subject"], bug["location"], bug["severity"]) == ("aclnnSin", "<string>:8", "error")


REPLAY = """
import signal, torch, triton, triton.language as tl
signal.signal(signal.SIGINT, signal.default_int_handler)

@triton.jit
def wait_for(flag, offset):
    while tl.load(flag + offset) == 0:
        pass

x, graph = torch.zeros(1, device="npu"), torch.npu.NPUGraph()
with torch.npu.graph(graph):
    wait_for[(1,)](x, {offset})
graph.replay()
"""


def test_a_replayed_kernel_that_nobody_waits_for_is_still_judged(tmp_path):
    pytest.importorskip("triton")
    (tmp_path / "replay.py").write_text(PRELUDE + REPLAY.format(offset=1))
    _, bugs = bugs_of(tmp_path / "replay.py", NPU_SIM_CHECK=1)
    assert [bug["cause"].partition(":")[0] for bug in bugs] == ["invalid access", "unnoticed failure"]


@pytest.mark.parametrize("client", ["npu_backend", pytest.param("torch_npu", marks=pytest.mark.slow)])
def test_ctrl_c_ends_a_replayed_kernel(client, tmp_path):
    pytest.importorskip("triton")
    skip_if_it_cannot_run(client)
    interrupt = "import os, threading\nthreading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()\n"
    (tmp_path / "replay.py").write_text(REPLAY.format(offset=0) + interrupt + "torch.npu.synchronize()\n")
    command = [sys.executable, "-m", "npu_tools", "run", "--client", client, tmp_path / "replay.py"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert result.returncode != 0 and ("KeyboardInterrupt" in result.stderr or "interrupted" in result.stderr)


@pytest.mark.slow
@runs_under("--check", fresh=True)
# torch_npu's make_graphed_callables keeps the autograd nodes of its warm-up, which ran on another stream.
@pytest.mark.filterwarnings("ignore:The AccumulateGrad node's stream")
def test_warming_up_on_placeholders_raises_nothing():
    model = torch.nn.Sequential(torch.nn.Linear(4, 4), torch.nn.Unflatten(1, (2, 2))).npu()
    graphed = torch.npu.make_graphed_callables(model, (torch.randn(2, 4, device="npu"),))
    graphed(torch.ones(2, 4, device="npu")).sum().backward()
    assert model[0].bias.grad.tolist() == [2] * 4
    with pytest.raises(RuntimeError, match="uninitialized"):
        torch.empty(1 << 23, device="npu").sin().cpu()


@pytest.mark.slow
@runs_under("--check --check-nan", clients=OURS, ranks=2)
def test_a_pipeline_that_infers_its_shapes_passes_checked_mode(rank):
    from torch.distributed.pipelining import PipelineStage, ScheduleGPipe

    layer, x = torch.nn.Linear(8, 8).npu(), torch.ones(4, 8, device="npu")
    stage = PipelineStage(layer, rank, 2, torch.device("npu", rank))
    schedule = ScheduleGPipe(stage, 2, loss_fn=torch.nn.functional.mse_loss)
    if rank == 0:
        schedule.step(x)
    else:
        schedule.step(target=x)
    assert layer.weight.grad.isfinite().all() and layer.weight.grad.any()
