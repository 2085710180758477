"""What a program sees in a dry run."""

import pytest
import torch
from helpers import OURS_FIRST, ours_first, run_function, runs_under

dry = runs_under("--dry --chip 910B", clients=OURS_FIRST)


def unknown(*shape):
    return (torch.randn(1 << 20, device="npu") * 2)[: torch.Size(shape).numel()].view(shape)


@dry
def test_what_is_small_and_known_is_computed():
    mask = torch.ones(1024, 1024, dtype=torch.bool, device="npu").tril()
    assert mask.sum().item() == 1024 * 1025 // 2 and mask[3].nonzero().flatten().tolist() == [0, 1, 2, 3]
    assert torch.arange(4.0).npu().exp2().tolist() == [1, 2, 4, 8]
    reused = unknown(8)
    assert reused.copy_(torch.arange(8.0)).sum().item() == 28


@dry
def test_stand_ins_are_harmless():
    x = unknown(1 << 20)
    assert x.isfinite().all() and not x.isnan().any() and (x[:4].log() / x[:4].log()).isfinite().all()
    assert 0 < x.view(4, -1).argmax(1)[0].item() < 1 << 18
    assert sorted(unknown(9).argsort().tolist()) == list(range(9))


@dry
def test_an_unknown_shape_is_the_largest_and_routing_is_balanced():
    x = unknown(64, 8)
    assert (x > 5).nonzero().shape == (512, 2) and x.masked_select(x > 5).shape == (512,)
    chosen = x.softmax(1).topk(2).indices
    assert [len(torch.where(chosen == expert)[0]) for expert in range(8)] == [16] * 8


@dry
def test_made_up_values_are_not_saved(tmp_path):
    with pytest.raises(RuntimeError, match=r"(?s)never computed.*test_dry_values.py:\d+.*--allow-unknown-copies"):
        unknown(1 << 20).cpu()
    path = tmp_path / "weights.pt"
    torch.save(torch.ones(2).npu(), path)
    with pytest.raises(RuntimeError, match="never computed"):
        torch.save(unknown(2), path)
    assert torch.load(path).tolist() == [1, 1]


@dry
def test_attention_holds_no_scores():
    x = torch.randn(1, 8, 8192, 64, dtype=torch.bfloat16, device="npu", requires_grad=True)
    torch.npu.reset_peak_memory_stats()
    before = torch.npu.memory_allocated()
    torch.nn.functional.scaled_dot_product_attention(x, x, x, is_causal=True).sum().backward()
    assert torch.npu.max_memory_allocated() - before < 12 * x.nbytes


@dry
def test_phase_one_still_refuses():
    with pytest.raises(RuntimeError, match="refused by the 910B"):
        torch.ones(1 << 24, dtype=torch.int16, device="npu").neg()


@pytest.mark.simulator
@ours_first
def test_the_summary_lists_what_was_guessed(client):
    def program():
        test_stand_ins_are_harmless()
        test_an_unknown_shape_is_the_largest_and_routing_is_balanced()

    printed = run_function(program, client=client, flags=("--dry", "--chip", "910B")).stderr
    assert "values were not real" in printed
    for guess in ("routing was taken as balanced", "took its largest size", "the host read a stand-in"):
        assert any("test_dry_values.py:" in line and guess in line for line in printed.splitlines())
