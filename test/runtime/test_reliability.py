import concurrent.futures
import os
import random
import signal
import threading
import time

import psutil
import pytest
import torch
import torch.distributed as dist
from helpers import (
    assert_matches,
    in_a_fresh_process,
    run_function,
)

from npu_tools import sim


def test_eight_threads_on_several_streams_and_devices():
    def work(seed, device):
        data = torch.Generator().manual_seed(seed)
        weight = torch.randn(16, 16, generator=data).to(device).requires_grad_()
        for step in range(60):
            x = torch.randn(1 + (seed + step) % 40, 16, generator=data)
            x = x.pin_memory().to(device, non_blocking=True) if device != "cpu" else x
            (grad,) = torch.autograd.grad((x @ weight).tanh().square().mean(), weight)
            weight.data.sub_(grad, alpha=0.1)
            if step % 25 == 24:
                torch.npu.empty_cache()
        return weight.detach()

    def on_a_stream(seed):
        stream = torch.npu.Stream(seed % min(3, torch.npu.device_count()))
        with torch.npu.stream(stream):
            result = work(seed, "npu")
        stream.synchronize()
        return result

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        for seed, result in enumerate(pool.map(on_a_stream, range(8))):
            assert_matches(result, work(seed, "cpu"))


@pytest.mark.simulator
@pytest.mark.slow
@in_a_fresh_process()
def test_memory_stays_flat_over_a_long_run():
    random.seed(0)
    model = torch.nn.Sequential(torch.nn.Linear(16, 16), torch.nn.ReLU(), torch.nn.Linear(16, 16)).npu()
    optimizer, marks = torch.optim.SGD(model.parameters(), 0.01), []
    for step in range(20_000):
        rows = random.randint(1, 200_000 if step % 100 == 0 else 20_000 if step % 10 == 0 else 200)
        model(torch.ones(rows, 16, device="npu")).square().mean().backward()
        optimizer.step()
        optimizer.zero_grad()
        if step % 4000 == 3999:
            marks.append((psutil.Process().memory_info().rss, torch.npu.memory_reserved()))
    assert all(later <= 1.1 * first for mark in marks for first, later in zip(marks[0], mark, strict=True)), marks
    assert torch.npu.max_memory_reserved() <= 1.3 * torch.npu.max_memory_allocated(), torch.npu.memory_summary()


WAITS = {
    "device": lambda x, event: torch.npu.synchronize(),
    "event": lambda x, event: event.synchronize(),
    "item": lambda x, event: x.item(),
    "nonzero": lambda x, event: x.nonzero(),
}


@pytest.mark.simulator
@pytest.mark.parametrize("wait", WAITS.values(), ids=WAITS)
def test_ctrl_c_interrupts_a_wait(wait):
    def program():
        signal.signal(signal.SIGINT, signal.default_int_handler)
        dist.init_process_group("hccl", store=dist.HashStore(), rank=0, world_size=1)
        with sim.delay_collective(600):
            dist.all_reduce(x := torch.ones(1, device="npu"))
        event = torch.npu.current_stream().record_event()
        threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
        wait(x, event)

    assert run_function(program, status=-signal.SIGINT, timeout=60).stderr.rstrip().endswith("KeyboardInterrupt")


def test_exit_is_clean_with_busy_daemon_threads():
    def program():
        def spin(x, stream):
            with torch.npu.stream(stream):
                while True:
                    (x @ x).sum().item(), stream.record_event().synchronize(), x.to("cpu", non_blocking=True)

        kept = torch.ones(8, 8, device="npu"), torch.npu.Stream()
        torch.npu.synchronize()
        for _ in range(3):
            threading.Thread(target=spin, args=(kept[0], torch.npu.Stream()), daemon=True).start()
        time.sleep(0.2)
        return kept

    assert run_function(program, fork=False).stderr == ""
