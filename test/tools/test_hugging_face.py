"""Hugging Face's libraries, unchanged."""

import copy

import accelerate
import huggingface_hub
import pytest
import safetensors.torch
import torch
import transformers
from helpers import OURS_FIRST, ROOT, both_clients, run_client, runs_under
from programs.hugging_face import TOKENS, llama

pytestmark = pytest.mark.simulator
on_two_devices = runs_under("--devices=2", clients=OURS_FIRST)


@on_two_devices
def test_trainer(tmp_path):
    def train(precision, **resume):
        options = {"max_steps": 8, "save_steps": 4, "logging_steps": 1, "learning_rate": 1e-2, "disable_tqdm": True}
        if precision == "fp16":  # torch_npu's own scaler cannot drive the fused optimizer that is the default
            options["optim"] = "adamw_torch"
        arguments = transformers.TrainingArguments(f"{tmp_path}/{precision}", **options, **{precision: True})
        run = transformers.Trainer(llama(), arguments, train_dataset=[{"input_ids": t, "labels": t} for t in TOKENS])
        run.train(**resume)
        assert run.model.device.type == "npu"
        return [entry["loss"] for entry in run.state.log_history if "loss" in entry]

    for precision in ("fp16", "bf16"):
        accelerate.state.AcceleratorState._reset_state(True)
        losses = train(precision)
        assert losses[-1] < losses[0] - 0.3, losses
        assert train(precision, resume_from_checkpoint=f"{tmp_path}/{precision}/checkpoint-4") == losses


@on_two_devices
def test_a_device_map(tmp_path):
    model = llama().eval()
    model.save_pretrained(tmp_path)
    weights = safetensors.torch.load_file(f"{tmp_path}/model.safetensors", device="npu:1")
    assert {str(tensor.device) for tensor in weights.values()} == {"npu:1"}
    assert torch.equal(weights["lm_head.weight"].cpu(), model.lm_head.weight)

    split = transformers.AutoModelForCausalLM.from_pretrained(
        tmp_path, device_map="auto", max_memory={0: "130KB", 1: "1MB"}
    )
    assert {str(parameter.device) for parameter in split.parameters()} == {"npu:0", "npu:1"}
    torch.testing.assert_close(split(TOKENS.to("npu:0")).logits.cpu(), model(TOKENS).logits)


@on_two_devices
def test_lora():
    import peft

    model = peft.get_peft_model(llama(), peft.LoraConfig(target_modules=["q_proj", "v_proj"])).eval()
    models = [copy.deepcopy(model), model.to("npu")]
    for model in models:
        tokens = TOKENS.to(model.device)
        model(tokens, labels=tokens).loss.backward()
        torch.optim.SGD(model.parameters(), lr=10).step()
    assert all(p.abs().max() > 0 for name, p in models[1].named_parameters() if "lora_B" in name)
    torch.testing.assert_close(models[1].cpu().state_dict(), models[0].state_dict())


@both_clients
@pytest.mark.slow
def test_accelerate_launch(client, tmp_path):
    launch = ["accelerate", "launch", "--multi_gpu", "--num_processes", 2, "--main_process_port", 29611 + len(client)]
    run_client(client, *launch, ROOT / "test/programs/hugging_face.py", tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["rank0", "rank1"]


@runs_under(slow=True)
def test_a_pretrained_model_generates_the_same_text():
    try:
        huggingface_hub.hf_hub_download("distilbert/distilgpt2", "config.json")
    except OSError as error:
        pytest.skip(f"the model cannot be downloaded: {error}")
    texts = []
    for device in ("cpu", "npu"):
        generator = transformers.pipeline("text-generation", "distilbert/distilgpt2", device=device)
        assert generator.model.device.type == device
        texts.append(
            generator("The best way to test a program is", do_sample=False, max_new_tokens=20)[0]["generated_text"]
        )
    assert texts[0] == texts[1], texts
