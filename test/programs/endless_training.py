"""Trains 1 GiB of parameters for ever."""

import torch

with torch.device("npu"):
    model = torch.nn.Sequential(*(torch.nn.Linear(8192, 8192, bias=False) for _ in range(4)))
optimizer = torch.optim.Adam(model.parameters(), foreach=False)
while True:
    loss = model(torch.ones(16384, 8192, device="npu")).sum()
    loss.backward()
    optimizer.step()
    print(loss.item())
