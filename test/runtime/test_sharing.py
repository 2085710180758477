"""Tensors and events that two processes have at once."""

import os
import pickle
import threading
import time
from multiprocessing.reduction import ForkingPickler

import pytest
import torch
from harness.peers import PeerError
from helpers import OURS, THEIRS, runs_under
from torch.multiprocessing import reductions

from npu_tools._toolkit import machine

EXPANDABLE = {"PYTORCH_NPU_ALLOC_CONF": "expandable_segments:True"}
pytestmark = [
    runs_under("--check"),
    runs_under(slow=True),
    runs_under("--check --chip 910B", clients=THEIRS, slow=True, **EXPANDABLE),
    pytest.mark.usefixtures("forker"),
]
checked = runs_under("--check")
MIB = 1 << 20
kept = {}


def keep(name, value):
    kept[name] = value


def drop(name):
    del kept[name]


def read(name):
    return kept[name].tolist()


def add(name, number, then_wait=True):
    kept[name].add_(number)
    if then_wait:
        torch.npu.synchronize()


def test_both_see_each_others_writes(peers):
    x, other = torch.arange(6.0).npu(), peers()
    other(keep, "x", x.view(2, 3).t()[1:])
    assert other(read, "x") == [[1, 4], [2, 5]]
    other(add, "x", 10)
    assert x.tolist() == [0, 11, 12, 3, 14, 15]
    x.neg_()
    torch.npu.synchronize()
    assert other(read, "x") == [[-11, -14], [-12, -15]]


def describe(tensors):
    same_storage = tensors[0].untyped_storage().data_ptr() == tensors[1].untyped_storage().data_ptr()
    return same_storage, [(type(x), x.dtype, x.requires_grad, str(x.device), x.tolist()) for x in tensors]


def test_what_a_tensor_keeps(peers):
    x = torch.arange(4, device="npu:1")
    tensors = [
        x,
        x[2:],
        torch.nn.Parameter(torch.ones(2, device="npu")),
        torch.empty(0, 3, device="npu"),
        torch.ones(1),
    ]
    tensors += [torch.tensor(2, dtype=torch.bfloat16, device="npu", requires_grad=True), x > 1]
    assert peers()(describe, tensors) == describe(tensors)
    with pytest.raises(RuntimeError, match="non-leaf"):
        ForkingPickler.dumps(tensors[2] * 2)


def open_as_device_0(handle):
    rebuild, arguments = pickle.loads(handle)
    kept["x"] = rebuild(*arguments[:6], 0, *arguments[7:])


def test_a_handle_has_cudas_layout(peers):
    x, other = torch.ones(4, device="npu:2")[1:], peers(ASCEND_RT_VISIBLE_DEVICES="2")
    handle = _, arguments = reductions.reduce_tensor(x)
    assert len(arguments) == 15 and arguments[:4] == (torch.Tensor, (3,), (1,), 1)
    assert (arguments[5], arguments[6], arguments[8], arguments[10]) == (torch.float32, 2, 16, False)
    other(open_as_device_0, pickle.dumps(handle))
    other(add, "x", 1)
    assert x.tolist() == [2, 2, 2]


def ends(name):
    return kept[name][:1].item(), kept[name][-1:].item()


def host_bytes_shared():
    paths = [f"/proc/self/fd/{name}" for name in os.listdir("/proc/self/fd")]
    files = [os.stat(path) for path in paths if os.path.exists(path) and "npu-shared" in os.readlink(path)]
    assert [file.st_mode & 0o777 for file in files] == [0o600]
    return files[0].st_blocks * 512


def collect():
    torch.npu.ipc_collect()
    torch.npu.empty_cache()
    return torch.npu.mem_get_info()[0]


def test_memory_lasts_as_long_as_its_receiver_and_counts_once(peers):
    other, free = peers(), collect()
    other(keep, "x", torch.full((48 * MIB,), 7, dtype=torch.uint8, device="npu"))
    assert 48 * MIB <= free - collect() <= 64 * MIB
    torch.zeros(48 * MIB, dtype=torch.uint8, device="npu")
    assert other(ends, "x") == (7, 7) and host_bytes_shared() >= 48 * MIB
    other(drop, "x")
    assert collect() == free and host_bytes_shared() < 24 * MIB


@runs_under("--check", clients=OURS)
def test_a_killed_receiver_gives_memory_back(peers):
    other, free = peers(), collect()
    other(keep, "x", torch.ones(8 * MIB, device="npu"))
    assert collect() < free
    other.kill()
    assert collect() == free


@runs_under("--check", clients=OURS)
def test_a_storage_that_is_resized_stays_whole_for_its_receiver(peers):
    x, other = torch.ones(4, device="npu"), peers()
    other(keep, "x", x)
    x.untyped_storage().resize_(0)
    torch.zeros(4, device="npu")
    assert other(read, "x") == [1] * 4


def values_of(conjugate, sparse, storage):
    return conjugate.tolist(), sparse.to_dense().tolist(), storage.cpu().tolist()


@runs_under("--check", clients=OURS)
def test_other_kinds_of_tensor(peers):
    sparse = torch.eye(2).to_sparse().npu()
    storage = torch.tensor([1, 2], dtype=torch.uint8).npu().untyped_storage()
    assert peers()(values_of, torch.tensor([1j]).npu().conj(), sparse, storage) == ([-1j], [[1, 0], [0, 1]], [1, 2])


def test_a_large_tensor_is_shared_untouched_and_can_be_zeroed(peers):
    x, other = torch.empty(1024 * MIB, dtype=torch.uint8, device="npu"), peers()
    x[-4 * MIB :].fill_(5)
    other(keep, "x", x[-4 * MIB : -MIB])
    assert other(ends, "x") == (5, 5) and host_bytes_shared() < 64 * MIB
    x[-8 * MIB :].zero_()
    torch.npu.synchronize()
    assert other(ends, "x") == (0, 0)
    other(drop, "x")


def test_a_thread_that_works_on_a_neighbour_loses_no_write():
    for _ in range(5):
        collect()
        sent, counts = torch.ones(MIB, device="npu"), torch.zeros(MIB, device="npu")
        exporter, additions = threading.Thread(target=reductions.reduce_tensor, args=(sent,)), 0
        exporter.start()
        while exporter.is_alive():
            counts.add_(1)
            additions += 1
        assert counts.min().item() == counts.max().item() == additions
        kept[id(counts)] = counts


def make_handle():
    kept["x"] = torch.ones(4, device="npu")
    return bytes(ForkingPickler.dumps(kept["x"]))


def send_on(x):
    ForkingPickler.dumps(x)


def test_a_handle_that_cannot_be_opened_says_why(peers):
    sender = peers()
    handle = sender(make_handle)
    sender.kill()
    with pytest.raises(PeerError, match=f"from process {sender.pid}, which has ended"):
        peers()(pickle.loads, handle)
    with pytest.raises(PeerError, match="not part of this run"):
        peers(**machine.create())(pickle.loads, make_handle())
    with pytest.raises(PeerError, match="received from another process"):
        peers()(send_on, kept["x"])
    with pytest.raises(RuntimeError, match="not one that this runtime gave out"):
        torch.npu.Event.from_ipc_handle(torch.device("npu:0"), bytes(64))


def test_a_tensor_outlives_its_sender(peers):
    sender = peers()
    x = pickle.loads(sender(make_handle))
    sender.kill()
    assert (x + 1).tolist() == [2] * 4


def test_a_killed_sender_leaves_no_file(peers):
    sender = peers()
    sender(make_handle)
    sender.kill()
    while any(name.startswith(f"torch_{sender.pid}_") for name in os.listdir("/dev/shm")):
        time.sleep(0.01)  # until the test's timeout


def wait_and_read(name):
    torch.npu.current_stream().wait_event(kept["event"])
    return read(name)


def add_and_record(name):
    add(name, 1, then_wait=False)
    torch.npu.current_stream().record_event(kept["event"])


# Without --check, torch_npu's record() may return while the record is still in its task queue, and so lose the race.
@checked
@runs_under(clients=OURS, slow=True)
def test_an_event_orders_two_processes(peers):
    x, event, other = torch.zeros(2, device="npu"), torch.npu.Event(interprocess=True), peers()
    other(keep, "x", x)
    other(keep, "event", event)
    assert event.query() and isinstance(event, torch.npu.Event)
    for step in (0, 2):
        x.add_(1)
        event.record()
        assert other(wait_and_read, "x") == [step + 1] * 2
        other(add_and_record, "x")
        event.wait()
    assert x.tolist() == [4, 4]


@checked
def test_a_race_between_processes_is_found(peers):
    x, other = torch.zeros(4, device="npu"), peers()
    other(keep, "even", x[::2])
    other(keep, "odd", x[1::2])
    x[::2].add_(1)
    other(add, "odd", 1)
    with pytest.raises(PeerError, match=rf"(?s)two processes touch the same bytes.*written in process {os.getpid()} "):
        other(add, "even", 1)
    torch.npu.synchronize()


def fill(x):
    x.fill_(3)
    torch.npu.synchronize()


def test_what_the_receiver_writes_is_initialized(peers):
    x = torch.empty(4, device="npu")
    peers()(fill, x)
    assert (x * 2).tolist() == [6] * 4


def replay_on(x):
    graph = torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        x.mul_(2)
    graph.replay()
    graph.replay()
    torch.npu.synchronize()


def test_a_graph_works_on_a_received_tensor(peers):
    x = torch.ones(2, device="npu")
    peers()(replay_on, x)
    assert x.tolist() == [4, 4]


@runs_under("--dry", slow=True)
def test_a_dry_run_does_not_take_received_values_for_real(peers):
    other = peers()
    other(keep, "x", torch.ones(4 * MIB, device="npu"))
    with pytest.raises(PeerError, match="never computed"):
        other(read, "x")
