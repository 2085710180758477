"""Compiles two aclnn calls just in time, and trains a module that is built on them."""

from typing import Any

import torch
from torch import nn

from npu_backend import cpp_extension

SOURCE = """
at::Tensor forward(const at::Tensor& x) {
  at::Tensor y = at::empty_like(x);
  EXEC_NPU_CMD_EXT(aclnnSilu, x, y);
  return y;
}

at::Tensor backward(const at::Tensor& grad, const at::Tensor& x) {
  at::Tensor grad_x = at::empty_like(x);
  EXEC_NPU_CMD_EXT(aclnnSiluBackward, grad, x, grad_x);
  return grad_x;
}
"""
kernels = cpp_extension.load_inline("swish", SOURCE, functions=["forward", "backward"])


class SwishFunction(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: torch.Tensor) -> torch.Tensor:
        ctx.save_for_backward(x)
        return kernels.forward(x)

    @staticmethod
    def backward(ctx: Any, grad: torch.Tensor) -> torch.Tensor:
        return kernels.backward(grad, *ctx.saved_tensors)


class Swish(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return SwishFunction.apply(x)


torch.manual_seed(0)
model = nn.Sequential(nn.Linear(1, 16), Swish(), nn.Linear(16, 1)).npu()
optimizer = torch.optim.Adam(model.parameters(), lr=0.05)
x = torch.linspace(-2, 2, 64, device="npu").unsqueeze(1)
for _ in range(200):
    optimizer.zero_grad()
    loss = nn.functional.mse_loss(model(x), x.square())
    loss.backward()
    optimizer.step()
print(f"loss: {loss.item():.4f}")
