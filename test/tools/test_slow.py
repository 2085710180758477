"""What a run says would be slow on a card."""

import json
import linecache

import pytest
import torch
from helpers import both_clients, ours_first, run_function

pytestmark = pytest.mark.simulator
WAIT = "a wait of the host in each optimizer step"


def slow_findings(program, client, folder, *flags, status=0):
    """The report, and each finding as its operator, the comment on its line, and its count."""
    run_function(program, client=client, flags=[*flags, "--report", folder / "report.json"], status=status)
    report = json.loads((folder / "report.json").read_text())
    assert report["verdict"] == "pass" and all(each["source"] for each in report["slow"])

    def comment(location):
        return linecache.getline(__file__, int(location.rpartition(":")[2])).partition("# ")[2].strip()

    return report, sorted((each["operator"], comment(each["location"]), each["count"]) for each in report["slow"])


@both_clients
def test_ops_on_the_host_and_on_the_ai_cpu(client, tmp_path):
    def program():
        keys = torch.tensor([2, 0, 1]).npu()
        assert keys.float().argsort().tolist() == [1, 2, 0] and keys.cumsum(0, dtype=torch.float32).tolist()[-1] == 3
        assert keys.argsort().tolist() == [1, 2, 0]  # sorts
        assert keys.cumsum(0).tolist() == [2, 2, 3]  # adds up
        assert torch.inverse(torch.eye(2).npu() * 2).tolist() == [[0.5, 0], [0, 0.5]]  # unlike linalg.inv, has one
        for _ in range(2):
            assert torch.fmax(keys.float(), torch.ones(3).npu()).tolist() == [2, 1, 1]  # has no kernel

    report, found = slow_findings(program, client, tmp_path, "--chip", "910B")
    assert found == [("aclnnCumsum", "adds up", 1), ("aclnnSort", "sorts", 1), ("aten::fmax", "has no kernel", 2)]
    assert client != "torch_npu" or list(report["fallbacks"]) == ["aten::fmax.out"]


@ours_first
def test_waits_in_each_step(client, tmp_path):
    def program():
        model, x = torch.nn.Linear(4, 4).npu(), torch.ones(2, 4).npu()
        first, second = torch.optim.AdamW([model.weight]), torch.optim.SGD([model.bias], lr=0.1)
        for step in range(6):
            loss = torch.nn.functional.cross_entropy(model(x), x.argmax(1))
            loss.backward()
            torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
            first.step()
            second.step()
            assert loss.item() > 0  # every step
            if step % 2:
                assert loss.item() > 0

    assert slow_findings(program, client, tmp_path, "--fail-on", "slow", status=1)[1] == [(WAIT, "every step", 6)]


def test_loops_of_one_step_have_no_such_wait(tmp_path):
    def program():
        for _ in range(3):
            weight = torch.ones(2).npu().requires_grad_()
            weight.sum().backward()
            torch.optim.SGD([weight], lr=1).step()
            assert weight.tolist() == [0, 0]

    assert slow_findings(program, "npu_backend", tmp_path, "--fail-on", "slow")[1] == []
