"""Trains a small convolutional network on scikit-learn's digits, in mixed precision."""

import torch
from sklearn.datasets import load_digits
from torch import nn
from torch.utils.data import DataLoader, TensorDataset, random_split
from tqdm import trange

import npu_backend  # noqa: F401


def main() -> None:
    torch.manual_seed(0)
    digits = load_digits()
    data = TensorDataset(torch.tensor(digits.images / 16).float().unsqueeze(1), torch.tensor(digits.target))
    train, test = random_split(data, [0.8, 0.2])

    model = nn.Sequential(
        *(nn.Conv2d(1, 32, 3, padding=1), nn.BatchNorm2d(32), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Dropout(0.2), nn.Linear(32 * 4 * 4, 10)),
    ).to("npu")
    optimizer = torch.optim.AdamW(model.parameters(), lr=3e-3)
    scaler = torch.amp.GradScaler("npu")

    for _ in (progress := trange(8, desc="epoch")):
        for images, labels in DataLoader(train, batch_size=64, shuffle=True, pin_memory=True):
            with torch.autocast("npu", torch.float16):
                loss = nn.functional.cross_entropy(model(images.to("npu", non_blocking=True)), labels.to("npu"))
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
        progress.set_postfix(loss=loss.item())

    images, labels = (tensor[test.indices].to("npu") for tensor in data.tensors)
    with torch.inference_mode():
        correct = model.eval()(images).argmax(1) == labels
    print(f"accuracy: {100 * correct.float().mean().item():.1f}%")


if __name__ == "__main__":
    main()
