"""COO runs with the fallback forbidden, except where a test asks for it."""

import io

import pytest
import torch
from helpers import two_devices

pytestmark = pytest.mark.filterwarnings("ignore:Sparse")


def coo(device, dense_dims=(), entries=9):
    data = torch.Generator().manual_seed(entries)
    indices, values = torch.randint(4, (2, entries), generator=data), torch.randn(entries, *dense_dims, generator=data)
    return torch.sparse_coo_tensor(indices, values, (4, 4, *dense_dims), device=device, check_invariants=True)


def dense(device, *shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(0)).to(device)


def compare(work):
    actual, expected = work("npu"), work("cpu")
    assert actual.is_npu and actual.layout == expected.layout
    torch.testing.assert_close(actual.cpu().to_dense(), expected.to_dense())


COO = {
    "construct": lambda x: x,
    "indices": lambda x: x.coalesce().indices(),
    "values": lambda x: x.coalesce().values(),
    "to_dense": lambda x: x.to_dense(),
    "to_sparse": lambda x: x.to_dense().to_sparse(1),
    "cast": lambda x: x.half(),
    "add": lambda x: x.add(coo(x.device, x.shape[2:], 5), alpha=2),
    "sub_": lambda x: x.clone().sub_(coo(x.device, x.shape[2:], 5)),
    "add to dense": lambda x: dense(x.device, *x.shape).add(x, alpha=3),
    "scale": lambda x: x * 2 / 3,
    "times dense": lambda x: x * dense(x.device, *x.shape),
    "unary": lambda x: x.neg().abs().sqrt(),
    "transpose": lambda x: x.transpose(0, 1),
    "cat": lambda x: torch.cat([x, x]),
    "mask": lambda x: dense(x.device, *x.shape).sparse_mask(x.coalesce()),
    "sum": lambda x: torch.sparse.sum(x),
    "sum over one": lambda x: torch.sparse.sum(x, 1),
    "sum over both": lambda x: torch.sparse.sum(x, (0, 1)),
    "zeros_like": torch.zeros_like,
}


@pytest.mark.parametrize("name", COO)
def test_coo(name):
    for dense_dims, entries in [((), 9), ((3,), 9), ((), 0)]:
        compare(lambda device: COO[name](coo(device, dense_dims, entries)))  # noqa: B023


@pytest.mark.parametrize(
    "loss",
    [
        lambda s, d: torch.sparse.mm(s, d),
        lambda s, d: torch.sparse.addmm(d[0], s, d, beta=2, alpha=3),
        lambda s, d: s @ d + d @ s + s @ d[0],
        lambda s, d: (s + s).to_dense() * d + s,
        lambda s, d: torch.sparse.sum(s, 0).to_dense() * d + torch.sparse.sum(s),
    ],
)
def test_products_and_gradients(loss):
    def work(device):
        s, d = coo(device).coalesce().requires_grad_(), dense(device, 4, 4).requires_grad_()
        result = loss(s, d)
        result.square().sum().backward()
        return torch.stack([result.detach(), s.grad.to_dense(), d.grad])

    compare(work)


@pytest.mark.parametrize(
    "optimizer", [lambda p: torch.optim.SGD(p, 0.1, momentum=0.9), lambda p: torch.optim.SparseAdam(p, 0.1)]
)
def test_a_sparse_embedding(optimizer):
    def work(device):
        table = torch.nn.Embedding.from_pretrained(dense(device, 10, 3), freeze=False, sparse=True, padding_idx=2)
        step = optimizer(table.parameters())
        for rows in ([1, 1, 2], [7, 1], [2], [0, 9]):
            step.zero_grad()
            table(torch.tensor(rows, device=device)).square().sum().backward()
            assert table.weight.grad.is_sparse
            step.step()
        return table.weight.detach()

    compare(work)


@two_devices
@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc])
def test_moving_converting_and_saving(layout):
    original = coo("cpu").to_dense()
    for x in (
        original.to_sparse(layout=layout).npu(),
        original.npu().to_sparse(layout=layout),
        coo("npu").to_sparse(layout=layout),
    ):
        torch.save(x.to("npu:1"), file := io.BytesIO())
        file.seek(0)
        loaded = torch.load(file)
        assert loaded.layout == layout and loaded.device == torch.device("npu:1") and "npu:1" in repr(loaded)
        torch.testing.assert_close(loaded.to_dense().cpu(), original)
        torch.testing.assert_close(loaded.to_sparse().coalesce().cpu(), original.to_sparse())


def test_the_rest_is_on_the_counted_fallback(fallback):
    def csr(device):
        return torch.sparse_csr_tensor(
            [0, 2, 2, 3, 4], [0, 3, 1, 2], [1.0, 2, 3, 4], (4, 4), device=device, check_invariants=True
        )

    def gradient(device, *reduce):
        x = csr(device).requires_grad_()
        torch.sparse.mm(x, dense(device, 4, 2), *reduce).sum().backward()
        return x.grad

    for work in (
        gradient,
        lambda device: gradient(device, "amax"),
        lambda device: csr(device) @ dense(device, 4, 2),
        lambda device: csr(device) + csr(device),
        lambda device: csr(device).add_(csr(device)),
        lambda device: dense(device, 4, 4) + csr(device),
        lambda device: csr(device).sum(1, keepdim=True),
        lambda device: coo(device) @ coo(device),
        lambda device: coo(device).mul_(coo(device, entries=7)),
        lambda device: torch.sparse.softmax(coo(device), 1),
        lambda device: dense(device, 4, 4).to_sparse_bsr((2, 2)),
    ):
        calls = sum(fallback().values())
        compare(work)
        assert sum(fallback().values()) > calls


def test_bad_input():
    with pytest.raises(RuntimeError, match="same device"):
        coo("npu") @ dense("cpu", 4, 4)
    with pytest.raises(RuntimeError, match="cannot be multiplied"):
        coo("npu") @ dense("npu", 3, 4)
    with pytest.raises(RuntimeError, match="out of bounds"):
        torch.sparse_coo_tensor([[5]], [1.0], (4,), device="npu", check_invariants=False).to_dense()
