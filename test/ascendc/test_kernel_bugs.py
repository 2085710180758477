"""Each check names the kernel's line, and the process lives on."""

import json
import os
import re
import signal
import threading

import pytest
import torch
from ascendc_kernels import CACHE, checked, kernels, line_with, reports, unchecked, unwritten
from helpers import ours_first, run_function

pytestmark = pytest.mark.simulator

ERRORS = {
    "overflow": "on-chip overflow: .*204,800 bytes from on-chip address 1536, and the chip has 196,608",
    "misaligned": "misaligned: .*12 bytes past a multiple of 32",
    "leak": "deadlock: a queue has no free buffer.*taken by AllocTensor",
    "empty_queue": "deadlock: .*from an empty queue",
    "unset_flag": "deadlock: .*never set.*event 1",
    "lonely": "deadlock: .*block 1 waits in SyncAll.*1 of 2 have ended",
    "spin": "deadlock: a kernel does not end.*in block 1",
    "spin_with_no_call": "deadlock: a kernel does not end.*in block 1",
    "null_pointer": "crash: .*Segmentation fault.*in block 1",
    "recursion": "crash: .*stack overflowed.*in block 1",
    "aborting": "crash: .*Aborted.*in block 1",
    "wild": "invalid access: .*offset 4398046511104 of y",
}
WARNINGS = {
    "race": r"race: .*DataCopy \(MTE3\) reads.*Abs \(V\) writes them at {racer}.*SetFlag<HardEvent::V_MTE3>",
    "refill": r"race: .*DataCopy \(MTE2\) writes.*Abs \(V\) reads",
    "stale": "uninitialized: .*stores such bytes in y.*come from Add at {origin}",
    "stale_scalar": "uninitialized: .*nothing has written them",
    "partial_block": "invalid argument: .*not a whole number of blocks",
    "unsettled_mask": "uninitialized: .*come from Abs",
    "overread": "invalid access: .*reads 768 bytes past x",
    "undeclared": "invalid access: .*gave SetGlobalBuffer.*216 bytes past it",
    "reserve": "on-chip overflow: a kernel reserves.*204,800",
    "divide": "invalid argument: .*by zero",
}


def ones(count=64):
    return torch.ones(count, device="npu")


@checked
@unchecked
@pytest.mark.parametrize("name", ERRORS)
def test_an_error(name, monkeypatch):
    monkeypatch.setenv("NPU_SIM_KERNEL_SECONDS", "0.1")
    with reports(ERRORS[name]) as raised:
        getattr(kernels("wrong"), name)[2](ones(), ones())
    assert re.search(re.escape(line_with("wrong", name)) + r"\b", str(raised.value))
    assert f"of the Ascend C kernel {name}, launched at {__file__}" in str(raised.value)
    assert (ones() + 1).sum().item() == 128


@checked
def test_a_write_past_a_tensor():
    y = torch.zeros(64, device="npu")
    kernels("wrong").overrun[1](ones(), y[:57])
    with reports(f"DataCopy at {line_with('wrong', 'overrun')} writes 216 bytes past y, which has 40 bytes"):
        kernels("wrong").overrun[1](ones() * 2, y[:10])
    assert y.tolist() == [2] * 64


@checked
def test_an_output_that_is_left_unwritten():
    with reports(f"output unwritten.*24 bytes of y, .* from byte 256.*DataCopy at {line_with('wrong', 'overrun')}"):
        kernels("wrong").overrun[1](ones(), unwritten(70))
    with reports("output unwritten.*32 bytes of y"):
        kernels("wrong").partial_block[1](ones(), unwritten(64))
    y = unwritten(70)
    y[64:] = 2
    kernels("wrong").overrun[1](ones(), y)
    assert y.sum().item() == 76


@checked
def test_an_output_with_a_count_may_have_an_unwritten_end():
    y, count = unwritten(70), unwritten(1)
    kernels("wrong").counted[1](ones(), y, count)
    assert y[: int(count.item())].sum().item() == 64
    with reports("uninitialized.*aclnnSin"):
        y.sin().cpu()


def launch_each(names):
    for name in names:
        y = ones()
        kernels("wrong")[name][1](ones() * 7, y.data_ptr() if name == "undeclared" else y)
        assert name not in ("race", "divide", "harmless") or y[0].item() == 7
    kernels("right").add_floats[3](ones(9001), ones(9001), torch.empty(9001, device="npu"), 9001)


def bugs_of(folder, function, *arguments, flags, **options):
    run_function(function, *arguments, flags=[*flags, "--report", "report.json"], cwd=folder, **CACHE, **options)
    report = json.loads((folder / "report.json").read_text())
    return report["verdict"], {bug["operator"].split()[-1]: bug for bug in report["bugs"]}


@ours_first
def test_what_cards_tolerate_is_a_warning(client, tmp_path):
    verdict, bugs = bugs_of(tmp_path, launch_each, [*WARNINGS, "harmless"], flags=["--check"], client=client)
    assert verdict == "pass" and bugs.keys() == WARNINGS.keys()
    assert "may refuse a dtype" in json.loads((tmp_path / "report.json").read_text())["reasons"][1]
    lines = {mark: line_with("wrong", mark) for mark in ("racer", "origin")}
    for name, bug in bugs.items():
        assert (bug["severity"], bug["location"]) == ("warning", line_with("wrong", name))
        assert re.match(WARNINGS[name].format(**lines), bug["reason"], re.S), bug["reason"]


def overrun_and_race():
    y = torch.zeros(10, device="npu")
    kernels("wrong").overrun[1](ones(), y)
    kernels("wrong").race[1](ones(), ones())
    assert y.tolist() == [1] * 10


@pytest.mark.slow
def test_outside_checked_mode_an_overrun_fails_the_run_and_raises_nothing(tmp_path):
    verdict, bugs = bugs_of(tmp_path, overrun_and_race, flags=[], client="npu_backend", status=1)
    assert verdict == "fail" and list(bugs) == ["overrun"]


@pytest.mark.slow
def test_keeping_going(tmp_path):
    flags = ["--check", "--keep-going"]
    verdict, bugs = bugs_of(tmp_path, launch_each, ["misaligned", "race"], flags=flags, client="npu_backend", status=1)
    assert verdict == "fail" and set(bugs) == {"misaligned", "race"}


def interrupt_an_endless_kernel():
    spin, x = kernels("wrong").spin_with_no_call, ones()
    threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        spin[2](x, x)


@pytest.mark.slow
def test_ctrl_c_stops_a_kernel():
    run_function(interrupt_an_endless_kernel, client="npu_backend", NPU_SIM_KERNEL_SECONDS="1e6", **CACHE)
