import pytest
import torch
import toy_backend  # noqa: F401


def test_add_and_views():
    x = torch.arange(6.0).view(2, 3)
    on_toy = x.toy()
    assert on_toy.is_toy and torch.equal(on_toy.add(on_toy, alpha=2).cpu(), 3 * x)
    on_toy.t()[0].add_(10)
    assert (on_toy + 1).tolist() == [[11, 2, 3], [14, 5, 6]]
    with pytest.raises(RuntimeError, match="there is no toy:1"):
        x.to("toy:1")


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

    losses = train("toy")
    assert losses == pytest.approx(train("cpu"), rel=1e-3) and losses[-1] < losses[0] / 5
