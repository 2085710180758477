"""LLaMA-Factory's NPU kernels in a mixture of experts, trained whole and with LoRA."""

import copy

import peft
import pytest
from common import losses, model_and_batch
from llamafactory.v1.plugins.model_plugins.kernels.interface import apply_default_kernels
from transformers import Qwen3MoeConfig

experts = {"num_experts": 4, "num_experts_per_tok": 2, "moe_intermediate_size": 32, "head_dim": 32}
for uses_lora in (False, True):
    on_cpu, batch = model_and_batch(Qwen3MoeConfig, **experts, architectures=["Qwen3MoeForCausalLM"])
    if uses_lora:
        on_cpu = peft.get_peft_model(on_cpu, peft.LoraConfig(r=4, target_modules=["q_proj", "v_proj"]))
    on_npu = copy.deepcopy(on_cpu).npu()
    apply_default_kernels(on_npu.get_base_model() if uses_lora else on_npu, "auto")
    assert losses(on_npu, batch.npu()) == pytest.approx(losses(on_cpu, batch), rel=1e-3)
