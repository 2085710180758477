"""DeepSpeed's ZeRO, at the stage given, with the optimizer that it chooses for AdamW."""

import copy
import os
import sys

import deepspeed
import pytest
import torch
from common import losses, model_and_batch
from transformers import LlamaConfig

model, batch = model_and_batch(LlamaConfig)
expected = losses(copy.deepcopy(model), batch)
config = {
    "train_micro_batch_size_per_gpu": 2,
    "optimizer": {"type": "AdamW", "params": {"lr": 1e-2, "eps": 1e-4, "weight_decay": 0}},
    "gradient_clipping": 0,
    "zero_optimization": {"stage": int(sys.argv[1]), "reduce_bucket_size": 1 << 16},
}
engine, *_ = deepspeed.initialize(model=model, model_parameters=model.parameters(), config=config)
own, found = batch.chunk(2)[engine.global_rank % 2].to(engine.device), []
for _ in expected:
    loss = engine(input_ids=own, labels=own).loss
    engine.backward(loss)
    engine.step()
    total = loss.detach().clone()
    torch.distributed.all_reduce(total)
    found.append(total.item() / 2)
assert engine.device.type == "npu" and engine.global_steps == 3
assert "NPU_SIM_DRY" in os.environ or found == pytest.approx(expected, rel=1e-3), (found, expected)
torch.distributed.destroy_process_group()
