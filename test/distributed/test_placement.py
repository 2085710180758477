"""Ranks and jobs that meet on a card."""

import datetime

import pytest
import torch
import torch.distributed as dist
from harness.peers import PeerError
from helpers import OURS_FIRST, runs_under

from npu_tools._toolkit import machine

pytestmark = [
    runs_under(clients=OURS_FIRST, GLOO_SOCKET_IFNAME="lo", TASK_QUEUE_ENABLE=0),
    pytest.mark.usefixtures("forker"),
]
kept = {}


def total(group=None):
    dist.all_reduce(x := torch.ones(1, device="npu"), group=group)
    return x.item()


def join(store, rank, ranks, device):
    torch.npu.set_device(device)
    timeout = datetime.timedelta(seconds=120)
    dist.init_process_group("hccl", init_method=f"file://{store}", rank=rank, world_size=ranks, timeout=timeout)
    return total()


def on_each(ranks, function, arguments=lambda rank: ()):
    """Each rank's result, or the words of its error."""
    for rank, peer in enumerate(ranks):
        peer.start(function, *arguments(rank))
    results = []
    for peer in ranks:
        try:
            results.append(peer.result())
        except PeerError as error:
            results.append(str(error))
    return results


@pytest.fixture
def job(tmp_path):
    stores = (tmp_path / str(number) for number in range(100))

    def start(ranks, devices):
        store = next(stores)
        return on_each(ranks, join, lambda rank: (store, rank, len(ranks), devices[rank]))

    return start


def test_two_ranks_on_one_card(peers, job):
    for error in job([peers(), peers(), peers(ASCEND_RT_VISIBLE_DEVICES="1")], [0, 1, 0]):
        assert "Ranks 1 and 2 are both on card 1" in error and "ASCEND_RT_VISIBLE_DEVICES" in error


def test_device_0_may_be_another_card_or_machine(peers, job):
    assert job([peers(), peers(ASCEND_RT_VISIBLE_DEVICES="1"), peers(**machine.create())], [0, 0, 0]) == [3, 3, 3]


def total_in_a_new_group():
    return total(dist.new_group())


def test_two_jobs_on_one_card(peers, job):
    first = [peers(), peers()]
    assert job(first, [0, 1]) == on_each(first, total_in_a_new_group) == [2, 2]
    for error in job([peers(), peers()], [2, 1]):
        assert f"Rank 1 is on card 1, where process {first[1].pid} " in error
        assert "HCCL_NPU_SOCKET_PORT_RANGE=auto" in error
    assert job([peers()], [0]) == [1]

    on_each(first, dist.destroy_process_group)
    second = [peers(), peers()]
    assert job(second, [0, 1]) == [2, 2]
    for peer in second:
        peer.kill()
    assert job(first, [0, 1]) == [2, 2]


@pytest.mark.parametrize("ports", ["auto", "61000-61001"])
def test_a_range_of_ports_lets_jobs_share_cards(peers, job, ports):
    for _ in range(2):
        assert job([peers(HCCL_NPU_SOCKET_PORT_RANGE=ports) for _ in range(2)], [0, 1]) == [2, 2]


def test_a_range_that_is_used_up_or_bad(peers, job):
    results = [job([peers(HCCL_NPU_SOCKET_PORT_RANGE="61000") for _ in range(2)], [0, 1])[0] for _ in range(2)]
    assert results[0] == 2 and "has bound HCCL's port" in results[1]
    assert "HCCL_NPU_SOCKET_PORT_RANGE is '9-1'; it accepts" in job([peers(HCCL_NPU_SOCKET_PORT_RANGE="9-1")], [0])[0]


def make_event_and_tensor():
    kept["event"], kept["x"] = torch.npu.Event(interprocess=True), torch.ones(1, device="npu")
    return kept["event"], kept["x"]


def begin_reducing():
    dist.all_reduce(kept["x"], async_op=True).wait()
    kept["event"].record()


def test_an_event_waits_for_work_that_is_stuck_in_another_process(peers, job):
    first, second = peers(), peers()
    job([first, second], [0, 1])
    event, x = first(make_event_and_tensor)
    first(begin_reducing)
    assert not event.query()
    event.wait()
    doubled = x * 2
    assert second(total) == 2 and doubled.item() == 4 and event.query()

    first(begin_reducing)
    first.kill()
    with pytest.raises(RuntimeError, match=f"process {first.pid} recorded an event, and ended"):
        event.synchronize()
