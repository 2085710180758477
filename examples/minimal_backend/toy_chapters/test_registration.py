"""Chapter 12: what PyTorch expects of any PrivateUse1 backend, apart from its operators."""

import io
import pickle

import pytest
import torch
from torch._subclasses import FakeTensorMode

import toy_chapters

NAME = toy_chapters.load()


def test_the_name_and_the_module():
    assert torch.accelerator.current_accelerator() == torch.device(NAME)
    assert torch.get_device_module(NAME) is getattr(torch, NAME) and torch.accelerator.device_count() == 1
    with pytest.raises(RuntimeError, match="already been set"):
        torch.utils.rename_privateuse1_backend("another")


def test_generated_methods():
    x = getattr(torch.ones(1), NAME)()
    assert getattr(x, f"is_{NAME}") and x.device == torch.device(NAME, 0)


def test_a_device_that_does_not_exist():
    with pytest.raises(RuntimeError, match=f"there is no {NAME}:1"):
        torch.empty(1, device=f"{NAME}:1")


def test_streams():
    stream = torch.accelerator.current_stream()
    stream.wait_stream(stream)
    stream.synchronize()
    assert stream.device == torch.device(NAME, 0)


def test_views_share_memory():
    x = torch.zeros(2, 2, device=NAME)
    for view in (x.t(), x.view(4), x.unfold(0, 1, 1), torch.view_as_complex(x).conj()):
        view.add_(1)
    assert x.tolist() == [[4, 3], [4, 3]]


def test_resizing_keeps_the_contents():
    x = torch.arange(2.0).to(NAME).resize_(8)
    x.untyped_storage().resize_(64)
    assert x[:2].tolist() == [0, 1] and x.untyped_storage().nbytes() == 64


def test_pickles_and_map_location():
    x, file = torch.arange(3.0).to(NAME), io.BytesIO()
    assert pickle.loads(pickle.dumps(x)).device == x.device
    torch.save(x.cpu(), file)
    file.seek(0)
    assert torch.equal(torch.load(file, map_location=NAME), x)


def test_fork_rng():
    with torch.random.fork_rng(device_type=NAME):
        inside = torch.rand(4, device=NAME)
    assert torch.equal(torch.rand(4, device=NAME), inside)


def test_a_gradient_reaches_a_leaf_on_the_cpu():
    leaf = torch.ones(2, requires_grad=True)
    (leaf.to(NAME) * 3).sum().backward()
    assert leaf.grad.is_cpu and leaf.grad.tolist() == [3, 3]


def test_fake_tensors():
    with FakeTensorMode():
        product = torch.empty(2, 3, device=NAME) @ torch.empty(3, 4, device=NAME)
    assert product.shape == (2, 4) and product.device.type == NAME
