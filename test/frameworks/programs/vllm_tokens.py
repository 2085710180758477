"""Compares vLLM's greedy tokens with transformers' on the CPU. The argument is JSON for `vllm.LLM`."""

import json
import sys
import tempfile

import torch
from transformers import AutoModelForCausalLM, LlamaConfig
from vllm import LLM, SamplingParams

NEW_TOKENS = 6

if __name__ == "__main__":
    torch.manual_seed(0)
    shape = {"hidden_size": 256, "intermediate_size": 512, "num_attention_heads": 4, "num_key_value_heads": 2}
    config = LlamaConfig(**shape, num_hidden_layers=2, vocab_size=512, initializer_range=0.1, eos_token_id=None)
    model = AutoModelForCausalLM.from_config(config).half().float()
    # Mixed lengths. The longest needs several chunks, and the last begins as it does.
    prompts = [torch.randint(512, [length]).tolist() for length in (3, 20, 200)]
    prompts.append(prompts[-1][:150])
    expected = [
        model.generate(torch.tensor([prompt]), max_new_tokens=NEW_TOKENS, do_sample=False)[0, len(prompt) :].tolist()
        for prompt in prompts
    ]
    with tempfile.TemporaryDirectory() as directory:
        model.save_pretrained(directory)
        options = {"max_model_len": 256, "max_num_seqs": 4, "max_num_batched_tokens": 64, "enable_prefix_caching": True}
        engine = LLM(directory, skip_tokenizer_init=True, dtype="float16", **options, **json.loads(sys.argv[1]))
    greedy = SamplingParams(temperature=0, max_tokens=NEW_TOKENS, detokenize=False)
    for _ in range(2):
        results = engine.generate([{"prompt_token_ids": prompt} for prompt in prompts], greedy)
        assert [list(result.outputs[0].token_ids) for result in results] == expected, (results, expected)
    assert results[-1].num_cached_tokens > 0
