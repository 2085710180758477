"""`run --dry`: its flags, and what is forecast."""

import json
import pickle

import pytest
import torch
from helpers import ROOT, TWO_RANKS, both_clients, forked_python, run, run_client, run_function

pytestmark = pytest.mark.simulator
JOBS = ROOT / "test/programs/forecast_jobs.py"
TRAINING = ROOT / "test/programs/endless_training.py"
GIB = 1 << 30


def peaks(client, *command, flags=()):
    return json.loads(run_client(client, *command, flags=flags, timeout=900).stdout.splitlines()[-1])


@both_clients
def test_the_forecast(client, tmp_path):
    flags = "--dry", "--memory", "64GiB", "--steps", "3", "--report", "report.json", "--snapshot", "memory.pickle"
    result = run_client(client, *forked_python(client), TRAINING, flags=flags, cwd=tmp_path)
    assert result.stdout == "1.0\n1.0\n" and "values are not real" in result.stderr and "npu:0 fits" in result.stderr
    report = json.loads((tmp_path / "report.json").read_text())
    (device,) = report["memory"]
    assert device["fits"] and device["capacity"] == 64 * GIB and "endless_training.py:" in device["location"]
    assert sum(device["held"].values()) == device["peak_allocated"] and report["dry"]["steps"] == 3
    held = {kind: round(size / GIB) for kind, size in device["held"].items()}
    assert [held[kind] for kind in ("parameters", "gradients", "optimizer_state", "activations")] == [1, 1, 2, 2]
    assert pickle.loads((tmp_path / "memory.pickle").read_bytes())["device_traces"][0]


def test_a_job_that_does_not_fit(tmp_path):
    errors = run(
        "npu-backend", "run", "--dry", "--memory=3G", *forked_python(), TRAINING, cwd=tmp_path, status=1
    ).stderr
    assert "OutOfMemoryError" in errors and "npu:0 does not fit" in errors and "parameters          1.00 GiB" in errors


def test_the_variable_alone_and_the_way_to_copy_anyway():
    def program():
        print(torch.ones(1 << 20, device="npu").mul(3).cpu().unique())

    result = run_function(program, NPU_SIM_DRY=1, NPU_SIM_DRY_COPIES=1)
    assert result.stdout == "tensor([1.])\n" and result.stderr.count("not real") == 2


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--ranks 2", "--ranks needs --dry"),
        ("--dry --ranks 2 --rank 2", "accepts 0 to 1"),
        ("--dry --memory lots", "such as 64G"),
        ("--dry --steps 0", "from 1 to"),
        ("--dry --check-nan", "needs real values"),
        ("--dry --snapshot /no/such/place", "cannot write the snapshot"),
    ],
)
def test_bad_flags(flags, cause):
    result = run("npu-backend", "run", *flags.split(), "true", status=None)
    assert result.returncode != 0 and cause in result.stderr


@pytest.mark.slow
@both_clients
def test_the_peaks_are_a_real_runs(client):
    jobs = "dense", "lora", "checkpointing", "autocast", "generation"
    assert peaks(client, JOBS, *jobs, flags=["--dry"]) == peaks(client, JOBS, *jobs)


@pytest.mark.slow
@both_clients
def test_one_process_stands_for_all_ranks(client):
    real = peaks(client, *TWO_RANKS, JOBS, "fsdp")
    assert peaks(client, JOBS, "fsdp", flags=["--dry", "--ranks=2"]) == real
    assert peaks(client, *TWO_RANKS, JOBS, "fsdp", flags=["--dry"]) == real
    jobs = "ddp", "tensor_parallel", "experts", "fsdp"
    assert list(peaks(client, JOBS, *jobs, flags=["--dry", "--ranks=16", "--rank=8"])) == list(jobs)
