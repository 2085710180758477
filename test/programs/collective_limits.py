"""Prints, as JSON, which collectives the client refuses for each layout, dtype and reduction. It needs one rank."""

import json

import torch
import torch.distributed as dist


def like(x):
    return torch.empty(x.shape, dtype=x.dtype, device=x.device)


REDUCTIONS = {
    "all_reduce": lambda x, **op: dist.all_reduce(x, **op),
    "all_reduce_coalesced": lambda x, **op: dist.all_reduce_coalesced([x], **op),
    "reduce": lambda x, **op: dist.reduce(x, 0, **op),
    "reduce_scatter from": lambda x, **op: dist.reduce_scatter(like(x), [x], **op),
    "reduce_scatter into": lambda x, **op: dist.reduce_scatter(x, [like(x)], **op),
    "reduce_scatter_tensor from": lambda x, **op: dist.reduce_scatter_tensor(like(x), x, **op),
    "reduce_scatter_tensor into": lambda x, **op: dist.reduce_scatter_tensor(x, like(x), **op),
}
COLLECTIVES = REDUCTIONS | {
    "broadcast": lambda x: dist.broadcast(x, 0),
    "all_gather from": lambda x: dist.all_gather([like(x)], x),
    "all_gather into": lambda x: dist.all_gather([x], like(x)),
    "all_gather_into_tensor from": lambda x: dist.all_gather_into_tensor(like(x), x),
    "all_gather_into_tensor into": lambda x: dist.all_gather_into_tensor(x, like(x)),
    "all_to_all from": lambda x: dist.all_to_all([like(x)], [x]),
    "all_to_all into": lambda x: dist.all_to_all([x], [like(x)]),
    "all_to_all_single from": lambda x: dist.all_to_all_single(like(x), x),
    "all_to_all_single into": lambda x: dist.all_to_all_single(x, like(x)),
    "gather from": lambda x: dist.gather(x, [like(x)], 0),
    "gather into": lambda x: dist.gather(like(x), [x], 0),
    "scatter from": lambda x: dist.scatter(like(x), [x], 0),
    "scatter into": lambda x: dist.scatter(x, [like(x)], 0),
}
LAYOUTS = {
    "strided": lambda x: x[..., ::2],
    "transposed": lambda x: x.mT,
    "channels last": lambda x: x.permute(0, 3, 1, 2),
}
DTYPES = "bool uint8 int8 int16 int32 int64 float16 bfloat16 float32 float64 complex64"

dist.init_process_group("hccl", store=dist.HashStore(), rank=0, world_size=1)
refused = {}


def attempt(case, call, x, **options):
    try:
        call(x, **options)
        torch.npu.synchronize()
    except (RuntimeError, TypeError, ValueError) as error:
        refused[case] = str(error).partition("\n")[0]


for name, call in COLLECTIVES.items():
    for layout, view in LAYOUTS.items():
        attempt(f"{name}, {layout}", call, view(torch.ones(2, 2, 4, 4).npu()))
    for dtype in DTYPES.split():
        attempt(f"{name}, {dtype}", call, torch.ones(4, dtype=getattr(torch, dtype)).npu())
    for op in ["AVG", "PRODUCT", "MIN", "BAND"] if name in REDUCTIONS else []:
        attempt(f"{name}, {op}", call, torch.ones(4).npu(), op=getattr(dist.ReduceOp, op))
dist.destroy_process_group()
print(json.dumps(refused))
