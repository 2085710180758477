"""The summary at the end of `npu-backend run` and of `pytest --npu`, and the report that has it as JSON."""

import json
import re
import textwrap

import pytest
from helpers import ROOT, both_clients, run, run_client, skip_if_it_cannot_run

from npu_tools import _not_simulated

pytestmark = pytest.mark.simulator
NEGATE = "import torch\nx = torch.ones(4, dtype=torch.int16).npu()\nprint([(-x).tolist() for _ in range(2)])\n"
NOTHING_RAN = "nothing ran on the npu"


@pytest.fixture
def reported(tmp_path):
    """Runs a program, and gives its result and its report."""

    def start(code, *flags, client="npu_backend", command=("program.py",), **options):
        (tmp_path / "program.py").write_text(textwrap.dedent(code))
        options = {"cwd": tmp_path, "NPU_BACKEND_FALLBACK": "allow"} | options
        result = run_client(client, *command, flags=["--report", "report.json", *flags], **options)
        return result, json.loads((tmp_path / "report.json").read_text())

    return start


def chips_in_the_verdict(text):
    (chips,) = re.findall(r"would run on ([\w, ]*)", text)
    return chips.split(", ")


@both_clients
def test_with_no_chip_a_refused_call_runs_and_is_listed(reported, client, tmp_path):
    result, report = reported(NEGATE, "--strict", client=client)
    assert result.stdout == f"{[[-1] * 4] * 2}\n"
    assert re.search(
        r"a 910B would refuse:\n.*program.py:3: aclnnNeg \(2 times\): .*int16.*\n +source: \w", result.stderr
    )
    assert chips_in_the_verdict(result.stderr) == report["runs_on"] and "910B" not in report["runs_on"]
    (refusal,) = report["refused"]
    assert "910B" in refusal["chips"] and "int16" in refusal["reason"] and refusal["source"] in result.stderr
    assert (refusal["location"], refusal["count"], refusal["raised"]) == (f"{tmp_path}/program.py:3", 2, False)
    (memory,) = report["memory"]
    assert memory["device"] == 0 and 0 < memory["peak_allocated"] <= memory["peak_reserved"] < memory["capacity"]


@both_clients
def test_with_a_chip_it_is_an_error(reported, client):
    result, report = reported(NEGATE, "--chip", "a2", client=client, status=1)
    assert "refused by the 910B profile" in result.stderr and "would not run on 910B" in result.stderr
    assert (report["chip"], report["runs_on"], report["fallbacks"]) == ("910B", [], {})
    assert [(refusal["operator"], refusal["raised"]) for refusal in report["refused"]] == [("aclnnNeg", True)]


def test_the_variable_alone_leaves_the_fallback(reported, tmp_path):
    result, report = reported(NEGATE, NPU_SIM_CHIP="910B")
    assert result.stdout == f"{[[-1] * 4] * 2}\n" and report["runs_on"] == []
    assert list(report["fallbacks"].values()) == [{"count": 2, "location": f"{tmp_path}/program.py:3"}]


def test_the_docs_show_a_real_summary(reported, tmp_path):
    page = (ROOT / "docs/testing-ascend-code.md").read_text()
    program, summary = re.search(r"```py\n(.*?)```\s+```text\n(.*?)```", page, re.DOTALL).groups()
    assert reported(program)[0].stderr.replace(f"{tmp_path}/program", "negate") == summary


def test_children_add_up_to_one_summary(reported):
    code = """
        import multiprocessing, subprocess, sys, torch

        def work(device):
            torch.ones(2, dtype=torch.bfloat16, device=f"npu:{device}").lgamma()

        if sys.argv[1:]:
            work(2)
        else:
            subprocess.run([sys.executable, __file__, "child"], check=True)
            for device in (1, None, 0):
                # The last child is a copy of a process that has counts of its own.
                work(1) if device is None else None
                child = multiprocessing.get_context("fork").Process(target=work if device else int, args=(1,))
                child.start(), child.join()
    """
    result, report = reported(code)
    assert chips_in_the_verdict(result.stderr) == ["910B", "910C"] and "refuse" not in result.stderr
    assert re.findall(r"aten::lgamma.out +(\d+)", result.stderr) == ["3"]
    assert [memory["device"] for memory in report["memory"]] == [1, 2]
    assert {chip for refusal in report["refused"] for chip in refusal["chips"]} == {"910A", "310P"}


def test_a_scripts_commands_add_up_to_one_report(reported):
    script = "python -c pass && python program.py && cd / && python $OLDPWD/program.py"
    result, report = reported(NEGATE, command=["sh", "-c", script])
    assert [refusal["count"] for refusal in report["refused"]] == [4] and NOTHING_RAN not in result.stderr


@pytest.mark.parametrize(
    ("client", "code"), [("npu_backend", "pass"), ("torch_npu", "import torch; torch.ones(2) + 1")]
)
def test_a_warning_if_nothing_ran(reported, client, code):
    result, report = reported(code, client=client)
    assert NOTHING_RAN in result.stderr and "would run" not in result.stderr and not report["used_npu"]


def test_no_warning_if_a_child_could_not_tell(reported):
    child = "import os, torch; torch.ones(1).npu() + 1; os._exit(0)"
    assert reported(f"import subprocess; subprocess.run(['python', '-c', {child!r}], check=True)")[0].stderr == ""


@pytest.mark.parametrize(
    ("flags", "status", "message"),
    [
        (["--chip", "911"], 2, "--chip: '911' is not a chip; it accepts 910B or A2, 910C or A3, 910A, 310P"),
        (["--cann", "7"], 2, "--cann: '7' is not a known toolkit; it accepts .*8.2.RC1"),
        (["--report", "no/such.json"], 1, "cannot write the report to no/such.json: No such file"),
        (["--report", "."], 1, "needs a regular file"),
    ],
)
def test_bad_flags(flags, status, message, tmp_path):
    assert re.search(message, run("npu-backend", "run", *flags, "true", status=status, cwd=tmp_path).stderr)


SUITE = """
import torch

def test_fine(npu_device):
    assert torch.ones(2, device=npu_device).sum().item() == 2

def test_negate(npu_device):
    assert (-torch.ones(1, dtype=torch.int16).to(npu_device)).item() == -1
"""


@pytest.mark.parametrize(
    ("command", "failures"),
    [
        ("pytest -n 1", 0),
        ("pytest --npu-chip 910B", 1),
        ("npu-backend run --client torch_npu pytest --npu-chip 910B", 1),
    ],
)
def test_in_pytest(command, failures, tmp_path):
    skip_if_it_cannot_run("torch_npu" if "torch_npu" in command else "npu_backend")
    (tmp_path / "test_it.py").write_text(SUITE)
    result = run(*command.split(), "--npu-report", "report.json", cwd=tmp_path, status=failures)
    assert f"{2 - failures} passed" in result.stdout and "npu-backend:" not in result.stderr
    assert re.search(r"a 910B would refuse:\n.*test_it.py:8: aclnnNeg: ", result.stdout)
    report = json.loads((tmp_path / "report.json").read_text())
    assert [refusal["raised"] for refusal in report["refused"]] == [bool(failures)] and len(report["memory"]) == 1


def test_pytest_warns_if_nothing_ran_and_names_a_bad_option(tmp_path):
    (tmp_path / "test_it.py").write_text("def test_it(): pass")
    assert NOTHING_RAN in run("pytest", "--npu", cwd=tmp_path).stdout
    assert "--npu-chip: 'x' is not a chip" in run("pytest", "--npu-chip", "x", cwd=tmp_path, status=4).stderr


LACKING = "import torch, torch_npu\ndef test_it(): torch_npu.npu_sim_exponential_(torch.ones(4).npu())\n"


@pytest.mark.parametrize(
    "command", [["-c", "import test_it; test_it.test_it()"], ["pytest", "--npu"]], ids=["run", "pytest"]
)
def test_under_torch_npu_the_simulator_owns_up(command, tmp_path):
    (tmp_path / "test_it.py").write_text(LACKING)
    result = run_client("torch_npu", *command, cwd=tmp_path, status=1)
    assert "the simulator lacks aclnnSimThreadExponential" in (result.stdout if "pytest" in command else result.stderr)


@pytest.mark.parametrize(
    ("message", "toolkit", "expected"),
    [
        ("aclnnSvd or aclnnSvdGetWorkspaceSize not in libopapi.so", "8.2.RC1", "aclnnSvd came with CANN 9.0.0"),
        ("aclnnNew and aclnnNewGetWorkspaceSize not in libopapi.so", "8.2.RC1", "the simulator lacks aclnnNew:"),
        ("aclnnNewV5 support A8W4, please upgrade CANN.", "", "the simulator lacks aclnnNewV5:"),
        ("Please try to update the version of CANN.", "", "the simulator lacks what this call needs"),
        ("Failed to find function aclrtNew", "", "the simulator lacks aclrtNew:"),
        ("call aclnnMm failed, error code is 161002", "", None),
    ],
)
def test_which_errors_are_explained(message, toolkit, expected, monkeypatch):
    monkeypatch.setenv("NPU_SIM_CANN", toolkit)
    error = ValueError("a library's own")
    error.__cause__ = RuntimeError(message)
    line = _not_simulated.explain(error)
    assert line.startswith(expected) if expected else line is None
