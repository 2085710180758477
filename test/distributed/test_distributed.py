import concurrent.futures
import os
import re
import shutil
import textwrap
import uuid
from pathlib import Path

import pytest
import torch
from helpers import ROOT, both_clients, ours_first, run, run_client

from npu_tools import _locations

pytestmark = pytest.mark.simulator
PROGRAMS = ROOT / "test/programs"
JOIN = """
import datetime, os, sys, time, pytest, torch, torch.distributed as dist
rank = int(sys.argv[2])
torch.npu.set_device(rank)
timeout = datetime.timedelta(seconds=float(sys.argv[3]))
store = dist.FileStore(sys.argv[1], -1)
store.set(str(rank), ""), store.wait(["0", "1"])
dist.init_process_group("hccl", store=store, rank=rank, world_size=2, timeout=timeout)
x = torch.ones(4, device="npu")
"""


def torchrun(client, ranks, program, *arguments, **options):
    launch = ["torchrun", "--standalone", "--local-addr", "127.0.0.1", "--nproc-per-node", ranks]
    return run_client(client, *launch, program, *arguments, GLOO_SOCKET_IFNAME="lo", **options).stdout


@pytest.fixture
def two_ranks(tmp_path):
    """Runs code on two ranks with no launcher, which would kill one as soon as the other fails."""

    def start(code, statuses=(0, 0), timeout=60, client="npu_backend", **variables):
        store = tmp_path / uuid.uuid4().hex

        def rank(index):
            command = ["python", "-c", JOIN + textwrap.dedent(code), store, index, timeout]
            return run_client(client, *command, status=statuses[index], timeout=45, **variables)

        with concurrent.futures.ThreadPoolExecutor(2) as pool:
            return [result.stderr for result in pool.map(rank, range(2))]

    return start


@ours_first
@pytest.mark.parametrize("ranks", [2, pytest.param(4, marks=pytest.mark.slow)])
def test_collectives(client, ranks):
    assert torchrun(client, ranks, PROGRAMS / "collectives.py", NPU_SIM_CHECK=int(ranks == 2)).count("passed") == ranks


@both_clients
def test_ddp(client):
    assert torchrun(client, 2, PROGRAMS / "data_parallel.py", NPU_SIM_CHECK=1).count("passed") == 2


@pytest.mark.slow
def test_sharding_and_checkpoints(tmp_path):
    assert torchrun("npu_backend", 2, PROGRAMS / "sharded.py", "save", tmp_path, NPU_SIM_CHECK=1).count("passed") == 2
    assert torchrun("npu_backend", 1, PROGRAMS / "sharded.py", "load", tmp_path).count("passed") == 1


@pytest.mark.slow
def test_the_example_learns():
    assert float(re.search(r"accuracy: ([\d.]+)", torchrun("npu_backend", 2, ROOT / "examples/train_ddp.py"))[1]) > 90


@ours_first
def test_a_result_that_is_used_before_wait_is_a_race(two_ranks, client):
    code = """
    work = dist.all_reduce(x, async_op=True)
    with pytest.raises(RuntimeError, match="(?s)race.*HcclAllReduce.*wait"):
        x.sum()
    work.wait()
    """
    two_ranks(code, client=client, NPU_SIM_CHECK=1)


def test_injected_faults(two_ranks):
    code = """
    from npu_tools import sim
    with sim.delay_collective(0.5 * rank):
        work = dist.all_reduce(x, async_op=True)
    assert not work.is_completed()
    work.wait()
    assert x.tolist() == [2] * 4
    spare = dist.new_group()
    with sim.fail_collective(nth=1 if rank else 2):
        with pytest.raises(dist.DistBackendError, match="injected fault" if rank else "it failed on rank 1"):
            dist.barrier()
    dist.all_reduce(x, group=spare)
    assert x.tolist() == [4] * 4
    """
    two_ranks(code)


def test_injected_faults_under_torch_npu(two_ranks):
    code = """
    from npu_tools import sim
    with sim.delay_collective(0.5 * rank) as delay:
        dist.all_reduce(x)
        assert x.tolist() == [2] * 4
    assert delay.strikes == 1
    with sim.fail_collective(nth=1 if rank else 2):
        with pytest.raises(RuntimeError, match="injected fault" if rank else "it failed on rank 1"):
            dist.all_reduce(x)
            torch.npu.synchronize()
    """
    two_ranks(code, client="torch_npu", HCCL_ASYNC_ERROR_HANDLING=0)


def test_ranks_that_disagree(two_ranks):
    two_ranks(r"""
        cases = {
            r"0 called HcclAllReduce\(4 x float32, sum\); rank 1 called HcclAllReduce\(4 x int32, sum\)":
                lambda group: dist.all_reduce(x.int() if rank else x, group=group),
            r"1 called HcclAllReduce\(3 x.*0 called HcclAllReduce\(4 x":
                lambda group: dist.all_reduce(x[rank:], group=group),
            r"root 0\); rank 1 called HcclBroadcast\(4 x float32, root 1\)":
                lambda group: dist.broadcast(x, rank, group),
            "0 called HcclAllReduce.*1 called HcclBroadcast":
                lambda group: dist.broadcast(x, 0, group) if rank else dist.all_reduce(x, group=group),
            "rank 0 sends 2 elements to rank 1, which expects 1":
                lambda group: dist.all_to_all_single(x, x.clone(), [1, 3] if rank else [2, 2], [2, 2], group),
            r"(?=.*HcclSend\(4 x)(?=.*HcclRecv\(2 x)":
                lambda group: dist.recv(x[:2], 0, group) if rank else dist.send(x, 1, group),
        }
        for message, call in cases.items():
            with pytest.raises(RuntimeError, match=message):
                call(dist.new_group())
                x.cpu()
        dist.all_reduce(x)
        assert x.tolist() == [2] * 4
    """)


def test_ranks_that_disagree_under_torch_npu(two_ranks):
    code = "dist.all_reduce(x.int() if rank else x); torch.npu.synchronize(); sys.exit('unnoticed')"
    for stderr in two_ranks(code, statuses=(None, None), client="torch_npu"):
        assert "4 x float32" in stderr and "4 x int32" in stderr and "\nunnoticed" not in stderr


def test_a_failure_that_nobody_waits_for_still_fails_the_job(two_ranks):
    for stderr in two_ranks("dist.all_reduce(x[rank:])", statuses=(1, 1)):
        assert "the ranks disagree" in stderr


def test_a_rank_that_dies(two_ranks):
    code = "dist.barrier()\nif rank: os._exit(3)\ndist.all_reduce(x); print(x)"
    assert re.search("Error: .*HcclAllReduce.*another rank has ended", two_ranks(code, statuses=(1, 3))[0])


@pytest.mark.parametrize(
    ("before", "late", "message"),
    [
        ("pass", 0, "BARRIER: the first rank did not arrive"),
        ("pass", 1, "BARRIER: .*as rank 1 did not arrive"),
        ("dist.barrier()", 1, "BARRIER: .*timed out after 4 s"),
    ],
)
def test_a_rank_that_never_arrives(two_ranks, before, late, message):
    code = f"""
        {before}
        if rank != {late}:
            with pytest.raises(dist.DistBackendError, match={message!r}):
                dist.barrier()
            store.set("done", "")
        store.wait(["done"])
    """
    two_ranks(code, timeout=4)


def test_a_rank_that_raises_does_not_wait_at_exit(two_ranks):
    code = """
        import psutil
        dist.barrier()
        if rank == 0:
            store.set("pid", str(os.getpid()))
            dist.all_reduce(x)
            raise KeyError
        while psutil.pid_exists(int(store.get("pid"))):
            time.sleep(0.1)
    """
    two_ranks(code, statuses=(1, 0), timeout=600)


def test_a_slow_rank_still_gets_the_last_collective(two_ranks):
    two_ranks("dist.barrier(); time.sleep(2 * rank); dist.all_reduce(x); assert not rank or x.tolist() == [2] * 4")


def test_collectives_are_asynchronous_and_waits_can_be_interrupted(two_ranks):
    two_ranks("""
        import signal, threading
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
    """)


def test_it_listens_on_loopback_only(two_ranks):
    two_ranks("""
        import psutil
        dist.barrier()
        listening = [c.laddr.ip for c in psutil.Process().net_connections() if c.status == "LISTEN"]
        assert set(listening) == {"127.0.0.1"}, listening
        dist.barrier()
    """)


@pytest.mark.parametrize(
    ("name", "value"), [("HCCL_SOCKET_IFNAME", "nosuch"), ("HCCL_IF_IP", "x"), ("HCCL_EXEC_TIMEOUT", "soon")]
)
def test_bad_variables(two_ranks, name, value):
    assert f"{name} is '{value}'; it accepts" in two_ranks("rank or dist.barrier()", (1, 0), **{name: value})[0]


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
    two_ranks("""
        Op, one = dist.ReduceOp, x[:1]
        pair = lambda: [x.clone(), x.clone()]
        reducing = lambda op, tensor=x: lambda group: dist.all_reduce(tensor, op, group)
        gathering = lambda root: lambda group: dist.gather(x, pair() if rank == root else None, root, group)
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
    """)


def test_products_that_a_card_lacks_are_widened(two_ranks):
    two_ranks(
        """
        for dtype in (torch.int16, torch.bfloat16):
            y, part = torch.full((4,), 3 + rank, dtype=dtype, device="npu"), torch.empty(2, dtype=dtype, device="npu")
            dist.reduce_scatter_tensor(part, y, dist.ReduceOp.PRODUCT)
            dist.all_reduce(y, dist.ReduceOp.PRODUCT)
            assert y.tolist() + part.tolist() == [12] * 6
    """,
        NPU_SIM_CHIP="910B",
    )
