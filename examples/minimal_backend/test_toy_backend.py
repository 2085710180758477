import pytest
import torch
from toy_backend import NAME


def test_add_and_views():
    x = torch.arange(6.0).view(2, 3)
    on_toy = x.to(NAME)
    assert on_toy.device.type == NAME and torch.equal(on_toy.add(on_toy, alpha=2).cpu(), 3 * x)
    on_toy.t()[0].add_(10)
    assert (on_toy + 1).tolist() == [[11, 2, 3], [14, 5, 6]]
    assert x.to(NAME).to("cpu", non_blocking=True).tolist() == x.tolist()
    with pytest.raises(RuntimeError, match=f"there is no {NAME}:1"):
        x.to(f"{NAME}:1")


def test_a_model_trains_as_on_the_cpu():
    def train(device):
        torch.manual_seed(0)
        layers = [torch.nn.Linear(4, 4), torch.nn.Tanh(), torch.nn.Linear(4, 4)]
        layers[2].weight = layers[0].weight
        model, x = torch.nn.Sequential(*layers).to(device), torch.randn(32, 4).to(device)
        optimizer, losses = torch.optim.Adam(model.parameters(), lr=0.05), []
        for _ in range(50):
            optimizer.zero_grad()
            loss = (model(x) - x).square().mean()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
        return losses

    losses = train(NAME)
    assert losses == pytest.approx(train("cpu"), rel=1e-3) and losses[-1] < losses[0] / 5
