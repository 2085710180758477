"""Writes a tiny Qwen3 and four conversations for verl's SFT trainer, and prints their loss as the CPU computes it."""

import pandas
import tokenizers
import torch
import transformers

TEMPLATE = (
    "{% for message in messages %}<|im_start|>{{ message.role }}\n{{ message.content }}<|im_end|>{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
SUMS = [(f"What is {a} + {b}?", f"It is {a + b}.") for a, b in [(1, 2), (30, 45), (600, 7), (8, 9000)]]

byte_level = tokenizers.pre_tokenizers.ByteLevel
core = tokenizers.Tokenizer(tokenizers.models.BPE({c: i for i, c in enumerate(sorted(byte_level.alphabet()))}, []))
core.pre_tokenizer, core.decoder = byte_level(add_prefix_space=False), tokenizers.decoders.ByteLevel()
core.add_special_tokens(["<|im_start|>", "<|im_end|>", "<|pad|>"])
tokenizer = transformers.PreTrainedTokenizerFast(
    tokenizer_object=core, eos_token="<|im_end|>", pad_token="<|pad|>", chat_template=TEMPLATE
)
tokenizer.save_pretrained("model")

torch.manual_seed(0)
sizes = {
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
}
config = transformers.Qwen3Config(vocab_size=272, num_hidden_layers=2, initializer_range=0.2, **sizes)
model = transformers.Qwen3ForCausalLM(config)
model.save_pretrained("model")

conversations = [[{"role": "user", "content": q}, {"role": "assistant", "content": a}] for q, a in SUMS]
pandas.DataFrame({"messages": conversations}).to_parquet("sums.parquet")

losses = []
for question, answer in SUMS:
    prompt = tokenizer.encode(f"<|im_start|>user\n{question}<|im_end|><|im_start|>assistant\n")
    reply = tokenizer.encode(f"{answer}<|im_end|>")
    logits = model(torch.tensor([prompt + reply])).logits[0, len(prompt) - 1 : -1]
    losses.append(torch.nn.functional.cross_entropy(logits, torch.tensor(reply), reduction="none"))
print(torch.cat(losses).mean().item())
