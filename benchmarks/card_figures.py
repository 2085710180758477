"""Jobs whose memory has been published from cards. docs/dry-run.md has the commands and the sources."""

from __future__ import annotations

import argparse
import math
from collections.abc import Iterator

import torch

_Weight = tuple[str, tuple[int, ...]]


def attention_residual(tokens: int) -> None:
    """A softmax over the outputs of 8 blocks, scored on their RMS-normalised values, and its backward pass."""
    blocks = torch.randn(8, 1, tokens, 4096, dtype=torch.bfloat16, device="npu", requires_grad=True)
    query, gain = (torch.randn(4096, dtype=torch.bfloat16, device="npu") for _ in range(2))

    def mix() -> torch.Tensor:
        wide = blocks.float()
        keys = (wide / (wide.pow(2).mean(-1, keepdim=True) + 1e-6).sqrt()).to(blocks.dtype) * gain
        shares = torch.einsum("d,nbtd->nbt", query.float(), keys.float()).softmax(0)
        return torch.einsum("nbt,nbtd->btd", shares, blocks.float()).to(blocks.dtype)

    for _ in range(2):
        mixed = mix()
        mixed.backward(torch.randn_like(mixed), retain_graph=True)
        del mixed
    print(f"{torch.get_device_module('npu').max_memory_allocated() / 2**20:.3f} MiB")


def _weights_of_qwen_72b() -> Iterator[_Weight]:
    width, inner, words = 8192, 24576, 152064
    yield "embed_tokens.weight", (words, width)
    for layer in (f"layers.{index}" for index in range(80)):
        for name in "qkv":
            yield f"{layer}.self_attn.{name}_proj.weight", (width, width)
            yield f"{layer}.self_attn.{name}_proj.bias", (width,)
        yield f"{layer}.self_attn.o_proj.weight", (width, width)
        yield from ((f"{layer}.mlp.{name}_proj.weight", (inner, width)) for name in ("gate", "up", "down"))
        yield from ((f"{layer}.{name}_layernorm.weight", (width,)) for name in ("input", "post_attention"))


def load_qwen_72b() -> None:
    """Its checkpoint has shards of 4 GB, and each lists its tensors by name. This goes on until memory runs out."""
    shards: list[list[_Weight]] = [[]]
    for weight in _weights_of_qwen_72b():
        if sum(2 * math.prod(shape) for _, shape in [*shards[-1], weight]) > 4e9:
            shards.append([])
        shards[-1].append(weight)
    loaded = [torch.empty(shape, dtype=torch.bfloat16, device="npu") for shard in shards for _, shape in sorted(shard)]
    print(f"{len(loaded)} tensors fit")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", choices=("residual", "load"))
    parser.add_argument("--tokens", type=int, default=1024)
    given = parser.parse_args()
    if given.job == "load":
        load_qwen_72b()
    else:
        attention_residual(given.tokens)
