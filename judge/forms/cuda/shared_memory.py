"""Makes each block fill its shared memory first. CUDA promises nothing of what that holds.

Arrays are filled by name, so the part that the driver reserves is left alone on any card.
"""

import re
from dataclasses import dataclass
from string import Template

from judge.forms.cuda.toolchain import INCLUDE

IGNORED = r"""//[^\n]*|/\*.*?\*/|"[^"\n]*\""""
"""Comments and strings."""
_TOKENS = re.compile(
    rf"""{IGNORED}
    |\.(?P<kind>entry|func)\b\s*+(?:\([^()]*+\)\s*+)?(?P<function>[\w$]++)[^{{;]*+\{{
    |(?<!\S)\.shared\s++(?:\.align\s++\d++\s++)?\.[a-z]++(?P<bits>\d{{1,3}})\s++
        (?P<variable>[\w$]++)(?:\[(?P<count>\d{{0,9}})\])?;
    |(?P<brace>[{{}}])
    |(?P<name>[\w$]++)""",
    re.VERBOSE | re.DOTALL,
)


@dataclass
class _Function:
    is_kernel: bool
    line_start: int
    body_start: int
    names: set[str]
    """All that its body mentions."""
    declarations: list[re.Match[str]]
    """Of its own shared variables."""


def fill_shared_memory(ptx: str, byte: int) -> str:
    functions, sizes = _read(ptx)
    target = re.search(r"^\s*\.target\s+sm_(\d+)", ptx, re.MULTILINE)
    # Bulk copies write through another proxy, whose writes only this fence puts after ours.
    fence = "fence.proxy.async.shared::cta;" if target and int(target[1]) >= 90 else ""
    fill = Template((INCLUDE / "fill.ptx").read_text())
    edits = []
    for name, function in functions.items():
        # A kernel must see each variable before it fills it, so the declarations move up.
        moved = "".join(f"\n{declaration[0]}\n" for declaration in function.declarations)
        edits += [(*declaration.span(), "") for declaration in function.declarations]
        if not function.is_kernel:
            edits.append((function.line_start, function.line_start, moved))
            continue
        reached = _reached(name, functions)
        visible = {v: size for v, (size, at) in sizes.items() if at < function.body_start}
        visible |= {own["variable"]: _size(own) for own in function.declarations}
        fills = "".join(
            fill.substitute(variable=variable, size=size, byte=byte)
            for variable, size in visible.items()
            if variable in reached
        )
        code = f"{moved}\n{fills}{fence}\nbar.sync 0;\n" if fills else moved
        edits.append((function.body_start, function.body_start, code))
    pieces, done = [], 0
    for start, end, text in sorted(edits):
        pieces += [ptx[done:start], text]
        done = end
    return "".join(pieces) + ptx[done:]


def _read(ptx: str) -> tuple[dict[str, _Function], dict[str, tuple[str, int]]]:
    """The functions, and the size and place of each variable that is no kernel's own."""
    functions, sizes = {}, {}
    function, depth = None, 0
    for token in _TOKENS.finditer(ptx):
        if token["function"]:
            line_start = ptx.rfind("\n", 0, token.start()) + 1
            function = _Function(token["kind"] == "entry", line_start, token.end(), set(), [])
            functions[token["function"]], depth = function, 1
        elif token["brace"]:
            depth += 1 if token["brace"] == "{" else -1
            function = function if depth > 0 else None
        elif function and token["name"]:
            function.names.add(token["name"])
        elif token["variable"] and depth <= 1:  # Deeper ones are private to some inline PTX.
            if function:
                function.declarations.append(token)
            if not (function and function.is_kernel):
                sizes[token["variable"]] = _size(token), token.start()
    return functions, sizes


def _size(declaration: re.Match[str]) -> str:
    if declaration["count"] == "":
        return "%dynamic_smem_size"
    return str(int(declaration["bits"]) // 8 * int(declaration["count"] or 1))


def _reached(kernel: str, functions: dict[str, _Function]) -> set[str]:
    """A block holds only the variables that its kernel, or a function that it calls, mentions."""
    names, waiting = {kernel}, [kernel]
    while waiting:
        new = functions[waiting.pop()].names - names
        names |= new
        waiting += new & functions.keys()
    return names
