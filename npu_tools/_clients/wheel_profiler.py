"""Lets `torch.profiler` work under torch_npu, whose plug-in for device time needs the toolkit's libmspti.so."""

from __future__ import annotations

import functools
import sys
import warnings
from typing import Any

from npu_tools._patch import Hook

_HOOK = Hook(
    "Under torch_npu, wraps the constructor of torch's profiler",
    "To leave out the device's activity, which torch_npu takes from a library of the toolkit's that is not simulated",
)


def record_only_the_host() -> None:
    profiler = sys.modules["torch.autograd.profiler"]
    construct, activities = profiler.profile.__init__, profiler.ProfilerActivity

    @functools.wraps(construct)
    def construct_for_the_host(profile: Any, *args: Any, **kwargs: Any) -> None:
        construct(profile, *args, **kwargs)
        # A profile that is not enabled has no such attribute.
        if activities.PrivateUse1 in getattr(profile, "kineto_activities", ()):
            warnings.warn("device time is not simulated under torch_npu: only the host's is recorded", stacklevel=2)
            profile.kineto_activities = {activities.CPU}
            profile.profiler_kind = profiler.ProfilerState.KINETO

    _HOOK.patch(profiler.profile, {"__init__": construct_for_the_host})
