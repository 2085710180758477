"""A small GPT whose decoding step has fixed shapes and reads nothing on the host, so that a graph can capture it."""

import torch
from torch import nn


class Block(nn.Module):
    def __init__(self, width, heads, length):
        super().__init__()
        self.first, self.second, self.heads = nn.LayerNorm(width), nn.LayerNorm(width), heads
        self.qkv, self.project = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))
        self.register_buffer("cache", torch.zeros(2, 1, heads, length, width // heads))

    def forward(self, x, position, seen):
        qkv = self.qkv(self.first(x)).view(3, 1, self.heads, 1, -1)
        self.cache.index_copy_(3, position, qkv[1:])
        attended = nn.functional.scaled_dot_product_attention(qkv[0], *self.cache, attn_mask=seen)
        x = x + self.project(attended.reshape(x.shape))
        return x + self.mlp(self.second(x))


class Decoder(nn.Module):
    def __init__(self, layers=4, width=64, heads=4, words=512, length=32):
        super().__init__()
        self.words, self.places = nn.Embedding(words, width), nn.Embedding(length, width)
        self.blocks = nn.ModuleList(Block(width, heads, length) for _ in range(layers))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, words))
        self.register_buffer("slots", torch.arange(length).view(1, 1, 1, -1))
        self.register_buffer("token", torch.ones(1, dtype=torch.long))
        self.register_buffer("position", torch.zeros(1, dtype=torch.long))

    @torch.no_grad()
    def step(self):
        x, seen = self.words(self.token) + self.places(self.position), self.slots <= self.position
        for block in self.blocks:
            x = block(x, self.position, seen)
        self.token.copy_(self.head(x).argmax(-1))
        self.position.add_(1)

    def decode(self, step):
        self.token.fill_(1)
        self.position.zero_()
        return [step() or self.token.item() for _ in range(self.slots.numel())]

    def captured_step(self):
        graph = torch.npu.NPUGraph()
        with torch.npu.graph(graph):
            self.step()
        return graph.replay
