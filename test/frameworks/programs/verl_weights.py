"""verl's start-up queries, and then its transfer of weights from a trainer to a rollout engine on the same card."""

import asyncio
import multiprocessing.connection
import os
import runpy
import tempfile

import ray
import torch
import verl
import verl.workers.rollout.utils  # the sender imports it
from ray._private.accelerators.npu import NPUAcceleratorManager
from verl.utils import device

# Its package needs vLLM, and this file does not.
TRANSFER = runpy.run_path(f"{verl.__path__[0]}/workers/rollout/vllm_rollout/bucketed_weight_transfer.py")


def weights(step):
    """They take several buckets of 1 MiB, and one is too large for any."""
    generator = torch.Generator().manual_seed(step)
    shapes = {"gate": (3, 5), "embedding": (1024, 600)} | {f"layer{i}": (300, 512) for i in range(8)}
    dtypes = {"gate": torch.float32}
    return {
        name: torch.randn(shape, generator=generator).to(dtypes.get(name, torch.bfloat16))
        for name, shape in shapes.items()
    }


def roll_out(address):
    """As under Ray, it sees only its own card."""
    os.environ["ASCEND_RT_VISIBLE_DEVICES"] = "1"
    model = {name: torch.zeros_like(weight, device="npu") for name, weight in weights(0).items()}

    def load(bucket, is_last):
        for name, weight in bucket:
            model[name].copy_(weight)

    for step in range(2):
        TRANSFER["BucketedWeightReceiver"](address, torch.device("npu", 0)).receive_weights(load)
        torch.testing.assert_close(
            {name: weight.cpu() for name, weight in model.items()}, weights(step), rtol=0, atol=0
        )


def train(address):
    torch.npu.set_device(1)
    for step in range(2):
        sender = TRANSFER["BucketedWeightSender"](address, bucket_size_mb=1)
        asyncio.run(sender.async_send_weights((name, weight.npu()) for name, weight in weights(step).items()))
    torch.npu.ipc_collect()
    torch.npu.empty_cache()
    assert torch.npu.memory_reserved() == 0


with tempfile.TemporaryDirectory() as folder:
    context = multiprocessing.get_context("fork")
    jobs = [context.Process(target=job, args=(f"ipc://{folder}/weights",), daemon=True) for job in (train, roll_out)]
    for job in jobs:
        job.start()
    running = {job.sentinel: job for job in jobs}
    while running:  # if one fails, the other would wait for ever
        job = running.pop(multiprocessing.connection.wait(running)[0])
        job.join()
        assert job.exitcode == 0

assert NPUAcceleratorManager.get_current_node_num_accelerators() == 2
assert NPUAcceleratorManager.get_current_node_accelerator_type() == "Ascend910B4"
assert device.get_device_name() == "npu" and device.is_support_ipc()
assert device.get_npu_versions()[0] is device.AscendHardwareVersion.A2
assert not ray.is_initialized()
