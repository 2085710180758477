"""After `transfer_to_npu`, `torch.cuda` answers for the npu, which Triton would take for a GPU."""

from __future__ import annotations

import sys

from npu_tools._patch import Hook

CUDA_DRIVER = "triton.backends.nvidia.driver"
_HOOK = Hook(
    "Wraps the test by which Triton's CUDA driver becomes the active one",
    "After `transfer_to_npu`, `torch.cuda.is_available()` is true with no GPU",
)


def keep_triton_on_the_npu() -> None:
    driver = sys.modules[CUDA_DRIVER].CudaDriver
    sees_cuda = driver.is_active

    def is_active() -> bool:
        return "torch_npu.contrib.transfer_to_npu" not in sys.modules and bool(sees_cuda())

    _HOOK.patch(driver, {"is_active": staticmethod(is_active)})
