"""LLaMA-Factory's NPU kernels in a mixture of experts, trained whole and with LoRA."""

import copy

import peft
import pytest
from common import losses, model_and_batch
from llamafactory.v1.plugins.model_plugins.kernels.interface import apply_default_kernels
from transformers import Qwen3MoeConfig

experts = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32, "head_dim": 32}
whole, batch = model_and_batch(Qwen3MoeConfig, **experts, architectures=["Qwen3MoeForCausalLM"])
adapted = peft.get_peft_model(copy.deepcopy(whole), peft.LoraConfig(r=4, target_modules=["q_proj", "v_proj"]))
# The CPU goes first, since the kernels replace functions of transformers for the whole process.
expected = [losses(copy.deepcopy(model), batch) for model in (whole, adapted)]
for model in (whole, adapted.get_base_model()):
    apply_default_kernels(model.npu(), "auto")
for model, on_cpu in zip((whole, adapted), expected, strict=True):
    assert losses(model, batch.npu()) == pytest.approx(on_cpu, rel=1e-3)
