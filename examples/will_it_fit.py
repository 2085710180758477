"""Fine-tunes a model with transformers' Trainer. It is an ordinary recipe, and in a dry run needs only a config.json:

npu-backend run --dry --chip Ascend910B3 --ranks 16 --steps 2 will_it_fit.py models/Qwen3-30B-A3B
"""

import argparse
import os

import torch
from transformers import AutoModelForCausalLM, Trainer, TrainingArguments

ZERO_3 = {
    "zero_optimization": {"stage": 3},
    "bf16": {"enabled": "auto"},
    "train_micro_batch_size_per_gpu": "auto",
    "gradient_accumulation_steps": "auto",
    "gradient_clipping": "auto",
}
SHARDING = {"fsdp2": {"fsdp": True, "fsdp_config": {"version": 2}}, "zero3": {"deepspeed": ZERO_3}}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", help="a model's folder, or its name on the Hugging Face Hub")
parser.add_argument("--sharding", choices=SHARDING, default="fsdp2", help="if there are several ranks")
parser.add_argument("--tokens", type=int, default=4096)
given = parser.parse_args()

arguments = TrainingArguments(
    "finetuned",
    per_device_train_batch_size=1,
    max_steps=100,
    bf16=True,
    gradient_checkpointing=True,
    disable_tqdm=True,
    **SHARDING[given.sharding] if "WORLD_SIZE" in os.environ else {},
)
model = AutoModelForCausalLM.from_pretrained(given.model, dtype=torch.bfloat16)
samples = [{"input_ids": row, "labels": row} for row in torch.randint(model.config.vocab_size, (256, given.tokens))]
Trainer(model, arguments, train_dataset=samples).train()
