import torch
from transformers import AutoModelForCausalLM

SHAPE = {"hidden_size": 64, "intermediate_size": 96, "num_hidden_layers": 2, "vocab_size": 128, "use_cache": False}
SHAPE |= {"num_attention_heads": 2, "num_key_value_heads": 1}


def model_and_batch(kind, **more):
    torch.manual_seed(0)
    return AutoModelForCausalLM.from_config(kind(**SHAPE, **more)), torch.randint(128, (4, 16))


def losses(model, batch, steps=3):
    optimizer, found = torch.optim.AdamW(model.parameters(), lr=1e-2, eps=1e-4, weight_decay=0), []
    for _ in range(steps):
        loss = model(input_ids=batch, labels=batch).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        found.append(loss.item())
    return found
