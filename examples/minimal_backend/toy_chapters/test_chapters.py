"""A test for each chapter. Run `python -m pytest toy_chapters` in the directory above."""

import copy

import pytest
import torch
import torch.distributed as dist
from torch import nn
from torch.utils.checkpoint import checkpoint

import toy_chapters

NAME = toy_chapters.load()


def assert_matches(on_toy, on_cpu):
    assert on_toy.device.type == NAME
    torch.testing.assert_close(on_toy.cpu(), on_cpu)


def train(model, batch):
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(3):
        optimizer.zero_grad()
        model(batch).square().mean().backward()
        optimizer.step()


def test_3_mul_has_pytorchs_shapes_dtypes_and_errors():
    matrix, row = torch.arange(6).view(2, 3).t(), torch.tensor([0.5, 2.0])
    product = matrix.to(NAME) * row.to(NAME)
    assert_matches(product, matrix * row)
    assert product.stride() == (matrix * row).stride()
    assert_matches(torch.mul(row.to(NAME), 3, out=torch.empty(0, device=NAME)), row * 3)
    assert_matches(row.to(NAME).mul_(row.to(NAME)), row * row)
    with pytest.raises(RuntimeError, match="can't be cast to the desired output type Long"):
        matrix.to(NAME).mul_(0.5)
    with pytest.raises(RuntimeError, match="doesn't match the broadcast shape"):
        row.to(NAME).mul_(matrix.to(NAME))
    with pytest.raises(RuntimeError, match="same device"):  # the fallback would accept this
        row.to(NAME) * row


def test_4_convolution_and_batch_norm():
    on_cpu, x = (
        nn.Sequential(nn.Conv2d(1, 2, 3), nn.BatchNorm2d(2), nn.ConvTranspose2d(2, 3, 2)),
        torch.randn(2, 1, 5, 5),
    )
    on_toy = copy.deepcopy(on_cpu).to(NAME)
    train(on_cpu, x)
    train(on_toy, x.to(NAME))
    torch.testing.assert_close(on_toy.state_dict(), on_cpu.state_dict(), check_device=False)


def test_5_the_device_has_random_numbers_of_its_own():
    torch.manual_seed(1)
    on_cpu, first, second = torch.get_rng_state(), torch.randn(8, device=NAME), torch.randn(8, device=NAME)
    assert not torch.equal(first, second) and torch.equal(torch.get_rng_state(), on_cpu)
    assert torch.equal(torch.randn(8, device=NAME, generator=torch.Generator(NAME).manual_seed(1)), first)
    with pytest.raises(RuntimeError, match=f"expected a generator for {NAME}"):
        torch.empty(1, device=NAME).uniform_(generator=torch.Generator())

    # Backward runs the function again, and is right only if dropout draws the same mask.
    x = torch.ones(64, device=NAME, requires_grad=True)
    y = checkpoint(lambda x: nn.functional.dropout(x), x, use_reentrant=False)
    y.sum().backward()
    assert set(y.tolist()) == {0, 2} and torch.equal(x.grad, y)


def test_6_autocast_and_the_scaler():
    layer, x = nn.Linear(2, 2).to(NAME), torch.ones(1, 2, device=NAME)
    optimizer, scaler = torch.optim.SGD(layer.parameters(), lr=1), torch.amp.GradScaler(NAME, init_scale=2.0**16)
    start, moved = layer.bias.detach().clone(), []
    for _ in range(2):
        with torch.autocast(NAME, torch.float16):
            y = layer(x)
            assert (y.dtype, y.relu().dtype, y.softmax(1).dtype) == (torch.float16, torch.float16, torch.float32)
        optimizer.zero_grad()
        scaler.scale(y.float().sum()).backward()
        scaler.step(optimizer)
        scaler.update()
        moved.append((start - layer.bias).tolist())
    # 2**16 overflows float16, so the first step is skipped and the scale is halved.
    assert moved == [[0, 0], pytest.approx([1, 1])] and scaler.get_scale() == 2**15


def train_one_rank(rank, meeting):
    dist.init_process_group(f"{NAME}ccl", f"file://{meeting}", rank=rank, world_size=2)
    torch.manual_seed(0)
    alone, batch = nn.Linear(3, 2), torch.randn(8, 3)
    # Rank 1 starts with other weights, until DDP broadcasts those of rank 0.
    model = (nn.Linear(3, 2) if rank else copy.deepcopy(alone)).to(NAME)
    train(nn.parallel.DistributedDataParallel(model), batch[rank::2].to(NAME))
    train(alone, batch)
    assert_matches(model.weight, alone.weight)
    dist.barrier()
    dist.destroy_process_group()


def test_7_two_ranks_train_as_one_would(tmp_path):
    torch.multiprocessing.spawn(train_one_rank, (tmp_path / "meeting",), nprocs=2)


def test_8_a_sparse_embedding_trains():
    on_cpu, tokens = nn.Embedding(5, 2, sparse=True), torch.tensor([3, 1, 3])
    on_toy = copy.deepcopy(on_cpu).to(NAME)
    train(on_cpu, tokens)
    train(on_toy, tokens.to(NAME))
    assert_matches(on_toy.weight, on_cpu.weight)
    gradient = on_toy.weight.grad
    assert gradient.is_sparse and gradient.coalesce().indices().tolist() == [[1, 3]]
    assert_matches((gradient + gradient).coalesce().to_dense(), 2 * on_cpu.weight.grad.to_dense())


def test_9_a_checkpoint_keeps_its_device_and_its_views(tmp_path):
    x = torch.arange(6.0).view(2, 3).to(NAME)
    torch.save([x, x.t()[1:]], tmp_path / "saved.pt")
    for whole, view in (torch.load(tmp_path / "saved.pt"), copy.deepcopy([x, x.t()[1:]])):
        view.zero_()
        assert_matches(whole, torch.tensor([[0.0, 0, 0], [3, 0, 0]]))
    assert torch.equal(torch.load(tmp_path / "saved.pt", map_location="cpu")[0], x.cpu())
    assert torch.empty(0, device=NAME).set_(x.untyped_storage(), 4, [4]).untyped_storage().nbytes() == 32


def test_10_the_profiler_has_device_time():
    x = torch.ones(1000, device=NAME)
    with torch.autograd.profiler.profile(use_device=NAME) as profile:
        x + x
    (add,) = [row for row in profile.key_averages() if row.key == "aten::add"]
    assert add.device_time_total > 0 and f"Self {NAME.upper()}" in profile.key_averages().table()
