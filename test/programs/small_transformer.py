"""A small decoder that is trained, and then decodes with a cache of keys and values, under any compiler."""

import torch
from torch import nn

WORDS, WIDTH, HEADS, LENGTH = 40, 32, 2, 8


class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed, self.place = nn.Embedding(WORDS, WIDTH), nn.Embedding(LENGTH, WIDTH)
        self.first_norm, self.second_norm = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.project = nn.Linear(WIDTH, 3 * WIDTH)
        self.mix = nn.Sequential(nn.Linear(WIDTH, 2 * WIDTH), nn.GELU(), nn.Linear(2 * WIDTH, WIDTH))
        self.head = nn.Linear(WIDTH, WORDS)

    def forward(self, tokens, places, cache=None):
        x = self.embed(tokens) + self.place(places)
        query, key, value = self.project(self.first_norm(x)).unflatten(2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        if cache is not None:
            rows = places[:, None].expand_as(key)
            key, value = cache[0].scatter_(2, rows, key), cache[1].scatter_(2, rows, value)
        is_later = torch.arange(key.size(2), device=x.device) > places[:, None]
        weights = (query @ key.mT / 4).masked_fill(is_later, -1e9).softmax(-1)
        x = x + (weights @ value).transpose(1, 2).flatten(2)
        return self.head(x + self.mix(self.second_norm(x)))


def _model(device):
    torch.manual_seed(0)
    return Decoder().to(device)


def train(wrap, device="npu"):
    """The losses of four steps, and a weight after them."""
    model = _model(device)
    optimizer, forward, losses = torch.optim.SGD(model.parameters(), lr=0.3), wrap(model), []
    for batch in torch.randint(WORDS, (4, 3, LENGTH + 1)):
        batch = batch.to(device)
        logits = forward(batch[:, :-1], torch.arange(LENGTH, device=device))
        loss = nn.functional.cross_entropy(logits.flatten(0, 1), batch[:, 1:].flatten())
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        losses.append(loss.item())
    return torch.tensor(losses), model.project.weight.detach().cpu()


@torch.no_grad()
def decode(wrap, device="npu"):
    """Each step's logits, and the cache at the end."""
    model = _model(device)
    forward, steps = wrap(model), []
    cache = [torch.zeros(2, HEADS, LENGTH, WIDTH // HEADS, device=device) for _ in range(2)]
    tokens = torch.tensor([[1], [2]], device=device)
    for place in range(5):
        logits = forward(tokens, torch.tensor([place], device=device), cache)
        tokens = logits.argmax(-1)
        steps.append(logits.cpu())
    return torch.stack(steps), torch.stack(cache).cpu()
