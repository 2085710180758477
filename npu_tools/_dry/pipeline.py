"""Tells a stage of `torch.distributed.pipelining` the shapes that its neighbours would."""

from __future__ import annotations

import sys
from typing import Any

from npu_tools._dry import letters
from npu_tools._patch import Hook
from npu_tools._simulator import bindings

_HOOK = Hook(
    "Under `--ranks`, replaces how a pipeline's stages exchange their shapes", "The neighbours are not running"
)


def _stages() -> Any:
    return sys.modules["torch.distributed.pipelining.stage"]


def _address(stage: Any, index: int) -> str:
    return f"the outputs of stage {index} of {stage.num_stages}"


def _send(stage: Any, meta: Any, dst_stage: int) -> None:
    if dst_stage > stage.stage_index:
        letters.post(_address(stage, stage.stage_index), meta)


def _inputs(stage: Any) -> Any:
    if stage._user_meta.inputs is not None:
        return _stages()._StageForwardMeta(forward_metas=stage._user_meta.inputs)
    for earlier in reversed(range(stage.stage_index)):
        if meta := letters.fetch(_address(stage, earlier)):
            if earlier != stage.stage_index - 1:
                guess = f"stage {stage.stage_index} was given the shapes that stage {earlier} sends"
                bindings.library().npusimNoteGuess(guess.encode())
            return meta
    raise RuntimeError(
        f"dry run: stage {stage.stage_index} cannot know the shapes of its inputs. Name a rank of an earlier stage "
        "before this one in --rank, give the stage `input_args`, or use a real launcher in place of --ranks"
    )


def _receive(stage: Any, src_stage: int) -> Any:
    if src_stage < stage.stage_index:
        return _inputs(stage)
    gradients = stage._user_meta.output_grads or _stages()._derive_grad_metas(stage._stage_meta.outputs)
    return _stages()._StageBackwardMeta(backward_metas=gradients)


def do_without_neighbours() -> None:
    """Versions of torch that lack these methods send the shapes as objects."""
    if hasattr(_stages().PipelineStage, "_recv_meta"):
        _HOOK.patch(_stages().PipelineStage, {"_send_meta": _send, "_recv_meta": _receive})
