"""`run --dry`: its flags, and what is forecast."""

import functools
import json
import pickle

import pytest
import torch
from helpers import OURS_FIRST, ROOT, TWO_RANKS, both_clients, forked_python, run, run_client, run_function, runs_under

pytestmark = pytest.mark.simulator
JOBS = ROOT / "test/programs/forecast_jobs.py"
TRAINING = ROOT / "test/programs/endless_training.py"
GIB = 1 << 30


def peaks(client, *command, flags=()):
    return json.loads(run_client(client, *command, flags=flags, timeout=900).stdout.splitlines()[-1])


@both_clients
def test_the_forecast(client, tmp_path):
    flags = "--dry", "--memory", "64GiB", "--steps", "3", "--report", "report.json", "--snapshot", "memory.pickle"
    # A scheduler may set the size of a world, and leave the ranks to the program.
    result = run_client(client, *forked_python(client), TRAINING, flags=flags, cwd=tmp_path, WORLD_SIZE=2, RANK=None)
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


@runs_under("--dry --chip Ascend910B3", "--dry --chip Ascend910B4", "--dry --chip Ascend910_9382", clients=OURS_FIRST)
def test_a_chip_has_its_cards_memory():
    cards = {"Ascend910B3": (60.96, 60.6, 20), "Ascend910B4": (29.5, 28.7, 20), "Ascend910_9382": (61.27, 60.91, 24)}
    found = torch.npu.get_device_properties(0)
    total, usable, cores = cards[found.name.split()[0]]
    assert round(found.total_memory / GIB, 2) == total and (found.cube_core_num, found.vector_core_num) == (
        cores,
        2 * cores,
    )
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(int((usable + 0.02) * GIB), dtype=torch.uint8, device="npu")
    torch.empty(int((usable - 0.02) * GIB), dtype=torch.uint8, device="npu")


def hold(gibibytes, status):
    torch.empty(gibibytes << 30, dtype=torch.uint8, device="npu")
    raise SystemExit(status)


@pytest.mark.parametrize(
    ("flags", "gibibytes", "status", "answer", "fits", "margin"),
    [
        ("--chip Ascend910B3", 57, 0, "fits", True, 3.6),
        ("--chip Ascend910B3", 59, 0, "tight", True, 1.6),
        ("--chip Ascend910B3", 1, 1, "unknown", None, None),
        pytest.param("--chip Ascend910B3 --memory 80G", 70, 0, "fits", True, 10, marks=pytest.mark.slow),
        pytest.param("--chip 910A", 29, 0, "tight", True, 3, marks=pytest.mark.slow),
    ],
)
def test_the_answer_and_its_margin(tmp_path, flags, gibibytes, status, answer, fits, margin):
    flags = "--dry", "--report=report.json", *flags.split()
    errors = run_function(
        hold, gibibytes, status, client="npu_backend", flags=flags, cwd=tmp_path, status=status
    ).stderr
    (device,) = json.loads((tmp_path / "report.json").read_text())["memory"]
    assert (device["answer"], device["fits"]) == (answer, fits) and ("npu:0 fits" in errors) == (answer == "fits")
    assert margin is None or (
        round(device["margin"] / GIB, 1) == margin and f"the margin is {margin:.2f} GiB" in errors
    )


def iterate(order):
    """Each letter is an optimizer's step. A capital steps two parts in turn, as DeepSpeed does."""
    parts = [torch.ones(2, device="npu", requires_grad=True) for _ in range(3)]
    optimizers = {letter: torch.optim.SGD(parts[:1]) for letter in order}
    while True:
        for letter in order.replace("_", ""):
            for part in parts[1:] if letter.isupper() else parts[:1]:
                optimizers[letter].param_groups[0]["params"] = [part]
                print(letter, end="")
                optimizers[letter].step()


@pytest.mark.parametrize(
    ("order", "steps", "stepped", "said"),
    [
        ("ab", 2, "abab", "npu:0 fits"),
        ("A", 2, "AAAA", "npu:0 fits"),
        ("ab", 1, "ab", "had room until the program stopped"),
        pytest.param("dddg", 2, "dddgdddg", "npu:0 fits", marks=pytest.mark.slow),
        pytest.param("a_", 2, "a" * 20, "was not waited for", marks=pytest.mark.slow),
    ],
)
def test_steps_are_the_programs_iterations(order, steps, stepped, said):
    result = run_function(iterate, order, client="npu_backend", flags=["--dry", f"--steps={steps}"])
    assert result.stdout == stepped and said in result.stderr


def count_readings_of_the_history():
    read, readings = torch.npu.memory._snapshot, []
    torch.npu.memory._snapshot = lambda: readings.append(1) or read()
    optimizer = torch.optim.SGD([torch.ones(2, device="npu", requires_grad=True)])
    for _ in range(20):
        optimizer.step()
    assert not readings


def test_a_history_that_is_kept_is_not_read_at_each_step(tmp_path):
    run_function(count_readings_of_the_history, client="torch_npu", flags=["--dry", "--snapshot=s"], cwd=tmp_path)
    assert pickle.loads((tmp_path / "s").read_bytes())["device_traces"][0]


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
        ("--dry --ranks 2 --rank 0,", "not a whole number"),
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
    assert peaks(client, JOBS, *jobs, flags=["--dry", "--chip=910B"]) == peaks(
        client, JOBS, *jobs, flags=["--chip=910B"]
    )


@pytest.mark.slow
@both_clients
def test_one_process_stands_for_all_ranks(client):
    real = peaks(client, *TWO_RANKS, JOBS, "fsdp", flags=["--chip=910B"])
    assert peaks(client, JOBS, "fsdp", flags=["--dry", "--chip=910B", "--ranks=2"]) == real
    assert peaks(client, *TWO_RANKS, JOBS, "fsdp", flags=["--dry", "--chip=910B"]) == real
    jobs = "ddp", "tensor_parallel", "experts", "fsdp"
    assert list(peaks(client, JOBS, *jobs, flags=["--dry", "--ranks=16", "--rank=8"])) == list(jobs)


COMPARED = "dense lora checkpointing autocast generation experts biased_attention tensor_parallel fsdp ddp"


@functools.cache
def compared_peaks(client):
    return peaks(client, JOBS, *COMPARED.split(), flags=["--dry", "--ranks=2"])


@pytest.mark.slow
@pytest.mark.parametrize("job", COMPARED.split())
def test_the_clients_agree(job):
    theirs = compared_peaks("torch_npu")[job][0]
    assert compared_peaks("npu_backend")[job][0] == pytest.approx(theirs, rel=0.05)
