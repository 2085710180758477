"""`--ranks` and `--rank`: one process at a time stands for all."""

import json
import os

import pytest
import torch
import torch.distributed as dist
from helpers import OURS_FIRST, TWO_RANKS, ours_first, run_client, run_function, runs_under

pytestmark = pytest.mark.simulator


def join():
    torch.npu.set_device(int(os.environ["LOCAL_RANK"]))
    dist.init_process_group("hccl")
    return dist.get_rank()


@runs_under("--dry --ranks 64 --rank 3", clients=OURS_FIRST, fresh=True)
def test_objects():
    join()
    gathered = [None] * 64
    dist.all_gather_object(gathered, "x" * 200_000)
    assert gathered == ["x" * 200_000] * 64
    with pytest.raises(RuntimeError, match="dry run: rank 3 needs an object that only rank 0 knows"):
        dist.broadcast_object_list([None])
    dist.destroy_process_group()


@runs_under("--dry --ranks 4", clients=OURS_FIRST, fresh=True)
def test_a_list_of_sharded_tensors_keeps_its_placements():
    from torch.distributed.tensor import DTensor, Shard
    from torch.distributed.tensor.placement_types import _StridedShard

    join()
    mesh = dist.init_device_mesh("npu", (2, 2))
    for placements in ((Shard(0), Shard(1)), (_StridedShard(0, split_factor=2), Shard(0))):
        tensors = [DTensor.from_local(torch.full((2, 2), 3.0, device="npu"), mesh, placements) for _ in range(3)]
        for result in torch._foreach_mul(tensors, 2):
            assert result.placements == placements and result.to_local().tolist() == [[6, 6], [6, 6]]
    dist.destroy_process_group()


def train_a_stage():
    from torch.distributed.pipelining import PipelineStage, Schedule1F1B

    rank = join()
    widths = [[8, 4096, 1024, 8] if rank == 0 else None]
    dist.broadcast_object_list(widths)
    group = dist.new_group([0, 8, 16])
    index, device = dist.get_rank(group), torch.device("npu", torch.npu.current_device())
    layer = torch.nn.Linear(*widths[0][index : index + 2], bias=False, device=device)
    schedule = Schedule1F1B(PipelineStage(layer, index, 3, device, group=group), 4, torch.nn.functional.mse_loss)
    batch = torch.ones(8, 8, device=device)
    schedule.step(*[batch][: index == 0], target=batch)
    print(rank, *layer.weight.grad.shape)


@ours_first
def test_one_command_covers_every_stage(client, tmp_path):
    flags = "--dry", "--ranks=24", "--rank=0,8,16", "--report=report.json", "--snapshot=s"
    result = run_function(train_a_stage, client=client, flags=flags, cwd=tmp_path)
    assert result.stdout == "0 4096 8\n8 1024 4096\n16 8 1024\n" and "rank 8, npu:0 fits" in result.stderr
    devices = json.loads((tmp_path / "report.json").read_text())["memory"]
    weights = [(each["rank"], each["held"]["parameters"] >> 15) for each in devices]
    assert weights == [(0, 4), (8, 512), (16, 1)] and sorted(os.listdir(tmp_path))[1:] == ["s.0", "s.16", "s.8"]


def fail_as_rank_0():
    from torch.distributed.pipelining import PipelineStage, ScheduleGPipe

    assert join() != 0
    ScheduleGPipe(PipelineStage(torch.nn.Linear(2, 2).npu(), 1, 2, torch.device("npu", 1)), 2).step()


@pytest.mark.slow
def test_a_rank_that_fails_does_not_stop_the_next():
    flags = "--dry", "--ranks=2", "--rank=0,1"
    errors = run_function(fail_as_rank_0, client="npu_backend", flags=flags, status=1).stderr
    assert "stage 1 cannot know the shapes of its inputs" in errors and " fits" not in errors


@ours_first
def test_a_programs_own_torchrun_gives_one_world(client):
    command = *TWO_RANKS, "--no-python", "printenv", "RANK", "WORLD_SIZE", "LOCAL_RANK"
    assert run_client(client, *command, flags=["--dry", "--ranks=16", "--rank=9"]).stdout == "9\n16\n1\n"


def be_launched():
    os.environ["WORLD_SIZE"] = "2"
    join()


def test_another_launcher_is_refused():
    errors = run_function(be_launched, client="npu_backend", flags=["--dry", "--ranks=16"], status=1).stderr
    assert "asks for rank 0 of 2, but this dry run is rank 0 of 16" in errors
