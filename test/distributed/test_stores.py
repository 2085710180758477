"""Where the stores of torch.distributed listen, in a run."""

import datetime
import socket
import sys

import pytest
import torch.distributed as dist
from helpers import OURS_FIRST, both_clients, run_client, runs_under

from npu_tools._cli import stores

pytestmark = runs_under(clients=OURS_FIRST)
TIMEOUT = datetime.timedelta(seconds=30)
LISTENERS = """
import os
def listeners(process="self"):
    folder = f"/proc/{process}/fd"
    own = {os.path.realpath(f"{folder}/{file}").rpartition("/")[2] for file in os.listdir(folder)}
    tables = [table for table in ("/proc/net/tcp", "/proc/net/tcp6") if os.path.exists(table)]
    rows = [line.split() for table in tables for line in open(table)]
    found = [row[1].split(":") for row in rows if row[3] == "0A" and f"socket:[{row[9]}]" in own]
    return {int(port, 16): address for address, port in found}
"""
LOOPBACK = "0100007F"


def listeners():
    """The address of each port on which this process listens, as the kernel writes it."""
    exec(LISTENERS, scope := {})
    return scope["listeners"]()


@pytest.mark.parametrize("use_libuv", [True, False])
@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_store_at_a_loopback_address_listens_only_there(host, use_libuv):
    server = dist.TCPStore(host, 0, is_master=True, timeout=TIMEOUT, use_libuv=use_libuv)
    port = server.port
    assert listeners()[port] == LOOPBACK
    dist.TCPStore(host_name=host, port=port, timeout=TIMEOUT).set("key", "value")
    assert server.get("key") == b"value"
    del server
    assert port not in listeners()


def test_a_port_is_shared_or_refused_as_torch_would():
    first = dist.TCPStore("127.0.0.1", 0, 1, True, TIMEOUT, False, True)
    dist.TCPStore("127.0.0.1", first.port, 1, True, TIMEOUT, False, multi_tenant=True).set("key", "value")
    assert first.get("key") == b"value"
    with pytest.raises(dist.DistNetworkError, match=r"(?i)address already in use"):
        dist.TCPStore("127.0.0.1", first.port, is_master=True)


def test_a_socket_of_the_programs_is_used():
    listener = socket.create_server(("127.0.0.2", 0))
    port = listener.getsockname()[1]
    store = dist.TCPStore("127.0.0.2", port, 1, True, TIMEOUT, master_listen_fd=listener.detach())
    assert listeners()[store.port] == "0200007F"


def test_a_job_on_several_machines_is_left_to_torch(monkeypatch):
    assert stores._listen("first-node", 0) is None and stores._listen("0.0.0.0", 0) is None
    monkeypatch.setenv("HCCL_SOCKET_IFNAME", "eth")
    assert stores._listen("localhost", 0) is None
    monkeypatch.setenv("HCCL_SOCKET_IFNAME", "lo")
    with stores._listen("localhost", 0) as listener:
        assert listener.getsockname()[0] == "127.0.0.1"


def test_a_process_group_from_variables(monkeypatch):
    for name, value in {"MASTER_ADDR": "localhost", "MASTER_PORT": "0", "RANK": "0", "WORLD_SIZE": "1"}.items():
        monkeypatch.setenv(name, value)
    before = listeners()
    dist.init_process_group("hccl")
    try:
        assert {address for port, address in listeners().items() if port not in before} == {LOOPBACK}
    finally:
        dist.destroy_process_group()


@pytest.mark.slow
@pytest.mark.runs_under([])
@both_clients
def test_torchrun(client):
    program = LISTENERS + "print(os.environ['MASTER_ADDR'], *set(listeners(os.getppid()).values()))"
    result = run_client(client, "torchrun", "--standalone", "--no-python", sys.executable, "-c", program)
    assert result.stdout.split() == ["127.0.0.1", LOOPBACK]
