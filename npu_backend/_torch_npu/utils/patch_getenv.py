"""torch_npu can wrap `os.getenv` to log what is read, and libraries look here to undo that. The alias never does."""

import os

_installed = False
_orig_getenv = os.getenv
