"""Chapter 5: what `torch.manual_seed`, `fork_rng` and activation checkpointing ask of the device's module."""

import torch
from toy_backend import module

generator = torch.ops.toy_kernels.default_generator()

vars(module).update(
    manual_seed_all=generator.manual_seed,
    get_rng_state=lambda device=None: generator.get_state(),
    set_rng_state=lambda state, device=None: generator.set_state(state),
    _initialized=True,
)
