"""Bugs that checked mode must find, and correct programs that it must pass."""

import inspect
import platform
import threading

import pytest
import torch
from helpers import IS_OURS, OURS, runs_under

pytestmark = runs_under("--check")


@pytest.fixture(autouse=True)
def _threaded_and_quiet():
    torch.set_num_threads(2)  # so that the host also touches memory from threads that Python does not know
    yield
    torch.npu.synchronize()


def ready(*shape):
    tensor = torch.ones(*shape, device="npu")
    torch.npu.synchronize()
    return tensor


_segments = []


def unwritten(*shape):
    """torch_npu's allocator does not say when it recycles a block, so there this takes a segment of its own."""
    if IS_OURS:
        return torch.empty(*shape, device="npu")
    _segments.append(torch.empty(8 << 20, device="npu"))
    return _segments[-1][: torch.Size(shape).numel()].view(shape)


def line(offset=0):
    return f"test_checked_bugs.py:{inspect.currentframe().f_back.f_lineno + offset}"


def reports(pattern):
    return pytest.raises(RuntimeError, match="(?s)" + pattern)


def in_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()


@pytest.fixture
def side():
    return torch.npu.Stream()


def test_a_race_names_both_sides(side):
    x = ready(8)
    with torch.npu.stream(side):
        x.tanh_()
    first, second = rf"written by aclnn\w*Tanh on .*stream .*{line(-1)}", rf"read by aclnnSin on .*stream .*{line(2)}"
    with reports(f"race.*{first}.*{second}.*Fix"):
        x.sin()


@pytest.mark.parametrize("order", ["wait_stream", "event", "stream sync", "event sync", "query", "sync elsewhere"])
def test_each_way_of_ordering(side, order):
    x = ready(8)
    with torch.npu.stream(side):
        x.add_(1)
        event = side.record_event()
    {
        "wait_stream": lambda: torch.npu.current_stream().wait_stream(side),
        "event": event.wait,
        "stream sync": side.synchronize,
        "event sync": event.synchronize,
        "query": event.query,
        "sync elsewhere": lambda: in_thread(event.synchronize),
    }[order]()
    assert x.sum().item() == 16


def test_a_watchdog_hides_nothing(side):
    x = ready(8)
    with torch.npu.stream(side):
        x.add_(1)
        event = side.record_event()
    in_thread(event.query)
    with reports("race"):
        x.sum()


def test_an_event_covers_only_what_came_before_it(side):
    x = ready(8)
    with torch.npu.stream(side):
        event = side.record_event()
        x.add_(1)
    event.wait()
    with reports("race"):
        x.cpu()


def test_reads_and_disjoint_views_do_not_race(side):
    x, shared = ready(6, 8), ready(1)
    for mine, theirs in [(x[:3], x[3:]), (x[:, ::2], x[:, 1::2]), (x[:, :3], x.t()[3:]), (x[::2, ::2], x[1::2])]:
        with torch.npu.stream(side):
            theirs.add_(shared)
        mine.add_(shared)
        torch.npu.synchronize()
    with torch.npu.stream(side):
        x[:, 1::2].add_(1)
    with reports("race"):
        x[:, ::3].add_(1)


@pytest.mark.parametrize("recorded", [False, True])
def test_record_stream(side, recorded):
    torch.npu.empty_cache()
    x = ready(1000)
    with torch.npu.stream(side):
        total = x.sum()
    if recorded:
        x.record_stream(side)
    del x
    if recorded:
        torch.zeros(1000, device="npu")
        side.synchronize()
        assert total.item() == 1000
    else:
        with reports("race.*record_stream"):
            torch.zeros(1000, device="npu")


# torch_npu's allocator polls with the ordinary query, which orders its thread.
@runs_under("--check", clients=OURS)
def test_the_allocators_polling_hides_nothing(side):
    x, scratch = ready(8), ready(8)
    with torch.npu.stream(side):
        x.add_(scratch)
    scratch.record_stream(side)
    del scratch
    with reports("race"):
        x + 1


def test_backward_names_its_node(side):
    class Doubled(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2

        @staticmethod
        def backward(ctx, grad):
            return grad * unwritten(8)

    x, weight = ready(8).requires_grad_(), ready(8)
    with reports(f"uninitialized.*{line(-3)}, in DoubledBackward"):
        Doubled.apply(x).sum().backward()
    torch.npu.synchronize()
    loss = (x * weight).sum()
    torch.npu.synchronize()
    with torch.npu.stream(side):
        weight.data.add_(1)
    with reports("race.*in MulBackward0"):
        loss.backward()


@pytest.mark.parametrize("size", [4, 1 << 20])
def test_reading_a_download_too_soon(size):
    x, host = ready(size), torch.zeros(size).pin_memory()
    host.copy_(x, non_blocking=True)
    with reports(f"unfinished copy.*aclrtMemcpyAsync on .*{line(-1)}.*by the host, at .*{line(1)}.*Fix"):
        host.sum()
    host.copy_(x, non_blocking=True)
    torch.npu.current_stream().synchronize()
    assert host.sum() == size


def test_overwriting_an_upload_too_soon():
    host = torch.ones(100).pin_memory()
    x = host.to("npu", non_blocking=True)
    assert host.sum() == 100
    with reports("unfinished copy.*read by aclrtMemcpyAsync.*written by the host"):
        host.zero_()
    assert x.sum().item() == 100


def test_the_rest_of_a_pinned_page_is_free():
    x, host = ready(10), torch.zeros(3, 10).pin_memory()
    host[0].copy_(x, non_blocking=True)
    x.copy_(host[1], non_blocking=True)
    host[2].fill_(3)
    assert host[1:].sum() == 30
    if platform.machine() == "x86_64":  # elsewhere, a page that is touched stays open
        with reports("unfinished copy"):
            host[0].sum()


def test_a_watchdog_does_not_finish_a_copy():
    host = torch.zeros(4).pin_memory().copy_(ready(4), non_blocking=True)
    event = torch.npu.current_stream().record_event()
    in_thread(event.query)
    with reports("unfinished copy"):
        host.sum()
    host.copy_(ready(4), non_blocking=True)
    assert torch.npu.current_stream().record_event().query() and host.sum() == 4


@pytest.mark.parametrize("workers", [0, 2])
def test_a_data_loader(workers):
    data = torch.utils.data.TensorDataset(torch.ones(64, 10000))
    loader = torch.utils.data.DataLoader(data, batch_size=4, pin_memory=True, num_workers=workers)
    assert sum(batch.to("npu", non_blocking=True).sum() for _ in range(2) for (batch,) in loader).item() == 1280000


def test_using_unwritten_values():
    x = unwritten(4, 4)
    with reports(rf"uninitialized.*argument 1 \(float32 \[4, 4\]\) of aclnnExp on .*{line(1)}.*Fix"):
        x.exp()
    torch.npu.synchronize()
    x[:, ::2] = 1
    assert x[:, ::2].sum().item() == 8
    with reports("uninitialized"):
        x[1].sum()
    torch.npu.synchronize()
    x[:, 1::2] = 1
    assert x.sum().item() == 16


def test_beta_zero_and_shape_only_inputs():
    a = ready(2, 2)
    assert torch.addmm(unwritten(2, 2), a, a, beta=0).sum().item() == 8
    assert torch.baddbmm(unwritten(1, 2, 2), a[None], a[None], beta=0).sum().item() == 8
    assert torch.nn.grad.conv1d_input((1, 1, 2), a[None, :1, :1], a[None, :1]).sum().item() == 2
    with reports("uninitialized"):
        torch.addmm(unwritten(2, 2), a, a)


def test_copies_carry_the_state():
    x = unwritten(4)
    x[:2] = 1
    x.cpu()
    for copy in (x.clone(), x.half(), x.to("npu:1"), torch.cat([x, x]), torch.nn.functional.pad(x, (0, 1))):
        assert copy[:2].sum().item() == 2
        with reports("uninitialized"):
            copy[:3].sum()
        with torch.npu.device(copy.device):
            torch.npu.synchronize()


def test_only_the_rows_that_an_index_picks_count():
    table, even, odd = unwritten(4, 3), torch.tensor([0, 2]).npu(), torch.tensor([1]).npu()
    table[even] = ready(2, 3)
    table.index_add_(0, even, ready(2, 3))
    for pick in (lambda i: table[i], lambda i: table.index_select(0, i), lambda i: torch.embedding(table, i)):
        assert pick(even).sum().item() == 12
        with reports("uninitialized"):
            pick(odd)
        torch.npu.synchronize()
    with reports("uninitialized"):
        table.index_add_(0, odd, ready(1, 3))
    torch.npu.synchronize()
    assert table.index_fill_(0, torch.tensor([1, 3]).npu(), 1).sum().item() == 18


# torch_npu's allocator does not announce a recycled block.
@runs_under("--check", clients=OURS)
def test_a_recycled_block_is_unwritten():
    address = ready(8).data_ptr()
    x = torch.empty(8, device="npu")
    assert x.data_ptr() == address
    with reports("uninitialized"):
        x + 1
