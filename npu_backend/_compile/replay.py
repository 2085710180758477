"""Runs a traced graph by capturing it once for each set of shapes, and replaying that."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.aot_autograd import make_boxed_func
from torch._inductor.utils import get_first_incompatible_cudagraph_node
from torch.fx import GraphModule
from torch.multiprocessing.reductions import StorageWeakRef
from torch.utils import _pytree as pytree

from npu_backend import _C, npu
from npu_backend._compile.results import with_pytorch_results

MOST_CAPTURES = 64


def _can_be_captured(module: GraphModule) -> bool:
    values = pytree.tree_leaves([node.meta.get("val") for node in module.graph.nodes])
    tensors = [value for value in values if isinstance(value, torch.Tensor)]
    if [device.type for device in {x.device for x in tensors}] != ["npu"]:
        return False
    # A copy that is made from sizes and strides would lose what else these have.
    if any(x.layout != torch.strided or x.is_conj() or x.is_neg() for x in tensors):
        return False
    # These name an offset in a tensor's storage, which a copy of the tensor does not keep.
    if any("as_strided" in str(node.target) for node in module.graph.nodes):
        return False
    return get_first_incompatible_cudagraph_node(module) is None


def _written_inputs(module: GraphModule) -> set[int]:
    """AOTAutograd leaves no mutation in a graph but the copies at its end."""
    targets = {
        node.args[0] for node in module.graph.find_nodes(op="call_function", target=torch.ops.aten.copy_.default)
    }
    return {index for index, node in enumerate(module.graph.find_nodes(op="placeholder")) if node in targets}


def _place(tensor: torch.Tensor) -> tuple[StorageWeakRef, int]:
    return StorageWeakRef(tensor.untyped_storage()), tensor.data_ptr()


def _span(tensor: torch.Tensor) -> torch.Tensor:
    """From its first element to its last, as one row. Unlike an expanded tensor, that can be copied to."""
    length = 1 + sum((size - 1) * step for size, step in zip(tensor.shape, tensor.stride(), strict=True))
    return tensor.detach().as_strided((length if tensor.numel() else 0,), (1,))


def _offset(tensor: torch.Tensor) -> int:
    """In bytes."""
    return int(tensor.storage_offset()) * tensor.itemsize


def _view(storage: torch.UntypedStorage, offset: int, like: torch.Tensor) -> torch.Tensor:
    empty = torch.empty(0, dtype=like.dtype, device=storage.device)
    return empty.set_(storage, offset // like.itemsize, like.shape, like.stride())


def _copies_of(values: Sequence[Any]) -> list[Any]:
    """Tensors that share memory still do, with the same layouts."""
    storages: dict[StorageWeakRef, torch.UntypedStorage] = {}

    def copy(tensor: torch.Tensor) -> torch.Tensor:
        key = StorageWeakRef(tensor.untyped_storage())
        if key not in storages:
            storages[key] = tensor.untyped_storage().clone()
        return _view(storages[key], _offset(tensor), tensor)

    return [copy(value) if isinstance(value, torch.Tensor) else value for value in values]


class _Capture:
    """The graph uses the inputs in `kept` where they are. It has its own copies of the others."""

    def __init__(self, module: GraphModule, inputs: Sequence[Any], kept: Mapping[int, object]) -> None:
        tensors = {index: x for index, x in enumerate(inputs) if isinstance(x, torch.Tensor)}
        with torch.inference_mode(False):  # a later call may come in either mode
            self._copies = {
                index: x.new_empty_strided(x.shape, x.stride()) for index, x in tensors.items() if index not in kept
            }
        self._written = _written_inputs(module) & self._copies.keys()
        self._graph = npu.NPUGraph()
        with npu.graph(self._graph, capture_error_mode="thread_local"):
            outputs = module(*(self._copies.get(index, x) for index, x in enumerate(inputs)))
        # An output may be a view of an input. It is kept as a layout, so as not to keep the caller's tensor alive.
        used = tensors | self._copies
        owners = {StorageWeakRef(x.untyped_storage()): index for index, x in used.items()}
        self._outputs = list(outputs)
        self._views: dict[int, tuple[int, int, torch.Tensor]] = {}
        for position, x in enumerate(outputs):
            if isinstance(x, torch.Tensor) and (owner := owners.get(StorageWeakRef(x.untyped_storage()))) is not None:
                layout = torch.empty_strided(x.shape, x.stride(), dtype=x.dtype, device="meta")
                self._views[position] = owner, _offset(x) - _offset(used[owner]), layout
                self._outputs[position] = None

    def replay(self, inputs: Sequence[Any]) -> list[Any]:
        """The results are copies, so the next replay does not overwrite them."""
        for index, copy in self._copies.items():
            _span(copy).copy_(_span(inputs[index]))
        self._graph.replay()
        for index in self._written:
            inputs[index].detach().copy_(self._copies[index])
        results = _copies_of(self._outputs)
        for position, (owner, shift, layout) in self._views.items():
            results[position] = _view(inputs[owner].untyped_storage(), _offset(inputs[owner]) + shift, layout)
        return results


class _Shapes:
    """The calls of a graph that have one set of shapes. The first is eager, and shows which inputs come again."""

    def __init__(self, module: GraphModule) -> None:
        self._module = module
        self._kept: Mapping[int, object] | None = None
        self._capture: _Capture | None = None
        self._falls_back = False

    def __call__(self, inputs: Sequence[Any]) -> Any:
        places = {index: _place(x) for index, x in enumerate(inputs) if isinstance(x, torch.Tensor)}
        if self._kept is None or self._falls_back:
            fallbacks = _C.fallback_counts()
            results = self._module(*inputs)
            self._kept, self._falls_back = dict(places), self._falls_back or _C.fallback_counts() != fallbacks
            return results
        kept = {index: place for index, place in self._kept.items() if places[index] == place}
        if self._capture is None or kept != self._kept:
            self._capture = None  # which frees its memory first
            self._capture, self._kept = _Capture(self._module, inputs, kept), kept
        return self._capture.replay(inputs)


def _signature(value: Any) -> Hashable:
    return (value.shape, value.stride()) if isinstance(value, torch.Tensor) else value


def replayed(module: GraphModule, most_captures: int = MOST_CAPTURES) -> Callable[..., Any]:
    """What cannot be captured runs eagerly, and so do the sets of shapes that come after `most_captures` others."""
    if not _can_be_captured(module):
        return module
    known: dict[Hashable, _Shapes] = {}

    def run(*inputs: Any) -> Any:
        device = next((x.device for x in inputs if isinstance(x, torch.Tensor)), None)
        key = tuple(map(_signature, inputs))
        if device is None or (key not in known and len(known) >= most_captures):
            return module(*inputs)
        with npu.device(device):
            if npu.is_current_stream_capturing():
                return module(*inputs)
            if key not in known:
                known[key] = _Shapes(module)
            return known[key](inputs)

    return run


def compile_with(
    compiler: Callable[[GraphModule, Any], Callable[..., Any]],
    module: GraphModule,
    inputs: Sequence[Any],
    decompositions: Mapping[Any, Any] | None = None,
) -> Any:
    """Splits Dynamo's graph into a forward and a backward one, of ATen's ops, and gives each to `compiler`."""
    backend = aot_autograd(
        fw_compiler=lambda *graph: with_pytorch_results(make_boxed_func(compiler(*graph))),
        keep_inference_input_mutations=True,
        decompositions=dict(decompositions or {}),
    )
    return backend(module, inputs)
