"""Answers from the chip's profile. The names are those that Liger-Kernel and flash-linear-attention use."""

from npu_tools._findings.process import note_gap
from npu_tools._simulator import chips

_chosen: chips.Chip | None = None


def set_current_compile_soc_info(soc_version: str, *options: object, **more_options: object) -> None:
    """Later questions are about this SoC, and not the simulator's own."""
    global _chosen
    found = chips.find(soc_version.removesuffix(" (simulated)"))  # as the alias names a device
    if found is None:
        raise ValueError(f"no profile has the SoC {soc_version!r}: `npu-backend chips` lists those that are known")
    _chosen = found[0]


def get_soc_spec(key: str) -> int:
    if key != "UB_SIZE":
        raise NotImplementedError(note_gap(f"tbe.common.platform.get_soc_spec({key!r}) is not simulated"))
    chip = _chosen or chips.present()
    if chip.buffer_bytes is None:
        raise NotImplementedError(note_gap(f"the on-chip buffer of a {chip.name} is not simulated: no size is known"))
    return chip.buffer_bytes
