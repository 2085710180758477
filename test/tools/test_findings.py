"""Whatever a process of a run learns reaches the verdict, whatever the program does next."""

import contextlib
import multiprocessing
import os
import signal
import subprocess
import sys

import pytest
import torch
from helpers import both_clients, ours_first, run_client
from judging import judge, line_of, negate, write_module

from npu_tools._clients.wheel import Wheel

pytestmark = pytest.mark.simulator
NEGATE = "import torch; (-torch.ones(2, dtype=torch.int16).npu()).cpu()"


def negate_twice():
    x = torch.ones(2, dtype=torch.int16, device="npu")
    print([(-x).tolist() for _ in range(2)])


@both_clients
def test_with_no_chip_a_refused_call_runs_and_fails_the_verdict(client, tmp_path):
    result, report = judge(negate_twice, tmp_path, "--strict", client=client)
    assert result.stdout == "[[-1, -1], [-1, -1]]\n"
    assert result.stderr.splitlines()[-1].startswith("FAIL on a 910B: a 910B would refuse 2 calls. Judged through ")
    assert (report["verdict"], report["chip"], report["runs_on"]) == ("fail", None, [])
    (refusal,) = report["refused"]
    assert "910B" in refusal["chips"] and "int16" in refusal["reason"] and "API pages" in refusal["source"]
    assert (refusal["location"], refusal["count"], refusal["raised"]) == (line_of(negate_twice, "-x"), 2, False)
    (memory,) = report["memory"]
    assert memory["device"] == 0 and 0 < memory["peak_allocated"] <= memory["peak_reserved"] < memory["capacity"]


def convolve_float64():
    x = torch.ones(1, 1, 4, 4, dtype=torch.float64).npu()
    torch.nn.functional.conv2d(x, x).cpu()


def exchange_strided_tensors():
    torch.distributed.init_process_group("hccl", store=torch.distributed.HashStore(), rank=0, world_size=1)
    sent, received = torch.ones(2, 4, 3, device="npu").mT
    torch.distributed.all_to_all_single(received, sent)
    torch.distributed.destroy_process_group()


@pytest.mark.parametrize("program", [convolve_float64, exchange_strided_tensors])
def test_a_call_that_breaks_two_rows_of_one_limit_is_counted_once(program, tmp_path):
    report = judge(program, tmp_path, "--strict")[1]
    assert report["reasons"] == ["a 910B would refuse 1 call"]


@both_clients
def test_with_a_chip_it_is_an_error(client, tmp_path):
    result, report = judge(negate, tmp_path, "--chip", "a2", client=client, status=1)
    assert "refused by the 910B profile" in result.stderr
    assert (report["verdict"], report["chip"], report["runs_on"], report["fallbacks"]) == ("fail", "910B", [], {})
    assert [(refusal["operator"], refusal["raised"]) for refusal in report["refused"]] == [("aclnnNeg", True)]


def test_the_variable_alone_leaves_the_fallback(tmp_path):
    _, report = judge(negate_twice, tmp_path, NPU_SIM_CHIP="910B")
    (fallback,) = report["fallbacks"].values()
    assert (report["verdict"], fallback["count"], fallback["location"]) == ("fail", 2, line_of(negate_twice, "-x"))


def multiply_doubles():
    x = torch.ones(2, 2, dtype=torch.complex128).npu().real.contiguous()
    assert (x @ x).tolist() == [[2, 2], [2, 2]]
    torch.ones(1, 2, 2, 2).npu().to(memory_format=torch.channels_last)


def test_every_limit_lets_a_program_with_no_chip_run_on(tmp_path):
    _, report = judge(multiply_doubles, tmp_path, "--strict")
    assert [(each["operator"], each["raised"]) for each in report["refused"] if "910B" in each["chips"]] == [
        ("aclnnMm", False),
        ("aten::_to_copy", False),
    ]


def add():
    assert (torch.ones(2, device="npu") + 1).tolist() == [2, 2]


@both_clients
def test_a_pass(client, tmp_path):
    result, report = judge(add, tmp_path, "--check", client=client)
    assert (report["verdict"], report["runs_on"]) == ("pass", ["910B", "910C"]) and report["calls"] >= 2
    assert f"PASS on a 910B: no known limit of the 910B was hit in {report['calls']} calls" in result.stderr


def catch_and_go_on():
    with contextlib.suppress(RuntimeError):
        -torch.ones(2, dtype=torch.int16, device="npu")


def catch_and_exit():
    catch_and_go_on()
    os._exit(0)


def catch_and_die():
    catch_and_go_on()
    os.kill(os.getpid(), signal.SIGKILL)


def catch_and_fail_otherwise():
    catch_and_go_on()
    raise ValueError("no data")


@pytest.mark.parametrize(
    ("program", "status"),
    [(catch_and_go_on, 0), (catch_and_exit, 0), (catch_and_die, -signal.SIGKILL), (catch_and_fail_otherwise, 1)],
)
def test_a_caught_refusal_is_kept_however_the_process_ends(program, status, tmp_path):
    _, report = judge(program, tmp_path, "--chip", "910B", status=status)
    assert (report["verdict"], [each["count"] for each in report["refused"]]) == ("unknown", [1])


def work_in_children():
    def work(device):
        (-torch.ones(2, dtype=torch.int16, device=f"npu:{device}")).float().lgamma()

    sys.modules["__main__"].work, work.__module__, work.__qualname__ = work, "__main__", "work"
    with multiprocessing.get_context("fork").Pool(2) as pool:
        pool.map(work, [1, 1, 1])
    child = multiprocessing.get_context("fork").Process(target=work, args=(2,))
    child.start()
    child.join()


def test_children_add_up_to_one_summary(tmp_path):
    result, report = judge(work_in_children, tmp_path)
    assert result.stderr.count("FAIL on a 910B") == 1 and 2 in [memory["device"] for memory in report["memory"]]
    assert [each["count"] for each in report["refused"]] == [4] == [report["fallbacks"]["aten::lgamma.out"]["count"]]


def start_children_that_ignore_the_path():
    children = [
        subprocess.Popen([sys.executable, "-I", "-c", NEGATE]),
        subprocess.Popen([sys.executable, "-c", f"import torch_npu; {NEGATE}"], env=os.environ | {"PYTHONPATH": "/"}),
    ]
    assert [child.wait() for child in children] == [0, 0]


@ours_first
def test_a_child_with_its_own_path(client, tmp_path):
    _, report = judge(start_children_that_ignore_the_path, tmp_path, client=client)
    assert [each["count"] for each in report["refused"]] == [2]


def refuse_at_many_lines():
    source = "import torch\nx = torch.ones(1, dtype=torch.int16, device='npu')\n" + "-x\n" * 9000
    exec(compile(source, "模型 \U0001f600\n.py", "exec"), {})


def test_no_finding_is_dropped_and_a_path_may_hold_any_character(tmp_path):
    _, report = judge(refuse_at_many_lines, tmp_path)
    assert [each["location"] for each in report["refused"]] == [f"模型 \U0001f600\n.py:{n}" for n in range(3, 9003)]
    assert {each["count"] for each in report["refused"]} == {1}


def catch_a_race():
    x = torch.ones(4, device="npu")
    with torch.npu.stream(torch.npu.Stream()), contextlib.suppress(RuntimeError):
        x.exp()


@both_clients
def test_a_bug_fails_the_run_even_if_it_is_caught(client, tmp_path):
    _, report = judge(catch_a_race, tmp_path, "--check", client=client, status=1)
    (bug,) = report["bugs"]
    assert (bug["kind"], bug["severity"], bug["location"]) == ("race", "error", line_of(catch_a_race, "exp"))
    assert (report["verdict"], report["runs_on"]) == ("fail", [])


def overfill():
    torch.empty(1 << 30, device="npu")


@both_clients
def test_running_out_of_memory_fails(client, tmp_path):
    _, report = judge(overfill, tmp_path, "--memory", "1G", client=client, status=1)
    assert (report["verdict"], report["reasons"]) == ("fail", ["the device ran out of memory"])


def look_for_what_is_lacking():
    import torch_npu

    x, slots = torch.ones(1, 16, 2, 16).half().npu(), torch.arange(16).int().npu()
    assert not hasattr(torch_npu, "npu_iou")
    with contextlib.suppress(RuntimeError):
        torch_npu.npu_scatter_pa_kv_cache(x[0], x[0], x.clone(), x.clone(), slots, cache_mode="Other")


def test_a_missing_name_and_a_gap_leave_it_unknown(tmp_path):
    _, report = judge(look_for_what_is_lacking, tmp_path)
    assert report["missing"]["torch_npu.npu_iou"]["location"] == line_of(look_for_what_is_lacking, "hasattr")
    (gap,) = report["not_simulated"]
    assert gap["reason"].startswith("the cache mode 'Other' is not simulated")
    assert (report["verdict"], len(report["reasons"])) == ("unknown", 2)


def multiply_sparse():
    torch.sparse.mm(torch.eye(3).to_sparse().npu(), torch.ones(3, 3).npu())


def call_what_is_not_simulated():
    torch.ops.npu.npu_sim_exponential_(torch.ones(4).npu())


@pytest.mark.parametrize(
    ("program", "answer", "key", "words"),
    [
        (multiply_sparse, "fail", "refused", "torch_npu has no kernel"),
        (call_what_is_not_simulated, "unknown", "not_simulated", "the simulator lacks aclnnSimThreadExponential"),
    ],
)
def test_torch_npus_own_errors_are_findings(program, answer, key, words, tmp_path):
    result, report = judge(program, tmp_path, client="torch_npu", status=1)
    (finding,) = report[key]
    assert report["verdict"] == answer and words in result.stderr and finding["location"] == line_of(program, "torch.")


@pytest.mark.parametrize(
    ("message", "toolkit", "expected"),
    [
        ("aclnnSvd or aclnnSvdGetWorkspaceSize not in libopapi.so", "8.2.RC1", "aclnnSvd came with CANN 9.0.0"),
        ("aclnnNew and aclnnNewGetWorkspaceSize not in libopapi.so", "8.2.RC1", "the simulator lacks aclnnNew:"),
        ("aclnnNewV5 support A8W4, please upgrade CANN.", "", "the simulator lacks aclnnNewV5:"),
        ("Please try to update the version of CANN.", "", "the simulator lacks what this call needs"),
        ("Failed to find function aclrtNew", "", "the simulator lacks aclrtNew:"),
        ("call aclnnMm failed, error code is 161002", "", None),
        ("No such format\n[ERROR] (PID:1) ERR01007 OPS feature not supported", "", "No such format"),
        ("It cannot take double\n[ERROR] (PID:1) ERR01002 OPS invalid type", "", "It cannot take double"),
        ("This driver is too old\n[ERROR] (PID:1) ERR00007 PTA feature not supported", "", None),
        ("dim is out of range\n[ERROR] (PID:1) ERR01001 OPS invalid parameter", "", None),
    ],
)
def test_which_errors_are_explained(message, toolkit, expected, monkeypatch):
    monkeypatch.setenv("NPU_SIM_CANN", toolkit)
    finding = Wheel().explain(message)
    assert finding.reason.startswith(expected) if expected else finding is None


def test_a_scripts_commands_have_one_summary(tmp_path):
    write_module(tmp_path / "program.py", negate)
    script = "python -c pass && for _ in 1 2; do python -c 'import program; program.negate()' & done; wait"
    summary = run_client("npu_backend", "sh", "-c", script, cwd=tmp_path).stderr
    assert summary.count("npu-backend") == 1 and "at program.py:6\n" in summary and "refuse 2 calls" in summary


def test_nothing_ran():
    assert "UNKNOWN on a 910B: nothing ran on the npu" in run_client("npu_backend", "true").stderr
