"""Has one bug of each kind, on a line that names it. It catches each, and dies of the last."""

import contextlib
import ctypes

import pytest
import torch
import triton
import triton.language as tl

import npu_backend  # noqa: F401
from npu_tools import aclnn

double = aclnn.Operator("aclnnDouble", {"x": "Tensor", "extra": "int", "out": "Tensor"})


@triton.jit
def store_at(out, offset):
    tl.store(out + offset, 7.0)


@contextlib.contextmanager
def raises(words):
    with pytest.raises(RuntimeError, match=words):
        yield
        torch.npu.synchronize()
    torch.npu.synchronize()


x, side = torch.ones(4, device="npu"), torch.npu.Stream()
with raises("race"), torch.npu.stream(side):
    x.exp()  # race

with raises("uninitialized"):
    torch.empty(4, device="npu").sin()  # uninitialized

with raises("nan"):
    (-x).sqrt()  # nan

with raises("unfinished copy"):
    x.to("cpu", non_blocking=True).sum()  # unfinished copy

with raises("writes out of bounds"):
    double(x, 1, torch.empty_like(x))  # custom kernel

with raises("leaves its tensor"):
    store_at[(1,)](x, 4)  # Triton kernel

gone, graph = torch.ones(4, device="npu"), torch.npu.NPUGraph()
with torch.npu.graph(graph):
    gone.cos()
del gone
with raises("stale graph address"):
    graph.replay()  # stale graph address

with raises("no live allocation"):
    large = torch.empty(1 << 24, device="npu")
    borrowed = torch._C._construct_storage_from_data_pointer(large.data_ptr(), large.device, 16)
    del large
    torch.npu.empty_cache()
    borrowed.cpu()  # freed memory

with torch.npu.stream(side):
    download = x.to("cpu", non_blocking=True)
x.zero_()  # spoiled download
torch.npu.synchronize()
with raises("the download is then read by the host"):
    download.sum()

print("all were raised", flush=True)
ctypes.c_float.from_address(x.data_ptr()).value  # device pointer  # noqa: B018
