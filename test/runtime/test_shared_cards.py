"""The processes of a run share its cards' memory, and agree on which card is which."""

import contextlib
import os
import re
import signal
import subprocess

import pytest
import torch
from harness.peers import PeerError
from helpers import runs_under

pytestmark = [runs_under("--memory 1G --devices 4"), pytest.mark.usefixtures("forker")]
MIB = 1 << 20
kept = []


@pytest.fixture(autouse=True)
def _nothing_is_held():
    yield
    let_go()


def hold(mib, device=0):
    kept.append(torch.empty(mib * MIB - 512, dtype=torch.uint8, device=f"npu:{device}"))


def let_go():
    kept.clear()
    torch.npu.empty_cache()


def free_mib(device=0):
    torch.npu.set_device(device)  # or torch_npu may answer for the one that it used last
    return torch.npu.mem_get_info(device)[0] // MIB


def uuids():
    return [str(torch.npu.get_device_properties(index).uuid) for index in range(torch.npu.device_count())]


def test_what_others_hold_is_not_free(peers):
    other = peers(ASCEND_RT_VISIBLE_DEVICES="2,3")
    other(hold, 600)
    hold(100, 3)
    assert [free_mib(device) for device in range(4)] == [1024, 1024, 424, 924]
    assert (other(free_mib, 0), other(free_mib, 1)) == (424, 924)
    other(let_go)
    assert free_mib(2) == 1024


def test_two_processes_overflow_a_card_until_one_is_killed(peers, client, capfd):
    other = peers()
    other(hold, 600)
    hold(100)
    with pytest.raises(torch.OutOfMemoryError) as caught:
        hold(400)
    holders = (
        rf"card 0: process {other.pid} \(.*\) holds 600.00 MiB, and this process \({os.getpid()}\) holds 100.00 MiB"
    )
    assert re.search(holders, capfd.readouterr().err)
    assert client == "torch_npu" or re.search(holders, str(caught.value))
    other.kill()
    assert free_mib() == 924
    hold(900)


def fork_a_sleeper():
    if (child := os.fork()) == 0:
        signal.pause()
    return child


def test_a_forked_child_does_not_keep_its_dead_parents_memory(peers):
    other = peers()
    other(hold, 600)
    sleeper = other(fork_a_sleeper)
    try:
        other.kill()
        assert free_mib() == 1024
    finally:
        os.kill(sleeper, signal.SIGKILL)


def hold_all_that_fits():
    with contextlib.suppress(torch.OutOfMemoryError):
        while True:
            hold(16)
    return len(kept)


def test_processes_that_allocate_at_once_fill_a_card_exactly(peers):
    others = [peers() for _ in range(3)]
    for other in others:
        other(free_mib)
    for other in others:
        other.start(hold_all_that_fits)
    assert sum(other.result() for other in others) == 1024 // 16


def test_npu_smi_shows_who_holds_what(peers):
    other, killed = peers(ASCEND_RT_VISIBLE_DEVICES="3"), peers()
    other(hold, 600)
    killed(hold, 50)
    killed.kill()
    shown = subprocess.check_output(["npu-smi", "info"], text=True)
    assert re.findall(r"(\d+) */ 1024", shown) == ["0", "0", "0", "600"]
    assert re.findall(r"\| (\d) +0 +\| (\d+) +\|.*\| (\d+) +\|", shown) == [("3", str(other.pid), "600")]


def test_a_card_keeps_its_uuid(peers):
    ours = uuids()
    assert len(set(ours)) == 4 and peers(ASCEND_RT_VISIBLE_DEVICES="1,3")(uuids) == [ours[1], ours[3]]


def use(device):
    torch.npu.set_device(device)
    return torch.ones(1, device="npu").item()


def test_a_visible_id_past_the_last_card_is_dropped(peers):
    other = peers(ASCEND_RT_VISIBLE_DEVICES="0,1,3,4")
    assert other(uuids) == [uuids()[card] for card in (0, 1, 3)] and other(use, 2) == 1
    with pytest.raises(PeerError, match=r"(?s)ASCEND_RT_VISIBLE_DEVICES.*past the last card"):
        other(use, 3)
