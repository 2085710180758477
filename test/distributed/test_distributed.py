import concurrent.futures
import contextlib
import datetime
import os
import re
import shutil
import signal
import sys
import threading
import time
from pathlib import Path

import psutil
import pytest
import torch
import torch.distributed as dist
from helpers import OURS_FIRST, ROOT, both_clients, forked_python, run, run_client, run_function, runs_under

from npu_tools import _locations, sim

pytestmark = pytest.mark.simulator
PROGRAMS = ROOT / "test/programs"


def torchrun(client, ranks, program, *arguments, **options):
    python = forked_python(client)
    launch = ["-m", "torch.distributed.run", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", ranks]
    command = *python, *launch, "--no-python", *python, program, *arguments
    return run_client(client, *command, GLOO_SOCKET_IFNAME="lo", **options).stdout


def join(work, path, rank, timeout):
    torch.npu.set_device(rank)
    store = dist.FileStore(path, -1)
    store.set(str(rank), "")
    store.wait(["0", "1"])
    dist.init_process_group("hccl", store=store, rank=rank, world_size=2, timeout=datetime.timedelta(seconds=timeout))
    x = torch.ones(4, device="npu")
    work(rank, x, store)
    return x


@pytest.fixture
def two_ranks(tmp_path):
    """Calls `work(rank, x, store)` on two ranks with no launcher, which would kill one as soon as the other fails."""

    def start(work, statuses=(0, 0), timeout=60, client="npu_backend", **variables):
        def rank(index):
            arguments = work, str(tmp_path / "store"), index, timeout
            return run_function(join, *arguments, client=client, status=statuses[index], timeout=45, **variables)

        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            return [result.stderr for result in pool.map(rank, range(2))]

    return start


@both_clients
def test_ddp_under_torchrun(client):
    assert torchrun(client, 2, PROGRAMS / "data_parallel.py", NPU_SIM_CHECK=1).count("passed") == 2


@pytest.mark.slow
def test_sharding_and_checkpoints(tmp_path):
    assert torchrun("npu_backend", 2, PROGRAMS / "sharded.py", "save", tmp_path, NPU_SIM_CHECK=1).count("passed") == 2
    assert torchrun("npu_backend", 1, PROGRAMS / "sharded.py", "load", tmp_path).count("passed") == 1


@pytest.mark.slow
def test_the_example_learns():
    assert float(re.search(r"accuracy: ([\d.]+)", torchrun("npu_backend", 2, ROOT / "examples/train_ddp.py"))[1]) > 90


@runs_under("--check", clients=OURS_FIRST, ranks=2)
def test_a_result_that_is_used_before_wait_is_a_race(rank):
    x = torch.ones(4, device="npu")
    work = dist.all_reduce(x, async_op=True)
    with pytest.raises(RuntimeError, match=r"(?s)race.*HcclAllReduce.*wait"):
        x.sum()
    work.wait()


def test_injected_faults(two_ranks):
    def program(rank, x, store):
        with sim.delay_collective(0.5 * rank):
            work = dist.all_reduce(x, async_op=True)
        assert not work.is_completed()
        work.wait()
        assert x.tolist() == [2] * 4
        spare = dist.new_group()
        with (
            sim.fail_collective(nth=1 if rank else 2),
            pytest.raises(dist.DistBackendError, match="injected fault" if rank else "it failed on rank 1"),
        ):
            dist.barrier()
        dist.all_reduce(x, group=spare)
        assert x.tolist() == [4] * 4

    two_ranks(program)


def test_injected_faults_under_torch_npu(two_ranks):
    def program(rank, x, store):
        with sim.delay_collective(0.5 * rank) as delay:
            dist.all_reduce(x)
            assert x.tolist() == [2] * 4
        assert delay.strikes == 1
        with (
            sim.fail_collective(nth=1 if rank else 2),
            pytest.raises(RuntimeError, match="injected fault" if rank else "it failed on rank 1"),
        ):
            dist.all_reduce(x)
            torch.npu.synchronize()

    two_ranks(program, client="torch_npu", HCCL_ASYNC_ERROR_HANDLING=0)


def test_ranks_that_disagree(two_ranks):
    def program(rank, x, store):
        @contextlib.contextmanager
        def refused(message):
            with pytest.raises(RuntimeError, match=message):
                yield dist.new_group()
                x.cpu()

        both = r"0 called HcclAllReduce\(4 x float32, sum\); rank 1 called HcclAllReduce\(4 x int32, sum\)"
        with refused(both) as group:
            dist.all_reduce(x.int() if rank else x, group=group)
        with refused(r"1 called HcclAllReduce\(3 x.*0 called HcclAllReduce\(4 x") as group:
            dist.all_reduce(x[rank:], group=group)
        with refused(r"root 0\); rank 1 called HcclBroadcast\(4 x float32, root 1\)") as group:
            dist.broadcast(x, rank, group)
        with refused("0 called HcclAllReduce.*1 called HcclBroadcast") as group:
            dist.broadcast(x, 0, group) if rank else dist.all_reduce(x, group=group)
        with refused("rank 0 sends 2 elements to rank 1, which expects 1") as group:
            dist.all_to_all_single(x, x.clone(), [1, 3] if rank else [2, 2], [2, 2], group)
        with refused(r"(?=.*HcclSend\(4 x)(?=.*HcclRecv\(2 x)") as group:
            dist.recv(x[:2], 0, group) if rank else dist.send(x, 1, group)
        dist.all_reduce(x)
        assert x.tolist() == [2] * 4

    two_ranks(program)


def test_ranks_that_disagree_under_torch_npu(two_ranks):
    def program(rank, x, store):
        dist.all_reduce(x.int() if rank else x)
        torch.npu.synchronize()
        sys.exit("unnoticed")

    for stderr in two_ranks(program, statuses=(None, None), client="torch_npu"):
        assert "4 x float32" in stderr and "4 x int32" in stderr and "\nunnoticed" not in stderr


def test_a_failure_that_nobody_waits_for_still_fails_the_job(two_ranks):
    for stderr in two_ranks(lambda rank, x, store: dist.all_reduce(x[rank:]), statuses=(1, 1)):
        assert "the ranks disagree" in stderr


def test_a_rank_that_dies(two_ranks):
    def program(rank, x, store):
        dist.barrier()
        if rank:
            os._exit(3)
        dist.all_reduce(x)
        print(x)

    assert re.search("Error: .*HcclAllReduce.*another rank has ended", two_ranks(program, statuses=(1, 3))[0])


@pytest.mark.parametrize(
    ("met_before", "late", "message"),
    [
        (False, 0, "BARRIER: the first rank did not arrive"),
        (False, 1, "BARRIER: .*as rank 1 did not arrive"),
        (True, 1, "BARRIER: .*timed out after 4 s"),
    ],
)
def test_a_rank_that_never_arrives(two_ranks, met_before, late, message):
    def program(rank, x, store):
        if met_before:
            dist.barrier()
        if rank != late:
            with pytest.raises(dist.DistBackendError, match=message):
                dist.barrier()
            store.set("done", "")
        store.wait(["done"])

    two_ranks(program, timeout=4 if met_before else 2)


def test_a_rank_that_raises_does_not_wait_at_exit(two_ranks):
    def program(rank, x, store):
        dist.barrier()
        if rank == 0:
            store.set("pid", str(os.getpid()))
            dist.all_reduce(x)
            raise KeyError
        while psutil.pid_exists(int(store.get("pid"))):
            time.sleep(0.1)

    two_ranks(program, statuses=(1, 0), timeout=600)


def test_a_slow_rank_still_gets_the_last_collective(two_ranks):
    def program(rank, x, store):
        dist.barrier()
        time.sleep(2 * rank)
        dist.all_reduce(x)
        assert not rank or x.tolist() == [2] * 4

    two_ranks(program)


def test_collectives_are_asynchronous_and_waits_can_be_interrupted(two_ranks):
    def program(rank, x, store):
        signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job starts with it ignored
        dist.barrier()
        if rank:
            store.wait(["go"])
        work = dist.all_reduce(x, async_op=True)
        if not rank:
            assert not work.is_completed() and (torch.ones(1, device="npu") + 1).item() == 2
            with pytest.raises(dist.DistBackendError, match="did not finish"):
                work.wait(datetime.timedelta(milliseconds=20))
            event = torch.npu.current_stream().record_event()
            for wait in (x.cpu, torch.npu.synchronize, event.synchronize):
                threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
                with pytest.raises(KeyboardInterrupt):
                    wait()
            store.set("go", "")
        work.wait()
        assert (x * 2).tolist() == [4] * 4 and work.is_completed()

    two_ranks(program)


def test_it_listens_on_loopback_only(two_ranks):
    def program(rank, x, store):
        dist.barrier()
        listening = [c.laddr.ip for c in psutil.Process().net_connections() if c.status == "LISTEN"]
        assert set(listening) == {"127.0.0.1"}, listening
        dist.barrier()

    two_ranks(program)


@pytest.mark.parametrize(
    ("name", "value"), [("HCCL_SOCKET_IFNAME", "nosuch"), ("HCCL_IF_IP", "x"), ("HCCL_EXEC_TIMEOUT", "soon")]
)
def test_bad_variables(two_ranks, name, value):
    printed = two_ranks(lambda rank, x, store: rank or dist.barrier(), (1, 0), **{name: value})
    assert f"{name} is '{value}'; it accepts" in printed[0]


def test_set_up_without_python_fails_clearly(tmp_path):
    (tmp_path / "main.cpp").write_text("""
        #include <cstdio>
        #include "ascend/hccl.h"
        int main() {
          HcclRootInfo info;
          HcclComm comm;
          if (aclInit(nullptr) || aclrtSetDevice(0) || HcclGetRootInfo(&info)) return 2;
          return HcclCommInitRootInfo(1, &info, 0, &comm) == HCCL_E_UNAVAIL ? std::puts(aclGetRecentErrMsg()) < 0 : 3;
        }""")
    libraries = f"{_locations.simulator() / 'lib64'}:{Path(torch.__path__[0], 'lib/libc10.so').resolve().parent}"
    link = [_locations.simulator() / "lib64/libascendcl.so", "-Wl,--allow-shlib-undefined"]
    run("c++", "-I", ROOT / "csrc", tmp_path / "main.cpp", *link, "-o", tmp_path / "main")
    assert "needs Python" in run(tmp_path / "main", LD_LIBRARY_PATH=libraries).stdout


@pytest.fixture
def two_machines():
    """Two network namespaces, joined by a link whose ends are both named link0."""
    names = [f"npu-test-{os.getpid()}-{i}" for i in range(2)]
    if not shutil.which("ip") or run("ip", "netns", "add", names[0], status=None).returncode != 0:
        pytest.skip("making network namespaces needs iproute2 and root")
    try:
        run("ip", "netns", "add", names[1])
        run("ip", "link", "add", "link0", "netns", names[0], "type", "veth", "peer", "link0", "netns", names[1])
        for i, name in enumerate(names):
            run("ip", "-n", name, "address", "add", f"10.77.0.{i + 1}/24", "dev", "link0")
            for interface in ("link0", "lo"):
                run("ip", "-n", name, "link", "set", interface, "up")
        yield names
    finally:
        for name in names:
            run("ip", "netns", "delete", name, status=None)


@pytest.mark.slow
def test_two_machines(two_machines):
    def node(i):
        launch = ["torchrun", "--nnodes", 2, "--node-rank", i, "--master-addr", "10.77.0.1", "--master-port", 29500]
        interface = {"HCCL_IF_IP": "10.77.0.2"} if i else {"HCCL_SOCKET_IFNAME": "link"}
        command = ["ip", "netns", "exec", two_machines[i], "npu-backend", "run", *launch, PROGRAMS / "data_parallel.py"]
        return run(*command, **interface).stdout

    with concurrent.futures.ThreadPoolExecutor(2) as pool:
        assert list(pool.map(node, range(2))) == ["rank 0 passed\n", "rank 1 passed\n"]


def test_calls_that_become_the_same_hccl_call_are_told_apart(two_ranks):
    def program(rank, x, store):
        Op, one = dist.ReduceOp, x[:1]

        def pair():
            return [x.clone(), x.clone()]

        def reducing(op, tensor=x):
            return lambda group: dist.all_reduce(tensor, op, group)

        def gathering(root):
            return lambda group: dist.gather(x, pair() if rank == root else None, root, group)

        for message, *calls in [
            ("all_reduce.*barrier|barrier.*all_reduce", reducing(Op.SUM, one), dist.barrier),
            ("AVG", reducing(Op.SUM), reducing(Op.AVG)),
            ("PREMUL_SUM", reducing(Op.SUM), reducing(dist._make_nccl_premul_sum(2.0))),
            ("uint8", reducing(Op.SUM, x.int()), reducing(Op.SUM, x.byte())),
            ("gather to rank 1", lambda group: dist.all_gather(pair(), x, group), gathering(1)),
            ("gather to rank 0", gathering(0), gathering(1)),
        ]:
            group = dist.new_group()
            with pytest.raises(RuntimeError, match=message):
                calls[rank](group)
                torch.npu.synchronize()
            dist.destroy_process_group(group)

        flat, parts = torch.empty(8, device="npu"), pair()
        x.fill_(rank)
        dist.all_gather(parts, x) if rank else dist.all_gather_into_tensor(flat, x)
        assert (torch.cat(parts) if rank else flat).tolist() == [0] * 4 + [1] * 4

    two_ranks(program)


def test_products_that_a_card_lacks_are_widened(two_ranks):
    def program(rank, x, store):
        for dtype in (torch.int16, torch.bfloat16):
            y, part = torch.full((4,), 3 + rank, dtype=dtype, device="npu"), torch.empty(2, dtype=dtype, device="npu")
            dist.reduce_scatter_tensor(part, y, dist.ReduceOp.PRODUCT)
            dist.all_reduce(y, dist.ReduceOp.PRODUCT)
            assert y.tolist() + part.tolist() == [12] * 6

    two_ranks(program, NPU_SIM_CHIP="910B")
