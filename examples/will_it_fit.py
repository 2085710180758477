"""Trains a Llama with AdamW. `npu-backend run --dry --chip 910C will_it_fit.py` says whether that fits a card.

With several ranks, as under `--ranks 64` or torchrun, the model is sharded by FSDP2.
"""

import argparse
import contextlib
import os

import torch
from transformers import AutoModelForCausalLM, LlamaConfig

SIZES = {
    "7B": {"hidden_size": 4096, "intermediate_size": 11008, "num_hidden_layers": 32, "num_attention_heads": 32},
    "70B": {"hidden_size": 8192, "intermediate_size": 28672, "num_hidden_layers": 80, "num_attention_heads": 64},
}


def build(size, device, mesh=None):
    config = LlamaConfig(**SIZES[size], num_key_value_heads=8 if size == "70B" else 32, use_cache=False)
    with torch.device(device if mesh is None else "meta"):
        model = AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    if mesh is not None:
        from torch.distributed.fsdp import fully_shard

        for module in [*model.model.layers, model]:
            fully_shard(module, mesh=mesh)
        for module in model.modules():  # a real job would then load its checkpoint
            module._apply(lambda tensor: torch.zeros_like(tensor, device=device), recurse=False)
    return model


def train(model, device, tokens, steps):
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)
    for _ in range(steps):
        batch = torch.randint(32000, (1, tokens), device=device)
        model(input_ids=batch, labels=batch).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", choices=SIZES, default="7B")
    parser.add_argument("--tokens", type=int, default=2048)
    arguments = parser.parse_args()
    with contextlib.ExitStack() as cleanup:
        mesh = None
        if "WORLD_SIZE" in os.environ:
            torch.npu.set_device(int(os.environ["LOCAL_RANK"]))
            torch.distributed.init_process_group("hccl")
            cleanup.callback(torch.distributed.destroy_process_group)
            mesh = torch.distributed.init_device_mesh("npu", (torch.distributed.get_world_size(),))
        train(build(arguments.size, "npu", mesh), "npu", arguments.tokens, steps=2)
