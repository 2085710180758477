"""Real models, with the fallback forbidden."""

import copy
import re

import pytest
import torch
from helpers import ROOT, THEIRS, assert_matches, forked_python, run, runs_under
from programs import models


@pytest.mark.parametrize("autocast", [None, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("optimizer", models.OPTIMIZERS)
@pytest.mark.parametrize("name", models.MODELS)
def test_losses_follow_the_cpu(name, optimizer, autocast):
    models.compare(name, optimizer, autocast)


@runs_under("--check", clients=THEIRS)
@pytest.mark.parametrize(
    ("optimizer", "autocast"),
    [("adamw", None), ("sgd", None), ("adamw", torch.float16), ("sgd", torch.bfloat16)],
    ids=str,
)
@pytest.mark.parametrize("name", ["gpt2", "llama", "resnet"])
def test_training_through_torch_npu(name, optimizer, autocast):
    models.compare(name, optimizer, autocast)


def test_training_with_dropout_is_repeatable():
    model = models.gpt2(dropout=0.2)
    runs = []
    for seed in (1, 1, 2):
        torch.manual_seed(seed)
        runs.append(models.train("gpt2", model, "adamw", "npu", steps=3))
    assert torch.equal(runs[0], runs[1]) and not torch.equal(runs[0], runs[2])


@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_generate(name):
    model = models.MODELS[name]().eval()
    moved, prompt = copy.deepcopy(model).npu(), torch.randint(3, models.VOCABULARY, (2, 5))
    common = {"max_new_tokens": 8, "min_new_tokens": 8, "pad_token_id": 1}
    for options in ({}, {"num_beams": 3}, {"repetition_penalty": 1.5}):
        assert_matches(moved.generate(prompt.npu(), **common, **options), model.generate(prompt, **common, **options))
    assert moved.generate(prompt.npu(), **common, do_sample=True, top_k=20, top_p=0.9).shape == (2, 13)


def test_transformer_layers_in_inference():
    layer = torch.nn.TransformerEncoderLayer(16, 4, 32, batch_first=True).eval()
    x, padding = torch.randn(2, 5, 16), torch.tensor([[False] * 5, [False] * 3 + [True] * 2])
    with torch.no_grad():
        expected = layer(x), layer(x, src_key_padding_mask=padding)
        assert_matches(layer.npu()(x.npu()), expected[0])
        assert_matches(layer(x.npu(), src_key_padding_mask=padding.npu()), expected[1])


@pytest.mark.parametrize("mode", [{"foreach": True}, {"foreach": False}, {"fused": True}], ids=str)
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (torch.optim.SGD, {"momentum": 0.9, "nesterov": True}),
        (torch.optim.SGD, {"maximize": True}),
        (torch.optim.Adam, {"amsgrad": True, "maximize": True}),
        (torch.optim.AdamW, {}),
    ],
)
def test_optimizers(kind, options, mode):
    on_cpu = [torch.randn(3, n + 1).t().requires_grad_() for n in range(15)]
    on_npu = [p.detach().npu().requires_grad_() for p in on_cpu]
    for parameters, flags in ((on_cpu, {}), (on_npu, mode)):
        optimizer = kind(parameters, lr=0.1, weight_decay=0.1, **options, **flags)
        for _ in range(4):
            optimizer.zero_grad()
            sum(p.sin().sum() for p in parameters).backward()
            optimizer.step()
    for actual, expected in zip(on_npu, on_cpu, strict=True):
        assert_matches(actual.detach(), expected.detach(), rtol=1e-4, atol=1e-4)


def test_the_amp_example_learns():
    output = run(*forked_python(), ROOT / "examples/train_digits.py", NPU_SIM_CHECK=1).stdout
    assert float(re.search(r"accuracy: ([\d.]+)%", output)[1]) >= 95
