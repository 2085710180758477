"""Hugging Face libraries on an NPU: `hugging_face.py DIRECTORY CASE...`."""

import copy
import os
import sys

import accelerate
import peft
import safetensors.torch
import torch
import transformers


def llama():
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 64, "num_hidden_layers": 4, "num_attention_heads": 2}
    return transformers.LlamaForCausalLM(transformers.LlamaConfig(vocab_size=64, attention_dropout=0.1, **sizes))


TOKENS = torch.randint(64, (16, 10), generator=torch.Generator().manual_seed(1))


def trainer(directory):
    def train(precision, **resume):
        options = {"max_steps": 8, "save_steps": 4, "logging_steps": 1, "learning_rate": 1e-2, "disable_tqdm": True}
        if precision == "fp16":  # torch_npu's own scaler cannot drive the fused optimizer that is the default
            options["optim"] = "adamw_torch"
        arguments = transformers.TrainingArguments(f"{directory}/{precision}", **options, **{precision: True})
        run = transformers.Trainer(llama(), arguments, train_dataset=[{"input_ids": t, "labels": t} for t in TOKENS])
        run.train(**resume)
        assert run.model.device.type == "npu"
        return [entry["loss"] for entry in run.state.log_history if "loss" in entry]

    for precision in ("fp16", "bf16"):
        accelerate.state.AcceleratorState._reset_state(True)
        losses = train(precision)
        assert losses[-1] < losses[0] - 0.3, losses
        assert train(precision, resume_from_checkpoint=f"{directory}/{precision}/checkpoint-4") == losses


def loading(directory):
    model = llama().eval()
    model.save_pretrained(directory)
    weights = safetensors.torch.load_file(f"{directory}/model.safetensors", device="npu:1")
    assert {str(tensor.device) for tensor in weights.values()} == {"npu:1"}
    assert torch.equal(weights["lm_head.weight"].cpu(), model.lm_head.weight)

    split = transformers.AutoModelForCausalLM.from_pretrained(
        directory, device_map="auto", max_memory={0: "130KB", 1: "1MB"}
    )
    assert {str(parameter.device) for parameter in split.parameters()} == {"npu:0", "npu:1"}
    torch.testing.assert_close(split(TOKENS.to("npu:0")).logits.cpu(), model(TOKENS).logits)


def lora(directory):
    model = peft.get_peft_model(llama(), peft.LoraConfig(target_modules=["q_proj", "v_proj"])).eval()
    models = [copy.deepcopy(model), model.to("npu")]
    for model in models:
        tokens = TOKENS.to(model.device)
        model(tokens, labels=tokens).loss.backward()
        torch.optim.SGD(model.parameters(), lr=10).step()
    assert all(p.abs().max() > 0 for name, p in models[1].named_parameters() if "lora_B" in name)
    torch.testing.assert_close(models[1].cpu().state_dict(), models[0].state_dict())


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


def pretrained(directory):
    texts = []
    for device in ("cpu", "npu"):
        generator = transformers.pipeline("text-generation", "distilbert/distilgpt2", device=device)
        assert generator.model.device.type == device
        texts.append(
            generator("The best way to test a program is", do_sample=False, max_new_tokens=20)[0]["generated_text"]
        )
    assert texts[0] == texts[1], texts


for case in sys.argv[2:]:
    globals()[case](sys.argv[1])
