"""The backend that captures each traced graph, and replays it."""

from __future__ import annotations

import logging
from collections.abc import Callable, Mapping
from typing import Any

from . import _compiler
from ._options import Options, each, off, unset

logger = logging.getLogger("npugraph_ex")

_DEFAULTS = {
    "mode": "npugraph_ex",
    "capture_limit": 64,
    "capture_error_mode": "global",
    "data_dump_stage": "optimized",
    "data_dump_dir": "./",
    **each("clone_input inplace_pass input_inplace_pass pattern_fusion_pass remove_cat_ops remove_noop_ops", True),
    "reuse_graph_pool_in_same_fx": True,
    **off("clone_output deadlock_check disable_static_kernel_compile_cache dump_tensor_data force_eager"),
    **off("force_recapture frozen_parameter record_statistics_debug_info static_kernel_compile super_kernel_optimize"),
    **off("unsafe_skip_npugraph_capture_validation"),
    **unset("post_grad_custom_post_pass post_grad_custom_pre_pass super_kernel_debug_options use_graph_pool"),
    **unset("super_kernel_optimize_options _vllm_aclnn_static_kernel_sym_index _vllm_aclnn_static_kernel_sym_range"),
}


class CompilerConfig(Options):
    def __init__(self) -> None:
        super().__init__(_DEFAULTS)


def get_compiler(compiler_config: CompilerConfig | None = None) -> Callable[..., Any]:
    config = compiler_config or CompilerConfig()

    def compile(graph: Any, inputs: Any) -> Callable[..., Any]:
        dumps = ["npugraph_ex.dump_tensor_data"] if config.dump_tensor_data else []
        plan = _compiler.Plan(False, bool(config.force_eager), int(config.capture_limit.value), dumps)
        return _compiler.compile_graph(plan, config, graph, inputs)

    return compile


def get_npu_backend(
    *, compiler_config: CompilerConfig | None = None, custom_decompositions: Mapping[Any, Any] | None = None
) -> Callable[..., Any]:
    config = compiler_config or CompilerConfig()
    return _compiler.backend(get_compiler(config), config.__setattr__, custom_decompositions)


_SUBMODULES: dict[str, dict[str, Any]] = {
    "configs": {},
    "configs.compiler_config": {"CompilerConfig": CompilerConfig},
    "inference": {"cache_compile": _compiler.cache_compile_with(get_npu_backend)},
    "scope": {"limit_core_num": _compiler.hint},
}
