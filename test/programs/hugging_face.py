"""A small Llama, and one step of it on two devices: `accelerate launch hugging_face.py DIRECTORY`."""

import os
import sys

import accelerate
import torch
import transformers


def llama():
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 4, "num_attention_heads": 2}
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=64, attention_dropout=0.1, **sizes))


TOKENS = torch.randint(64, (16, 10), generator=torch.Generator().manual_seed(1))


def launched(directory):
    accelerator = accelerate.Accelerator()
    assert (accelerator.device.type, accelerator.num_processes) == ("npu", 2)
    assert torch.distributed.get_backend() == "hccl"
    reference, model = llama().eval(), accelerator.prepare(llama().eval())
    mine = TOKENS[accelerator.process_index :: 2].to(accelerator.device)
    accelerator.backward(model(mine, labels=mine).loss)
    reference(TOKENS, labels=TOKENS).loss.backward()
    for actual, expected in zip(model.parameters(), reference.parameters(), strict=True):
        torch.testing.assert_close(actual.grad.cpu(), expected.grad)
    open(os.path.join(directory, f"rank{accelerator.process_index}"), "w").close()
    accelerator.end_training()


if __name__ == "__main__":
    launched(sys.argv[1])
