"""`vendors/config.ini`, whose `load_priority` line lists vendors. csrc/ascend/vendors.cpp reads it too."""

from __future__ import annotations

import codecs
import re
from pathlib import Path

from npu_tools._errors import UserError

_PRIORITY = re.compile(rb"^[ \t]*load_priority[ \t]*=([^#;\r\n]*)([#;][^\r\n]*)?\r*$", re.MULTILINE | re.IGNORECASE)


def _read(path: Path) -> bytes:
    content = path.read_bytes() if path.exists() else b""
    if b"\0" in content:
        raise UserError(f"{path} is not UTF-8 or ASCII text; save it as UTF-8")
    content = content if b"\n" in content else content.replace(b"\r", b"\n")
    return content.removeprefix(codecs.BOM_UTF8)


def priority(path: Path) -> list[str]:
    line = _PRIORITY.search(_read(path))
    names = line[1].decode(errors="surrogateescape").split(",") if line else []
    return list(dict.fromkeys(filter(None, (name.strip(" \t\"'") for name in names))))


def with_priority(path: Path, vendors: list[str]) -> bytes:
    """The file's new content. torch_npu trims nothing from the line, so a comment on it moves to the line above."""
    content = _read(path)
    line = b"load_priority=" + ",".join(vendors).encode(errors="surrogateescape")
    old = _PRIORITY.search(content)
    if old is None:
        return content + (b"\n" if content and not content.endswith(b"\n") else b"") + line + b"\n"
    return content[: old.start()] + (old[2] + b"\n" if old[2] else b"") + line + (content[old.end() :] or b"\n")
