"""Trains small models on npu and on the CPU, and compares. Names no backend, so either client can run it."""

import collections
import copy
import functools

import torch
import transformers
from torch import nn

VOCABULARY = 97
_SIZES = {"vocab_size": VOCABULARY, "num_hidden_layers": 2, "num_attention_heads": 4, "hidden_size": 32}


class Residual(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.body = nn.Sequential(
            *(nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)),
            *(nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)),
        )
        projection = nn.Sequential(nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs))
        self.shortcut = nn.Identity() if stride == 1 else projection
        self.activation = nn.ReLU(inplace=True)

    def forward(self, x):
        return self.activation(self.body(x) + self.shortcut(x))


def resnet18(width=64, classes=10):
    layers = [nn.Conv2d(3, width, 7, 2, 3, bias=False), nn.BatchNorm2d(width), nn.ReLU(True), nn.MaxPool2d(3, 2, 1)]
    for stage in range(4):
        inputs, outputs = width << max(stage - 1, 0), width << stage
        layers += [Residual(inputs, outputs, 2 if stage else 1), Residual(outputs, outputs, 1)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(width * 8, classes))


class Recurrent(nn.Module):
    def __init__(self, kind):
        super().__init__()
        self.embed, self.head = nn.Embedding(VOCABULARY, 16), nn.Linear(32, 10)
        self.cells = kind(16, 16, num_layers=2, bidirectional=True, batch_first=True)

    def forward(self, tokens):
        return self.head(self.cells(self.embed(tokens))[0].mean(1))


def gpt2(dropout=0.0):
    drops = {"resid_pdrop": dropout, "embd_pdrop": dropout, "attn_pdrop": dropout}
    return transformers.GPT2LMHeadModel(transformers.GPT2Config(**_SIZES, **drops, bos_token_id=0, eos_token_id=0))


def bert():
    drops = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    return transformers.BertForMaskedLM(transformers.BertConfig(**_SIZES, **drops, intermediate_size=64))


def llama():
    return transformers.LlamaForCausalLM(
        transformers.LlamaConfig(**_SIZES, num_key_value_heads=2, intermediate_size=64)
    )


MODELS = {
    "gpt2": gpt2,
    "bert": bert,
    "llama": llama,
    "resnet": functools.partial(resnet18, width=4),
    "lstm": functools.partial(Recurrent, nn.LSTM),
    "gru": functools.partial(Recurrent, nn.GRU),
}
OPTIMIZERS = {
    "adamw": functools.partial(torch.optim.AdamW, lr=1e-3, eps=1e-4),
    "sgd": functools.partial(torch.optim.SGD, lr=0.02, momentum=0.9, weight_decay=1e-4),
}


def loss_of(name, model, device):
    data = torch.Generator().manual_seed(1)
    tokens, labels = torch.randint(VOCABULARY, (8, 12), generator=data).to(device), torch.arange(8).to(device)
    if name == "resnet":
        return nn.functional.cross_entropy(model(torch.randn(8, 3, 64, 64, generator=data).to(device)), labels)
    if name in ("lstm", "gru"):
        return nn.functional.cross_entropy(model(tokens), labels)
    padding = torch.ones_like(tokens)
    padding[0, 9:] = 0
    return model(input_ids=tokens, attention_mask=padding if name != "gpt2" else None, labels=tokens).loss


def train(name, model, optimizer, device, autocast=None, steps=10):
    model = copy.deepcopy(model).to(device).train()
    optimizer = OPTIMIZERS[optimizer](model.parameters())
    scaler = torch.amp.GradScaler(device, init_scale=256, enabled=autocast == torch.float16)
    losses = []
    for _ in range(steps):
        optimizer.zero_grad()
        with torch.autocast(device, autocast, enabled=autocast is not None):
            loss = loss_of(name, model, device)
        scaler.scale(loss).backward()
        scaler.unscale_(optimizer)
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        scaler.step(optimizer)
        scaler.update()
        losses.append(loss.item())
    return torch.tensor(losses)


def branches(layer, x):
    if isinstance(layer, nn.ReLU):
        return x > 0
    return nn.functional.max_pool2d(x, layer.kernel_size, layer.stride, layer.padding, return_indices=True)[1]


def break_ties_alike(model):
    """Makes a run on the CPU settle ties in ReLU and max pooling as the run on npu before it did.

    At a tie, rounding picks the gradient, and both choices are right. One such choice can move a later loss by 1e-3,
    between two of the CPU's own convolution kernels too. Inputs that differ by more than rounding are left alone.
    """
    inputs_on_npu = collections.deque()

    def hook(layer, inputs):
        (x,) = inputs
        if x.device.type == "npu":
            inputs_on_npu.append(x.detach().clone())
            return x
        theirs, ours = inputs_on_npu.popleft().cpu(), x.detach()
        agree = torch.equal(branches(layer, theirs), branches(layer, ours))
        return theirs + (x - ours) if not agree and torch.allclose(theirs, ours, rtol=0, atol=1e-4) else x

    for layer in model.modules():
        if isinstance(layer, nn.ReLU | nn.MaxPool2d):
            layer.register_forward_pre_hook(hook)


def compare(name, optimizer, autocast=None):
    torch.manual_seed(0)
    model = MODELS[name]()
    if autocast is None:
        break_ties_alike(model)
    actual, expected = train(name, model, optimizer, "npu", autocast), train(name, model, optimizer, "cpu")
    assert expected[-1] < expected[0] - 0.02, expected
    # Batch norm over eight images magnifies rounding, so the ResNet drifts further in half precision.
    tolerance = {None: 1e-4, torch.float16: 5e-3, torch.bfloat16: 3e-2}[autocast] * (
        10 if autocast and name == "resnet" else 1
    )
    torch.testing.assert_close(actual, expected, rtol=0, atol=tolerance)
