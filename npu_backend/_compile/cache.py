"""Keeps what Inductor caches for this backend apart from torch_npu's, and from another version's."""

from __future__ import annotations

import hashlib
import importlib
from pathlib import Path

from npu_tools._patch import after_import


def _extend_the_tag() -> None:
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    config = importlib.import_module("torch.compiler.config")
    config.cache_key_tag += f"npu_backend-{hashlib.sha256(sources).hexdigest()[:16]}"  # type: ignore[attr-defined]


def tag_entries() -> None:
    after_import("torch._inductor.codecache", _extend_the_tag)
