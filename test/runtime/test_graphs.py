"""Graph capture. test/programs/graphs.py has the cases."""

import pytest
from helpers import ROOT, both_clients, ours_first, run_cases, run_client, run_code

pytestmark = pytest.mark.simulator
PROGRAMS = ROOT / "test/programs"


@both_clients
@pytest.mark.parametrize("flags", [(), ("--check",)], ids=["plain", "checked"])
def test_capture_and_replay(client, flags):
    run_cases(client, "graphs.py", flags=("--strict", "--chip", "910B", *flags))


@ours_first
def test_collectives_in_a_graph(client):
    command = (
        "torchrun",
        "--standalone",
        "--local-addr=127.0.0.1",
        "--nproc-per-node=2",
        PROGRAMS / "graph_collectives.py",
    )
    run_client(client, *command, flags=("--strict", "--check"))


@pytest.mark.parametrize("client", ["npu_backend", pytest.param("torch_npu", marks=pytest.mark.slow)])
def test_memory_is_flat_over_replays_and_captures(client):
    code = """
    import psutil
    x = torch.ones(64, device="npu")

    def churn(captures, replays):
        for _ in range(captures):
            graph = torch.npu.NPUGraph()
            with torch.npu.graph(graph):
                y = (x + 1).tanh()
        for _ in range(replays):
            graph.replay()
        torch.testing.assert_close(y.cpu(), torch.full((64,), 2.0).tanh())
        return psutil.Process().memory_info().rss, torch.npu.memory_reserved()

    for _ in range(10_000):  # torch_npu's task queue is a ring, whose pages become resident as they are first used
        x.tanh()
    before, after = churn(20, 1000), churn(1000, 100_000)
    assert after[0] - before[0] < 2 << 20 and after[1] == before[1], (before, after)
    """
    run_code(client, code)
