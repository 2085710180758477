"""Loads an operator that is registered with TORCH_LIBRARY, and checks it."""

from pathlib import Path

import torch

from npu_backend import cpp_extension

cpp_extension.load("scaled_product", str(Path(__file__).with_name("scaled_product.cpp")), is_python_module=False)

a, b = (torch.randn(4, 5, device="npu", requires_grad=True) for _ in range(2))
product = torch.ops.example.scaled_product(a, b, 3.0)
torch.testing.assert_close(product, a * b * 3)
torch.testing.assert_close(torch.autograd.grad(product.sum(), (a, b)), (b * 3, a * 3))

# The meta kernel lets torch.compile trace through the operator and its gradient.
compiled = torch.compile(lambda a, b: torch.ops.example.scaled_product(a.sin(), b, 3.0).sum(), fullgraph=True)
torch.testing.assert_close(torch.autograd.grad(compiled(a, b), (a, b)), (a.cos() * b * 3, a.sin() * 3))

# PyTorch can check the registration of autograd only on devices that it knows, so that one test uses the CPU.
op = torch.ops.example.scaled_product
print(
    torch.library.opcheck(op, (a, b, 3.0), test_utils=["test_schema", "test_faketensor", "test_aot_dispatch_dynamic"])
)
print(torch.library.opcheck(op, (a.cpu(), b.cpu(), 3.0), test_utils="test_autograd_registration"))
