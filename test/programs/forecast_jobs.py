"""Jobs that are small enough to run for real, and large enough for a dry run to skip. Prints each one's peaks."""

import contextlib
import gc
import json
import os
import sys
import time

import torch
from transformers import AutoModelForCausalLM, LlamaConfig, MixtralConfig

SHAPE = {"hidden_size": 256, "intermediate_size": 1280, "num_hidden_layers": 2, "vocab_size": 2048}
SHAPE |= {"num_attention_heads": 4, "num_key_value_heads": 2}


def llama():
    with torch.device("npu"):
        return AutoModelForCausalLM.from_config(LlamaConfig(**SHAPE))


def train(model, context=contextlib.nullcontext, scaled=False):
    optimizer = torch.optim.AdamW([each for each in model.parameters() if each.requires_grad])
    scaler = torch.amp.GradScaler("npu", init_scale=4.0, enabled=scaled)
    for _ in range(2):
        batch = torch.randint(2048, (2, 160), device="npu")
        with context():
            loss = model(input_ids=batch, labels=batch, use_cache=False).loss
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
        optimizer.zero_grad()
        assert 0 < loss.item() < 100
    assert optimizer.state, "every step was skipped"


def dense():
    train(llama())


def lora():
    import peft

    train(peft.get_peft_model(llama(), peft.LoraConfig(r=4, target_modules=["q_proj", "up_proj"])))


def checkpointing():
    model = llama().train()
    model.gradient_checkpointing_enable()
    train(model)


def autocast():
    train(llama(), lambda: torch.autocast("npu", torch.float16), scaled=True)


def generation():
    prompt = torch.randint(3, 2048, (2, 40), device="npu")
    tokens = llama().generate(prompt, attention_mask=torch.ones_like(prompt), max_new_tokens=6, do_sample=False)
    assert tokens.shape == (2, 46)


def experts():
    with torch.device("npu"):
        train(
            AutoModelForCausalLM.from_config(
                MixtralConfig(**SHAPE, num_local_experts=4), experts_implementation="eager"
            )
        )


def biased_attention():
    query = torch.randn(2, 8, 1024, 64, dtype=torch.float16, device="npu")
    torch.nn.functional.scaled_dot_product_attention(query, query, query, query.new_zeros(2, 1, 1024, 1024))


def fsdp():
    from torch.distributed.fsdp import fully_shard

    model = llama()
    for module in [*model.model.layers, model]:
        fully_shard(module)
    train(model)


def ddp():
    torch.distributed.barrier(torch.distributed.new_group(backend="gloo"))
    names = [None] * torch.distributed.get_world_size()
    torch.distributed.all_gather_object(names, "rank")
    assert set(names) == {"rank"}
    model = torch.nn.parallel.DistributedDataParallel(llama())
    # torch_npu holds a collective's tensors until its watchdog looks, once a second. In a quicker step it is chance
    # whether DDP's first buckets are gone when the second ones are made.
    model.register_forward_pre_hook(lambda *_: time.sleep(2))
    train(model)


def tensor_parallel():
    from torch.distributed.tensor import parallel

    model, mesh = llama(), torch.distributed.init_device_mesh("npu", (torch.distributed.get_world_size(),))
    plan = {f"{name}_proj": parallel.ColwiseParallel() for name in ("gate", "up")}
    for layer in model.model.layers:
        parallel.parallelize_module(layer.mlp, mesh, plan | {"down_proj": parallel.RowwiseParallel()})
    batch = torch.randint(2048, (2, 160), device="npu")
    model(input_ids=batch, labels=batch).loss.backward()


torch.npu.set_device(int(os.environ.get("LOCAL_RANK", "0")))
if "WORLD_SIZE" in os.environ:
    torch.distributed.init_process_group("hccl")
peaks = {}
for name in sys.argv[1:]:
    torch.manual_seed(0)
    globals()[name]()
    peaks[name] = torch.npu.max_memory_allocated(), torch.npu.max_memory_reserved()
    gc.collect()
    torch.npu.synchronize()
    torch.npu.empty_cache()
    if name != sys.argv[-1]:
        torch.npu.reset_peak_memory_stats()
if os.environ.get("LOCAL_RANK", "0") == "0":
    print(json.dumps(peaks))
if "WORLD_SIZE" in os.environ:
    torch.distributed.destroy_process_group()
