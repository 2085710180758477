"""Each run has a machine of its own, and says what went wrong on it."""

import multiprocessing
import os
import pathlib
import re
import time

import pytest
import torch
import torch.distributed as dist
from helpers import ours_first, run
from judging import judge, write_module

pytestmark = pytest.mark.simulator


def case_holds_most_of_a_card():
    held = torch.empty(700 << 20, dtype=torch.uint8, device="npu")
    pathlib.Path(f"{os.getpid()}.uuid").write_text(str(torch.npu.get_device_properties(held.device).uuid))
    while len(list(pathlib.Path().glob("*.uuid"))) < 2:
        time.sleep(0.01)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["pytest --npu-memory 1G", "npu-backend run --memory 1G pytest"])
def test_each_of_xdists_workers_has_a_machine(command, tmp_path):
    write_module(tmp_path / "test_it.py", case_holds_most_of_a_card, imports=["os", "pathlib", "time", "torch"])
    run(*command.split(), "-n", 2, "--dist", "each", cwd=tmp_path, timeout=120)
    assert len({file.read_text() for file in tmp_path.glob("*.uuid")}) == 2


@ours_first
def test_the_verdict_says_who_held_the_memory(client, tmp_path):
    def hold(has_taken):
        held = torch.empty((600 << 20) - 512, dtype=torch.uint8, device="npu")
        has_taken.set()
        time.sleep(held.numel())

    def program():
        context = multiprocessing.get_context("fork")
        has_taken = context.Event()
        context.Process(target=hold, args=(has_taken,), daemon=True).start()
        has_taken.wait()
        torch.empty(600 << 20, dtype=torch.uint8, device="npu")

    _, report = judge(program, tmp_path, "--memory", "1G", client=client, status=1)
    assert report["verdict"] == "fail"
    assert re.search(
        r"ran out of memory, and processes share card 0: process \d+ .* holds 600.00 MiB", report["reasons"][0]
    )


@pytest.mark.parametrize(("flags", "status"), [([], 1), pytest.param(["--keep-going"], 0, marks=pytest.mark.slow)])
@ours_first
def test_two_ranks_on_one_card_fail_the_run(client, flags, status, tmp_path):
    def program():
        child = os.fork()
        dist.init_process_group("hccl", init_method=f"file://{os.getcwd()}/store", rank=int(child == 0), world_size=2)
        try:
            dist.all_reduce(x := torch.ones(1, device="npu"))
            assert x.item() == 2
            dist.destroy_process_group()
        finally:
            if child == 0:
                os._exit(0)
            os.wait()

    _, report = judge(program, tmp_path, *flags, client=client, status=status, GLOO_SOCKET_IFNAME="lo")
    (refusal,) = report["refused"]
    assert report["verdict"] == "fail" and "on the same card" in refusal["reason"] and refusal["count"] == 2
