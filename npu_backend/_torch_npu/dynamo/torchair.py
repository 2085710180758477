"""torchair. Its default mode needs the toolkit's graph engine (GE), so there the traced graph runs eagerly."""

from __future__ import annotations

import functools
import logging
import operator
from collections.abc import Callable, Mapping
from typing import Any

import torch

from . import _compiler, npugraph_ex
from ._options import Options, off, unset

logger = logging.getLogger("torchair")

_MODES = ("max-autotune", "reduce-overhead", "npugraph_ex")
_DEFAULTS = unset("post_grad_custom_pre_pass post_grad_custom_post_pass") | {
    "mode": _MODES[0],
    "aclgraph_config": unset("use_custom_pool"),
    "aoe_config": unset("aoe_mode aoe_config_file") | {"work_path": "./"},
    "debug": off("run_eagerly deadlock_check")
    | {
        "graph_dump": unset("type path"),
        "data_dump": unset("type path filter"),
        "fx_summary": unset("type path") | {"skip_compile": True},
        "aclgraph": {"static_capture_size_limit": 64, "clone_input": True, "remove_cat_ops": True}
        | off("disable_reinplace_inplaceable_ops_pass disable_reinplace_input_mutated_ops_pass")
        | off("disable_mempool_reuse_in_same_fx enable_output_clone"),
    },
    "dump_config": off("enable_dump quant_dumpable")
    | unset("dump_path dump_mode dump_step dump_layer dump_data dump_config_path data_dump_stage"),
    "experimental_config": off("cc_parallel_enable memory_efficiency frozen_parameter npu_fx_pass enable_ref_data")
    | off("aot_config_enable_joint_graph aot_config_output_loss_index tiling_schedule_optimize")
    | {
        "keep_inference_input_mutations": True,
        "enable_view_optimize": True,
        "remove_noop_ops": True,
        "pattern_fusion_pass": True,
        "static_model_ops_lower_limit": None,
        "jit_compile": "auto",
        "topology_sorting_strategy": "DFS",
        "aclgraph": off("_aclnn_static_shape_kernel _super_kernel_optimize")
        | unset("_aclnn_static_shape_kernel_build_dir _aclnn_static_shape_kernel_sym_value_range")
        | unset("_aclnn_static_shape_kernel_sym_index _super_kernel_optimize_options _super_kernel_debug_options"),
    },
    "export": off("export_mode")
    | unset("export_path_dir export_name weight_name inputs_name")
    | {"experimental": off("enable_record_nn_module_stack auto_atc_config_generated enable_lite_export")},
    "fusion_config": unset("fusion_switch_file"),
    "ge_config": off("enable_single_stream")
    | unset("oo_level oo_constant_folding oo_dead_code_elimination export_compile_stat aicore_num")
    | unset("optimization_switch multistream_parallel_mode"),
    "inference_config": {"dynamic_gears_merge_policy": "zip"},
}
_DUMPS = (
    "debug.graph_dump.type",
    "debug.data_dump.type",
    "debug.fx_summary.type",
    "dump_config.enable_dump",
    "export.export_mode",
)
# `torch.compile(options=...)` takes npugraph_ex's names. The others change only a card's speed.
_OPTIONS = {
    "force_eager": "debug.run_eagerly",
    "capture_limit": "debug.aclgraph.static_capture_size_limit",
    "dump_tensor_data": "dump_config.enable_dump",
    "post_grad_custom_pre_pass": "post_grad_custom_pre_pass",
    "post_grad_custom_post_pass": "post_grad_custom_post_pass",
}


class CompilerConfig(Options):
    def __init__(self) -> None:
        super().__init__(_DEFAULTS)

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "mode" and value not in _MODES:
            raise ValueError(f"mode is {value!r}; it accepts {', '.join(_MODES)}")
        super().__setattr__(name, value)


def _set_option(config: CompilerConfig, name: str, value: Any) -> None:
    setattr(npugraph_ex.CompilerConfig(), name, value)  # which refuses a name that it lacks
    if name in _OPTIONS:
        operator.attrgetter(_OPTIONS[name])(config).value = value


def get_compiler(compiler_config: CompilerConfig | None = None) -> Callable[..., Any]:
    config = compiler_config or CompilerConfig()

    def compile(graph: Any, inputs: Any) -> Callable[..., Any]:
        plan = _compiler.Plan(
            needs_the_engine=config.mode.value == "max-autotune",
            is_eager=bool(config.debug.run_eagerly),
            most_captures=int(config.debug.aclgraph.static_capture_size_limit.value),
            dumps=[f"torchair.{name}" for name in _DUMPS if operator.attrgetter(name)(config)],
        )
        return _compiler.compile_graph(plan, config, graph, inputs)

    return compile


def get_npu_backend(
    *, compiler_config: CompilerConfig | None = None, custom_decompositions: Mapping[Any, Any] | None = None
) -> Callable[..., Any]:
    config = compiler_config or CompilerConfig()
    return _compiler.backend(get_compiler(config), functools.partial(_set_option, config), custom_decompositions)


def register_fx_node_ge_converter(aten_op: object) -> Callable[[Any], Any]:
    """No graph is converted, so a converter is never called."""
    return lambda converter: converter


def patch_for_hcom() -> None:
    """Dynamo traces collectives without it."""


def use_internal_format_weight(model: torch.nn.Module) -> None:
    """The alias keeps every tensor in the base format."""


def _npu_wait_tensor(self: torch.Tensor, dependency: torch.Tensor) -> torch.Tensor:
    """There is one stream, so `dependency` is ready."""
    return self


def _set_dim_gears(t: torch.Tensor, dim_gears: Mapping[int, list[int]]) -> None:
    """The engine builds a graph for each size that is listed. Here one graph serves all."""
    for dim in dim_gears:
        torch._dynamo.maybe_mark_dynamic(t, dim)


_SUBMODULES: dict[str, dict[str, Any]] = {
    "configs": {},
    "configs.compiler_config": {"CompilerConfig": CompilerConfig},
    # What a converter's definition names. Its body is never run.
    "ge": {name: type(name, (), {}) for name in ("Tensor", "TensorSpec", "DataType", "Format")},
    "inference": {"cache_compile": _compiler.cache_compile_with(get_npu_backend), "set_dim_gears": _set_dim_gears},
    "scope": {"npu_wait_tensor": _npu_wait_tensor}
    | dict.fromkeys(("npu_stream_switch", "super_kernel", "limit_core_num"), _compiler.hint),
}
