"""A diffusers UNet, with its attention for the NPU."""

import copy
from unittest import mock

import torch
from diffusers import UNet2DConditionModel

torch.manual_seed(0)
blocks = {
    "down_block_types": ["CrossAttnDownBlock2D", "DownBlock2D"],
    "up_block_types": ["UpBlock2D", "CrossAttnUpBlock2D"],
}
on_cpu = UNet2DConditionModel(
    8, **blocks, block_out_channels=[32, 64], layers_per_block=1, cross_attention_dim=32, attention_head_dim=2
)
on_npu = copy.deepcopy(on_cpu).npu()
for module in on_npu.modules():
    if hasattr(module, "set_use_npu_flash_attention"):
        module.set_use_npu_flash_attention(True)
inputs, noise = (torch.randn(2, 4, 8, 8), torch.tensor([3, 500]), torch.randn(2, 7, 32)), torch.randn(2, 4, 8, 8)
with torch.autocast("npu", torch.float16):
    found = (on_npu(*(x.npu() for x in inputs)).sample - noise.npu()).square().mean()
# Wherever there is an NPU, diffusers gives the CPU's tensors to its fused GeGLU too.
with mock.patch("diffusers.models.activations.is_torch_npu_available", return_value=False):
    expected = (on_cpu(*inputs).sample - noise).square().mean()
found.backward()
expected.backward()
torch.testing.assert_close(found.cpu(), expected, rtol=5e-3, atol=0)
torch.testing.assert_close(on_npu.conv_in.weight.grad.cpu(), on_cpu.conv_in.weight.grad, rtol=0.05, atol=2e-3)
