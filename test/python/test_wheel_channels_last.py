"""Huawei's torch_npu cannot make a channels-last tensor. The alias does as it does, or says so."""

import pytest
import torch
import torch.nn.functional as F
from helpers import OURS, both_clients, only_torch_2_13, run_function, runs_under

pytestmark = pytest.mark.simulator
REFUSAL = r"Only c10::MemoryFormat::Contiguous|only support format|is refused by the torch_npu package"
PLAIN, LAST = (60, 20, 5, 1), (60, 1, 15, 3)


def picture():
    return torch.ones(2, 4, 5, 3, device="npu").permute(0, 3, 1, 2)


@runs_under("--chip 910B")
def test_contiguous_cannot_make_channels_last():
    image = torch.ones(2, 3, 4, 5, device="npu")
    with pytest.raises(RuntimeError, match=r"only (supported |torch\.)contiguous"):
        image.contiguous(memory_format=torch.channels_last)
    permuted = image.permute(0, 3, 1, 2)
    assert permuted.contiguous(memory_format=torch.channels_last) is permuted
    assert permuted.contiguous().stride() == (60, 12, 4, 1)


@runs_under("--chip 910B")
def test_a_new_tensor_cannot_be_channels_last():
    with pytest.raises(RuntimeError, match=REFUSAL):
        torch.empty(2, 3, 4, 5, device="npu", memory_format=torch.channels_last)
    with pytest.raises(RuntimeError, match=REFUSAL):
        torch.empty(0, device="npu").resize_as_(picture(), memory_format=torch.channels_last)


@runs_under("--chip 910B")
@pytest.mark.parametrize("function", [torch.clone, torch.ones_like])
def test_a_copy_ignores_the_format_that_is_asked_for(function):
    result = function(picture(), memory_format=torch.channels_last)
    assert result.stride() == PLAIN and result.sum().item() == 120


@runs_under("--chip 910B")
def test_an_op_is_not_refused_for_what_our_kernel_makes():
    image, mask = picture(), torch.ones(2, 4, 5, 3, dtype=torch.bool, device="npu").permute(0, 3, 1, 2)
    results = F.pad(image, (1, 1)), torch.where(mask, image, image), F.smooth_l1_loss(image, image, reduction="none")
    assert [(each.is_contiguous(), each.sum().item()) for each in results] == [(True, 120), (True, 120), (True, 0)]


@runs_under("--chip 910B")
@pytest.mark.parametrize("function", [F.gelu, torch.signbit, torch.special.bessel_j0, lambda x: torch.hypot(x, x)])
def test_an_elementwise_op_whose_result_aten_makes_refuses_a_picture(function):
    with pytest.raises(RuntimeError, match=REFUSAL):
        function(picture())


@runs_under("--chip 910B")
def test_a_capture_refuses_it_too():
    image, graph = picture(), torch.npu.NPUGraph()
    with torch.npu.graph(graph):
        with pytest.raises(RuntimeError, match=REFUSAL):
            F.gelu(image)
        doubled = image * 2
    graph.replay()
    assert doubled.sum().item() == 240


@runs_under("--chip 910B")
def test_gelu_takes_a_picture_with_gaps():
    cropped = F.gelu(picture()[..., :4])
    torch.testing.assert_close(cropped.cpu(), torch.full((2, 3, 4, 4), 0.841), atol=1e-3, rtol=0)


@runs_under("--chip 910B", clients=OURS)
def test_inductor_still_gets_the_format_that_it_plans_with():
    @torch.compile(fullgraph=True)
    def function(x):
        padded = F.pad(x.signbit() + 2.0, (0, 1))
        return padded[..., :5].clone(memory_format=torch.channels_last)

    result = function(picture())
    assert result.stride() == LAST and result.sum().item() == 240


@pytest.mark.parametrize("flags", [[], ["--keep-going"]])
def test_the_verdict(flags):
    def program():
        torch.nn.functional.gelu(torch.ones(2, 4, 5, 3, device="npu").permute(0, 3, 1, 2))
        print("went on")

    done = run_function(program, client="npu_backend", flags=["--chip", "910B", *flags], status=1)
    assert "a 910B would refuse aten::gelu" in done.stderr and "FAIL on a 910B" in done.stderr
    assert ("went on" in done.stdout) == bool(flags)


@both_clients
@pytest.mark.parametrize(
    "call",
    [
        "torch.nn.functional.gelu(image)",
        "torch.special.bessel_j0(image)",
        "torch.empty(2, 3, 4, 5, device='npu', memory_format=torch.channels_last)",
        "image.contiguous().to(memory_format=torch.channels_last)",
        "image.flatten().int() @ image.flatten().int()",
    ],
)
def test_the_verdict_is_the_same_with_no_chip_named(client, call):
    def program():
        import os

        eval(os.environ["CALL"], {"torch": torch, "image": torch.ones(2, 4, 5, 3, device="npu").permute(0, 3, 1, 2)})

    done = run_function(program, client=client, flags=[], status=None, NPU_BACKEND_FALLBACK="allow", CALL=call)
    assert "FAIL on a 910B: a 910B would refuse 1 call" in done.stderr


@both_clients
def test_a_result_that_is_channels_last_only_under_pytorch_is_no_finding(client):
    def program():
        functional = torch.nn.functional
        image = torch.ones(2, 4, 5, 3, device="npu").permute(0, 3, 1, 2)
        results = [
            functional.conv2d(image, torch.ones(3, 3, 1, 1, device="npu")),
            functional.pad(image, (1, 1)),
            functional.max_pool2d(image, 2),
            image.clone(memory_format=torch.channels_last),
            torch.ones_like(image, memory_format=torch.channels_last),
            image.index_fill(1, torch.tensor([0], device="npu"), 2),
            functional.gelu(image * 2),
            torch.zeros_like(image * 2),
            (image * 2).half(),
            (image * 2).cpu().npu(),
        ]
        print("contiguous:", *{functional.gelu(each).is_contiguous() for each in results})

    done = run_function(program, client=client)
    assert f"contiguous: {client == 'torch_npu'}\n" in done.stdout and "PASS on a 910B" in done.stderr


@only_torch_2_13("torch_npu 2.10 makes the cast contiguous, and then refuses the gelu")
@both_clients
def test_nor_is_a_cast_between_two_permutations_of_such_a_result(client):
    def program():
        image = torch.ones(2, 4, 5, 3, device="npu").permute(0, 3, 1, 2)
        torch.nn.functional.gelu((image * 2).permute(0, 2, 3, 1).half().permute(0, 3, 1, 2))

    assert "PASS on a 910B" in run_function(program, client=client).stderr


def test_a_run_that_cannot_tell_asks_for_a_chip():
    def program():
        image = torch.ones(2, 4, 5, 3, device="npu").permute(0, 3, 1, 2)
        torch.nn.functional.gelu(torch.special.bessel_j0(image * 2))

    done = run_function(program, client="npu_backend", flags=[], NPU_BACKEND_FALLBACK="allow")
    assert "UNKNOWN on a 910B" in done.stderr and "Name a chip" in " ".join(done.stderr.split())


@runs_under("", clients=OURS)
def test_a_result_that_is_remembered_gives_its_memory_back():
    image = picture()
    before = torch.npu.memory_allocated()
    assert {(image * 2).stride() for _ in range(200)} == {LAST}
    assert torch.npu.memory_allocated() == before
