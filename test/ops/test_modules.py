"""PyTorch's module and optimizer databases against the CPU, and the rest of what modules are used with."""

import copy
import io

import pytest
import torch
from conformance.compare import copy_to, tensors_in
from helpers import assert_matches
from torch import nn
from torch.testing._internal.common_modules import module_db
from torch.testing._internal.common_optimizers import optim_db

# These have no npu kernel.
FALLING_BACK = {"nn.FractionalMaxPool2d", "nn.FractionalMaxPool3d", "nn.MultiLabelMarginLoss", "nn.MultiMarginLoss"}


def outputs_and_gradients(module, sample, device):
    args, kwargs = copy_to(device, (sample.args, sample.kwargs))
    outputs = tensors_in(module(*args, **kwargs))
    leaves = [t for t in (*tensors_in((args, kwargs)), *module.parameters()) if t.requires_grad]
    loss = sum(
        (y * torch.linspace(0.5, 1, y.numel(), device=y.device).view(y.shape)).sum() for y in outputs if y.requires_grad
    )
    gradients = torch.autograd.grad(loss, leaves, materialize_grads=True) if torch.is_tensor(loss) else ()
    return outputs, gradients, list(module.buffers())


def draws_random_numbers(module, sample):
    state = torch.get_rng_state()
    outputs_and_gradients(copy.deepcopy(module), sample, "cpu")
    return not torch.equal(state, torch.get_rng_state())


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("info", module_db, ids=lambda info: info.name)
def test_module_db(info, request):
    if info.name in FALLING_BACK:
        request.getfixturevalue("fallback")
    compared = 0
    for training in (True, False) if info.train_and_eval_differ else (True,):
        for sample in info.module_inputs_func(
            info, device="cpu", dtype=torch.float32, requires_grad=True, training=training
        ):
            module = (
                info.module_cls(*sample.constructor_input.args, **sample.constructor_input.kwargs)
                .float()
                .train(training)
            )
            if info.is_lazy:
                module(*sample.forward_input.args)
            if draws_random_numbers(module, sample.forward_input):
                # The two devices draw differently, so this mode has to run, and values are compared in evaluation.
                outputs_and_gradients(copy.deepcopy(module).npu(), sample.forward_input, "npu")
                module.eval()
            actual = outputs_and_gradients(copy.deepcopy(module).npu(), sample.forward_input, "npu")
            expected = outputs_and_gradients(module, sample.forward_input, "cpu")
            assert all(tensor.is_npu for tensor in actual[0])
            torch.testing.assert_close(actual, expected, rtol=1e-3, atol=1e-3, check_device=False, equal_nan=True)
            compared += 1
    assert compared


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("info", optim_db, ids=lambda info: info.name)
def test_optim_db(info, request):
    if info.name in FALLING_BACK:
        request.getfixturevalue("fallback")
    initial = [torch.randn(4, 3), torch.randn(2, 5)]

    def steps(device, options):
        parameters = [tensor.to(device, copy=True).requires_grad_() for tensor in initial]
        optimizer = info.optim_cls(parameters, **copy.deepcopy(options))

        def closure():
            optimizer.zero_grad()
            loss = sum(p.square().sum() + p.sin().sum() for p in parameters)
            loss.backward()
            for p in parameters if info.only_supports_sparse_grads else ():
                p.grad = p.grad.to_sparse()
            return loss

        for _ in range(4):
            optimizer.step(closure)
        return parameters

    tolerance = 2e-2 if info.name == "Muon" else 1e-4  # which iterates in bfloat16
    for case in info.optim_inputs_func(device="cpu"):
        expected = steps("cpu", case.kwargs)
        for mode in [{}, {"foreach": False}] if "foreach" in info.supported_impls else [{}]:
            actual = steps("npu", case.kwargs | mode)
            torch.testing.assert_close(actual, expected, rtol=tolerance, atol=tolerance, check_device=False)


def network():
    return nn.Sequential(
        nn.Conv2d(2, 4, 3), nn.GroupNorm(2, 4), nn.SiLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(16, 1)
    )


def on_both(work):
    model, x = network(), torch.randn(3, 2, 6, 6)
    results = work(copy.deepcopy(model).npu(), x.npu()), work(model, x)
    assert all(tensor.is_npu for tensor in tensors_in(results[0]))
    torch.testing.assert_close(*results, rtol=1e-4, atol=1e-4, check_device=False)


def test_func():
    def work(model, x):
        def loss(parameters, sample):
            return torch.func.functional_call(model, parameters, sample[None]).sum()

        per_sample = torch.func.vmap(torch.func.grad(loss), (None, 0))(dict(model.named_parameters()), x)
        return per_sample, torch.func.hessian(lambda v: v.tanh().prod())(x[0, 0, 0]), torch.func.jvp(model, (x,), (x,))

    on_both(work)


def test_double_backward():
    def work(model, x):
        (slope,) = torch.autograd.grad(model(x.requires_grad_()).square().sum(), x, create_graph=True)
        return torch.autograd.grad(slope.square().sum(), list(model.parameters()))

    on_both(work)


def test_channels_last():
    def work(model, x):
        layers = nn.Sequential(
            model[0], nn.BatchNorm2d(4).to(x.device), nn.ReLU(), model[3], nn.Upsample(scale_factor=2)
        )
        y = layers.to(memory_format=torch.channels_last)(x.contiguous(memory_format=torch.channels_last))
        y.square().sum().backward()
        assert y.is_contiguous(memory_format=torch.channels_last)
        assert model[0].weight.grad.is_contiguous(memory_format=torch.channels_last)
        return y, model[0].weight.grad

    on_both(work)


def test_deterministic_mode():
    torch.use_deterministic_algorithms(True)
    try:
        assert torch.empty(3, device="npu").isnan().all()
        on_both(lambda model, x: torch.autograd.grad(model(x[[0, 0, 2]]).cumsum(0).sum(), list(model.parameters())))
        on_both(lambda _, x: x.index_add(0, torch.tensor([1, 1, 1], device=x.device), x))
    finally:
        torch.use_deterministic_algorithms(False)


def test_set_default_device():
    torch.set_default_device("npu")
    try:
        model = network()
        optimizer, losses = torch.optim.Adam(model.parameters(), 0.01), []
        for _ in range(5):
            losses.append(model(torch.ones(3, 2, 6, 6)).square().mean())
            optimizer.zero_grad(), losses[-1].backward(), optimizer.step()
    finally:
        torch.set_default_device(None)
    assert losses[-1].is_npu and min(losses) < losses[0]


@pytest.mark.filterwarnings("ignore:`torch.jit")
def test_torchscript():
    model, x = network(), torch.randn(3, 2, 6, 6)
    torch.jit.save(torch.jit.script(model), file := io.BytesIO())
    for load in (lambda: torch.jit.load(file, map_location="npu"), lambda: torch.jit.load(file).to("npu")):
        file.seek(0)
        loaded = load()
        for _ in range(3):  # the third call runs the optimised graph
            assert_matches(loaded(x.npu()), model(x))
    torch.jit.save(loaded, file := io.BytesIO())
    file.seek(0)
    assert_matches(torch.jit.load(file)(x.npu()), model(x))
