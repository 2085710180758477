"""Lets transformers' `from_pretrained` go on without the weights. It then loads unknown ones as it would real ones."""

from __future__ import annotations

import functools
import inspect
import os
import sys
from collections.abc import Callable
from typing import Any

import torch

from npu_tools._dry import host
from npu_tools._patch import Hook
from npu_tools._simulator import bindings

_HOOK = Hook(
    "In a dry run, wraps the functions with which transformers finds and loads a checkpoint",
    "To need only a `config.json`, and to download no weights",
)
_NO_FILE = "weights that a dry run makes up.safetensors"
_GIT_LFS_POINTER = b"version https://git-lfs"


def _is_on_disk(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return file.read(len(_GIT_LFS_POINTER)) != _GIT_LFS_POINTER


def _is_made_up(given: dict[str, Any]) -> bool:
    return (given.get("checkpoint_files") or [None])[0] == _NO_FILE


def _find(find: Callable[..., Any], given: dict[str, Any]) -> Any:
    if given.get("gguf_file") or given["pretrained_model_name_or_path"] is None:
        return find(**given)
    if "download_kwargs" in given:
        given["download_kwargs"] = {**given["download_kwargs"], "local_files_only": True, "force_download": False}
    try:
        files, index = find(**given)
    except OSError:
        return [_NO_FILE], None
    return (files, index) if all(map(_is_on_disk, files)) else ([_NO_FILE], None)


def _choose_dtype(choose: Callable[..., Any], given: dict[str, Any]) -> Any:
    if _is_made_up(given) and given["dtype"] == "auto" and getattr(given["config"], "dtype", None) is None:
        bindings.library().npusimNoteGuess(b"the config.json names no dtype, so the weights were taken for float32")
        given["dtype"] = torch.float32
    return choose(**given)


def _load(load: Callable[..., Any], given: dict[str, Any]) -> Any:
    if _is_made_up(given):
        bindings.library().npusimNoteGuess(b"the model's weights are not on disk, and were made up")
        model = given["model"]
        tied = getattr(model, "all_tied_weights_keys", ())
        # ZeRO-3 has emptied the parameters already.
        given["state_dict"] = {
            name: host.unknown(getattr(tensor, "ds_shape", tensor.shape), tensor.dtype)
            for name, tensor in model.state_dict(keep_vars=True).items()
            if isinstance(tensor, torch.Tensor) and name not in tied
        }
        given["checkpoint_files"] = None
    return load(**given)


def _around(function: Callable[..., Any], wrapper: Callable[..., Any]) -> Callable[..., Any]:
    """The wrapper is given the function, and its arguments by name."""

    @functools.wraps(function)
    def wrapped(*args: Any, **kwargs: Any) -> Any:
        return wrapper(function, dict(inspect.signature(function).bind(*args, **kwargs).arguments))

    return wrapped


def do_without() -> None:
    """Before version 5, transformers loads in another way, and needs its files."""
    module = sys.modules["transformers.modeling_utils"]
    if not hasattr(module, "convert_and_load_state_dict_in_model"):
        return
    wrappers = {"_get_resolved_checkpoint_files": _find, "_get_dtype": _choose_dtype}
    _HOOK.patch(module, {name: _around(getattr(module, name), wrapper) for name, wrapper in wrappers.items()})
    load = _around(module.PreTrainedModel._load_pretrained_model, _load)
    _HOOK.patch(module.PreTrainedModel, {"_load_pretrained_model": staticmethod(load)})
