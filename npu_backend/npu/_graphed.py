"""`make_graphed_callables`: a forward and a backward graph behind an ordinary differentiable call."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.utils import _pytree as pytree

from npu_backend.npu._device import synchronize
from npu_backend.npu.graphs import NPUGraph, graph, graph_pool_handle
from npu_backend.npu.streams import Stream, stream


class _Graphed:
    """The graphs of one callable, and the tensors at whose addresses they work."""

    def __init__(self, function: Callable[..., Any], arguments: tuple[Any, ...], allow_unused: bool) -> None:
        self._function, self._arguments, self._allow_unused = function, arguments, allow_unused
        self._parameters: list[torch.Tensor] = []
        if isinstance(function, torch.nn.Module):
            if function._forward_hooks or function._forward_pre_hooks or function._backward_hooks:
                raise ValueError("a module must have no hooks when it is graphed; they may be added afterwards")
            if any(buffer.requires_grad for buffer in function.buffers()):
                raise ValueError("only the parameters of a graphed module may require gradients, not its buffers")
            self._parameters = list(function.parameters())
        self._given = pytree.tree_leaves(arguments)
        if not all(isinstance(leaf, torch.Tensor) for leaf in self._given):
            raise TypeError("sample_args may hold only tensors")
        self._inputs = [*self._given, *self._parameters]
        self._forward, self._backward = NPUGraph(), NPUGraph()

    def _gradients(self, outputs: Sequence[Any], seeds: Sequence[Any]) -> list[torch.Tensor | None]:
        pairs = [(output, seed) for output, seed in zip(outputs, seeds, strict=True) if seed is not None]
        wanted = [tensor for tensor in self._inputs if tensor.requires_grad]
        if not pairs or not wanted:
            return [None] * len(self._inputs)
        roots, weights = zip(*pairs, strict=True)
        found = iter(torch.autograd.grad(roots, wanted, weights, allow_unused=self._allow_unused))
        return [next(found) if tensor.requires_grad else None for tensor in self._inputs]

    def warm_up(self) -> None:
        outputs = pytree.tree_leaves(self._function(*self._arguments))
        self._gradients(outputs, [torch.zeros_like(output) if output.requires_grad else None for output in outputs])

    def capture_forward(self, pool: tuple[int, int], side: Stream) -> None:
        with graph(self._forward, pool, side):
            self._outputs, self._structure = pytree.tree_flatten(self._function(*self._arguments))

    def capture_backward(self, pool: tuple[int, int], side: Stream) -> None:
        self._seeds = [torch.empty_like(output) if output.requires_grad else None for output in self._outputs]
        with graph(self._backward, pool, side):
            self._input_gradients = self._gradients(self._outputs, self._seeds)
        self._outputs = [output.detach() for output in self._outputs]

    def replay_forward(self, inputs: Sequence[torch.Tensor]) -> tuple[torch.Tensor, ...]:
        for position, (static, given) in enumerate(zip(self._given, inputs, strict=False), 1):
            if (given.shape, given.dtype) != (static.shape, static.dtype):
                raise ValueError(
                    f"tensor {position} is {given.dtype} {list(given.shape)}, "
                    f"but the graph was captured with {static.dtype} {list(static.shape)}"
                )
            if given.data_ptr() != static.data_ptr():
                static.copy_(given)
        self._forward.replay()
        return tuple(output.detach() for output in self._outputs)

    def replay_backward(self, gradients: Sequence[torch.Tensor]) -> tuple[torch.Tensor | None, ...]:
        for seed, gradient in zip(self._seeds, gradients, strict=True):
            if seed is not None and seed.data_ptr() != gradient.data_ptr():
                seed.copy_(gradient)
        self._backward.replay()
        # Autograd would make a gradient that nothing else holds the parameter's own, which the next replay overwrites.
        return tuple(self._input_gradients)

    def __call__(self, *arguments: Any) -> Any:
        given = pytree.tree_leaves(arguments)
        if len(given) != len(self._given):
            raise TypeError(f"{len(given)} tensors were passed, but the graph was captured with {len(self._given)}")
        return pytree.tree_unflatten(_Replay.apply(self, *given, *self._parameters), self._structure)

    def install(self) -> Callable[..., Any]:
        """A module keeps its own forward for the mode, training or evaluation, that was not captured."""
        module = self._function
        if not isinstance(module, torch.nn.Module):
            return self
        training, eager = module.training, module.forward

        def forward(*arguments: Any, **options: Any) -> Any:
            chosen = self if module.training == training else eager
            return chosen(*arguments, **options)

        module.forward = forward
        return module


class _Replay(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, graphed: _Graphed, *inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
        context.graphed = graphed
        return graphed.replay_forward(inputs)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(context: Any, *gradients: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        return (None, *context.graphed.replay_backward(gradients))


def make_graphed_callables(
    callables: Any,
    sample_args: tuple[Any, ...],
    num_warmup_iters: int = 3,
    allow_unused_input: bool = False,
    pool: tuple[int, int] | None = None,
) -> Any:
    """As `torch.cuda.make_graphed_callables`. Several callables must later run in the order in which they are given."""
    if torch.is_autocast_enabled("npu") and torch.is_autocast_cache_enabled():
        raise RuntimeError("make_graphed_callables cannot use autocast's cache: pass cache_enabled=False to autocast")
    several = isinstance(callables, tuple)
    pairs = zip(callables, sample_args, strict=True) if several else [(callables, sample_args)]
    all_graphed = [_Graphed(function, arguments, allow_unused_input) for function, arguments in pairs]
    pool, side = pool or graph_pool_handle(), Stream()
    synchronize()
    with stream(side):
        for graphed in all_graphed * num_warmup_iters:
            graphed.warm_up()
    # They share a pool, so they are captured in the order in which they will run.
    for graphed in all_graphed:
        graphed.capture_forward(pool, side)
    for graphed in reversed(all_graphed):
        graphed.capture_backward(pool, side)
    results = tuple(graphed.install() for graphed in all_graphed)
    return results if several else results[0]
