"""`vendors/config.ini`, whose `load_priority` line lists vendors. csrc/ascend/vendors.cpp reads it too."""

from __future__ import annotations

import codecs
import re
from pathlib import Path

from npu_tools._errors import UserError

_PRIORITY = re.compile(rb"^[ \t]*load_priority[ \t]*=([^#;\r\n]*)([#;][^\r\n]*)?\r*$", re.MULTILINE | re.IGNORECASE)


def _read(path: Path) -> bytes:
    try:
        content = path.read_bytes() if path.exists() else b""
    except OSError as error:
        raise UserError(f"cannot read {path}: {error.strerror}") from None
    if b"\0" in content:
        raise UserError(f"{path} is not UTF-8 or ASCII text; save it as UTF-8")
    content = content if b"\n" in content else content.replace(b"\r", b"\n")
    return content.removeprefix(codecs.BOM_UTF8)


def priority(path: Path) -> list[str]:
    line = _PRIORITY.search(_read(path))
    names = line[1].decode(errors="surrogateescape").split(",") if line else []
    return list(dict.fromkeys(filter(None, (name.strip(" \t\"'") for name in names))))


def _expect_understood(path: Path, content: bytes) -> None:
    """Rewriting the line must not drop a vendor that the file names in some other way."""
    lines = [line for line in content.splitlines() if line.strip() and not line.lstrip().startswith((b"#", b";"))]
    mentions = [i for i, line in enumerate(lines) if re.match(rb"[^=]*load[-_ ]?priority\b", line, re.IGNORECASE)]
    for i in mentions:
        understood = _PRIORITY.fullmatch(lines[i])
        following = lines[i + 1] if i + 1 < len(lines) else b"["
        if i != mentions[0]:
            doubt = "the file has two such lines"
        elif not understood or re.search(rb"\\|[^\s,\"'][ \t]+[^\s,\"']", understood[1]):
            doubt = "it is not of that form"
        elif (understood[2] or b"").startswith(b";") and understood[1].strip() and _names_a_vendor(path, understood[2]):
            doubt = "what follows ';' may be a comment or more vendors"
        elif b"=" not in following and _names_a_vendor(path, b" " + following):
            doubt = "the next line may go on with it"
        else:
            continue
        text = lines[i].decode(errors="replace").strip()
        raise UserError(f"{path} needs one line like load_priority=first,second. It has '{text}', and {doubt}")


def _names_a_vendor(path: Path, text: bytes) -> bool:
    words = re.findall(r"[\w-]{1,64}", text.decode(errors="replace"))
    return any((path.parent / word).is_dir() for word in words) or (not text[1:2].isspace() and text[:1] == b";")


def with_priority(path: Path, vendors: list[str]) -> bytes:
    """The file's new content. torch_npu trims nothing from the line, so a comment on it moves to the line above."""
    content = _read(path)
    _expect_understood(path, content)
    line = b"load_priority=" + ",".join(vendors).encode(errors="surrogateescape")
    old = _PRIORITY.search(content)
    if old is None:
        return content + (b"\n" if content and not content.endswith(b"\n") else b"") + line + b"\n"
    return content[: old.start()] + (old[2] + b"\n" if old[2] else b"") + line + (content[old.end() :] or b"\n")
