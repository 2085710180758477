"""What torch_npu needs in order to share tensors and events between the processes of a run."""

from __future__ import annotations

import functools
import os
import subprocess
import sys
from typing import Any

from npu_tools._patch import Hook

_COUNTERS_HOOK = Hook(
    "Under torch_npu, wraps the function that shares a storage",
    "To learn of its file in `/dev/shm`, and remove that however the process ends",
)
_EVENT_HOOK = Hook(
    "Under torch_npu, wraps `Event.from_ipc_handle`",
    "To start the runtime first. It sets a device before `aclInit`, and no source says that a card refuses that",
)
_COUNTERS = 4  # the place of the file's name in what that function gives


@functools.cache
def _remove_after_this_process(name: bytes) -> None:
    """A shell waits for a pipe to close. It has no parent and no variable of the run's, so it is not ended with it."""
    has_ended, _is_alive = os.pipe()
    command = [b"/bin/sh", b"-c", b'exec 3<&0; (read -r line <&3; rm -f -- "$0") &', b"/dev/shm" + name]
    quiet = subprocess.DEVNULL
    subprocess.run(command, stdin=has_ended, stdout=quiet, stderr=quiet, env={}, cwd="/", start_new_session=True)
    os.close(has_ended)


def _remove_counters(bindings: Any) -> None:
    """It counts a tensor's receivers in a file, which it leaves behind if it is killed."""
    share = getattr(bindings, "_share_npu_", None)
    if share is None:
        return

    def share_and_watch(*arguments: Any) -> Any:
        handle = share(*arguments)
        if handle[_COUNTERS]:
            _remove_after_this_process(handle[_COUNTERS])
        return handle

    _COUNTERS_HOOK.patch(bindings, {"_share_npu_": share_and_watch})


def _start_before_opening_events(npu: Any) -> None:
    open_event = vars(npu.Event).get("from_ipc_handle")
    if open_event is None:
        return

    def start_and_open(cls: type, device: Any, handle: bytes) -> Any:
        npu.init()
        return open_event.__func__(cls, device, handle)

    _EVENT_HOOK.patch(npu.Event, {"from_ipc_handle": classmethod(start_and_open)})


def install() -> None:
    """An older torch_npu may lack either."""
    torch_npu = sys.modules["torch_npu"]
    _remove_counters(torch_npu._C)
    _start_before_opening_events(torch_npu.npu)
