"""Writes one small model as Megatron's checkpoint for any layout, so that every layout starts from the same weights."""

import torch

WORDS, WIDTH, INNER, HEADS, GROUPS = 4096, 128, 256, 4, 2
LAYERS, DENSE_LAYERS, EXPERTS, EXPERT_INNER = 4, 1, 4, 64


def _part(whole, dim, index, count):
    return whole.chunk(count, dim)[index]


def _layer(number, tensor, expert):
    """`tensor` and `expert` are each this rank's index, and how many ranks there are."""
    torch.manual_seed(number)
    weights = {
        "input_layernorm.weight": torch.ones(WIDTH),
        "pre_mlp_layernorm.weight": torch.ones(WIDTH),
        "self_attention.linear_qkv.weight": _part(_random((HEADS + 2 * GROUPS) * WIDTH // HEADS, WIDTH), 0, *tensor),
        "self_attention.linear_proj.weight": _part(_random(WIDTH, WIDTH), 1, *tensor),
    }
    if number < DENSE_LAYERS:
        weights["mlp.linear_fc1.weight"] = _part(_random(2, INNER, WIDTH), 1, *tensor).flatten(0, 1)
        weights["mlp.linear_fc2.weight"] = _part(_random(WIDTH, INNER), 1, *tensor)
    else:
        first = _part(_part(_random(EXPERTS, WIDTH, 2, EXPERT_INNER), 0, *expert), 3, *tensor)
        second = _part(_part(_random(EXPERTS, EXPERT_INNER, WIDTH), 0, *expert), 1, *tensor)
        weights["mlp.router.weight"] = _random(EXPERTS, WIDTH)
        weights["mlp.experts.weight1"] = first.reshape(WIDTH, -1)
        weights["mlp.experts.weight2"] = second.reshape(-1, WIDTH)
    return weights


def _random(*shape):
    return 0.1 * torch.randn(shape)


def _chunk(layers, tensor, expert):
    weights = {}
    for place, number in enumerate(layers):
        weights |= {f"decoder.layers.{place}.{name}": each for name, each in _layer(number, tensor, expert).items()}
    torch.manual_seed(LAYERS)
    embedding, output = _part(_random(2, WORDS, WIDTH), 1, *tensor)
    if 0 in layers:
        weights["embedding.word_embeddings.weight"] = embedding
    if LAYERS - 1 in layers:
        weights |= {"decoder.final_layernorm.weight": torch.ones(WIDTH), "output_layer.weight": output}
    linear = [name for name in weights if "linear_" in name or name.startswith("output_layer")]
    extras = dict.fromkeys(name.replace(".weight", "._extra_state") for name in linear)
    return {name: each.bfloat16() for name, each in weights.items()} | extras


def write(folder, tensors=1, stages=1, experts=1):
    """With a pipeline, the stages take the layers in turn, one to a chunk."""
    for t in range(tensors):
        for s in range(stages):
            for e in range(experts):
                shares = (t, tensors), (e, experts)
                if stages == 1:
                    state = {"model": _chunk(range(LAYERS), *shares)}
                else:
                    state = {f"model{i}": _chunk([n], *shares) for i, n in enumerate(range(s, LAYERS, stages))}
                name = f"mp_rank_{t:02}" + f"_{s:03}" * (stages > 1) + f"_{e:03}" * (experts > 1)
                (folder / "release" / name).mkdir(parents=True)
                torch.save(state | {"checkpoint_version": 3.0}, folder / "release" / name / "model_optim_rng.pt")
    (folder / "latest_checkpointed_iteration.txt").write_text("release")
