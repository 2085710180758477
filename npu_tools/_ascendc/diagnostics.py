"""Reads a compiler's errors for what the simulator's headers lack."""

from __future__ import annotations

import re

from npu_tools._ascendc import toolchain

# How GCC and Clang say that they do not know a name.
_UNKNOWN_NAME = re.compile(
    r"error: (?:'(\w+)' (?:was not declared|is not a member of 'AscendC|has not been declared|does not name a type)"
    r"|'(\w+)' in namespace 'AscendC[\w:]*' does not name"
    r"|there are no arguments to '(\w+)'"
    r"|[^\n]*AscendC::[^\n]* has no member named '(\w+)'"
    r"|(?:use of undeclared identifier|unknown type name|no (?:member|template|type) named) '(\w+)')"
)
_UNKNOWN_FORM = re.compile(r"error: no matching (?:member )?function for call to '(?:[^(\n]*::)?(\w+)[<(']")
_UNKNOWN_HEADER = re.compile(r"fatal error: '?([^\s:']+)'?(?:: No such file| file not found)")


def gaps_in(output: str) -> list[str]:
    output = output.replace("\N{LEFT SINGLE QUOTATION MARK}", "'").replace("\N{RIGHT SINGLE QUOTATION MARK}", "'")
    names = [match[match.lastindex or 0] for match in _UNKNOWN_NAME.finditer(output)]
    # An unknown name in lower case is most often the kernel's own, or follows from an earlier error.
    gaps = [f"the Ascend C name {name} is not simulated" for name in names if re.match(r"[A-Z]|__|[a-z]+_", name)]
    forms = (name for name in _UNKNOWN_FORM.findall(output) if re.search(rf"\b{name}\b", toolchain.headers()))
    gaps += [f"this form of {name} is not simulated" for name in forms if name[0].isupper()]
    gaps += [f"the header {name} is not simulated" for name in _UNKNOWN_HEADER.findall(output)]
    gaps += re.findall(r"error: [^\n]*?: ([^:\n]* is not simulated[^\n]*)", output)
    if re.search(r"error: [^\n]*\b(?:Matmul\w*|TCubeTiling|REGIST_MATMUL_OBJ)\b", output):
        gaps.insert(0, "the cube unit is not simulated")
    return list(dict.fromkeys(gaps))


def explain(output: str) -> str:
    """The compiler's words, and then which of the names in them are not simulated."""
    if not (gaps := gaps_in(output)):
        return output
    lines = [f"npu simulator: {gap}" for gap in gaps]
    advice = "If it is the kernel's own, look for a misspelling or a missing define."
    return "\n".join([output.rstrip(), *lines, advice])
