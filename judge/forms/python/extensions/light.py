"""The light headers: their bridge to torch, and which sources they serve as torch's own would.

What they lack fails to compile. The danger is the reverse: a source that compiles only because the
thousands of other names in torch's headers are not in its way. So such names are looked for first.
"""

import functools
import json
import re
from pathlib import Path

from judge.forms.cache import cached
from judge.forms.cuda.toolchain import find_toolkit, host_compiler, run_compiler
from judge.forms.python.extensions import commands
from judge.forms.python.extensions.installed import Torch
from judge.forms.python.extensions.names import IDENTIFIER, code_of, read_names
from judge.forms.python.extensions.request import PLAIN_FLAG, Request

HERE = Path(__file__).parent
HEADERS = HERE / "include"
BRIDGE = "libjudge_bridge.so"
TORCH_SECONDS = 600
"""The limit for a compiler that reads torch's own headers."""
MOST_SOURCE_BYTES = 256 << 10
_OWN_FILES = ("bridge.cpp", "census.cu", "names.py")
_QUICKLY = "-ftrack-macro-expansion=0"

_UNSERVED = re.compile(
    r"\busing\s+namespace\s+(?!std\s*;|nvcuda\b|cooperative_groups\b)"
    r"|\bnamespace\s+(?:at|c10|torch|std)\b(?!\s*;)|\b(?:__has_include|judge_light|JUDGE_LIGHT)"
)
_TORCH_INCLUDE = re.compile(r"#\s*include\s*<((?:torch|ATen|c10)/[\w/.]*)")
_WHOLE_HEADERS = ("torch/extension.h", "torch/types.h")
"""Every light header brings all that these do, and torch's other headers bring less."""
_DEFINE = re.compile(r"#\s*(?:define|undef)\b")
_BOUND = re.compile(r'\.def\s*\(\s*"(\w*)"')


@functools.cache
def identity() -> bytes:
    files = (*sorted(HEADERS.rglob("*.h")), *(HERE / name for name in _OWN_FILES))
    return b"\0".join(file.read_bytes() for file in files)


def headers_for(request: Request) -> list[str]:
    words = set(IDENTIFIER.findall(request.code))
    halves = any(re.match(r"half2?$|(?:__|make_|nv_).*(?:half|bfloat16)", word) for word in words)
    wanted = {"STD": "std" in words, "HALF": halves}
    parts = [f"-DJUDGE_LIGHT_WITH_{part}" for part, asked in wanted.items() if asked]
    return [*commands.searching([HEADERS]), *parts]


def objection_to_options(request: Request, torch: Torch) -> str:
    """Why this call must get the stock build; empty if the light one may be tried."""
    if not request.is_python_module:
        return "is_python_module=False"
    if len(request.code) > MOST_SOURCE_BYTES:
        return "its size"
    for flag in request.flags:
        if not (PLAIN_FLAG.fullmatch(flag) or flag == torch.standard):
            return f"the flag {flag}"
    if any(len(b) > len(set(b)) for b in map(_BOUND.findall, request.sources.values())):
        return "overloads in its binding"
    return ""


def objection_to_sources(request: Request, torch: Torch) -> str:
    """The same. The first call waits for the census."""
    if not (names := census(torch)):
        return "this torch's headers"
    objections = (_in_source(code_of(source), names) for source in request.sources.values())
    return next(filter(None, objections), "")


def _in_source(code: str, census: dict[str, frozenset[str]]) -> str:
    if found := _UNSERVED.search(code):
        return f"'{found[0].strip()}'"
    if (first := _TORCH_INCLUDE.search(code)) and first[1] not in _WHOLE_HEADERS:
        return f"including {first[1]} before torch/extension.h"
    if (defined := _DEFINE.search(code)) and _TORCH_INCLUDE.search(code, defined.end()):
        return "a macro that is defined before one of torch's headers"
    names = read_names(code)
    declared, bodies = set().union(*names.declared.values()), " ".join(names.bodies)
    clashes = (set(IDENTIFIER.findall(code)) & census["macros"]) | (declared & census["global"])
    if re.search(r"\busing\s+namespace\s+std\b", code):
        clashes |= declared & census["std"]
    # A call with a tensor also finds torch's function of that name, and so is ambiguous.
    clashes |= {
        name
        for name in declared & census["torch"]
        if re.search(rf"\b{name}\s*\([^()]*\bTensor\b", code)
        and re.search(rf"(?<![\w.:>]){name}\s*\(", bodies)
    }
    return f"the name {min(clashes)}, which torch's headers use too" if clashes else ""


@functools.cache
def census(torch: Torch) -> dict[str, frozenset[str]]:
    """The names that torch's own headers have, and the light ones lack."""

    def make(workdir: Path) -> None:
        both = []
        for headers in (commands.torch_headers(torch), commands.searching([HEADERS])):
            words = [str(find_toolkit().nvcc), torch.standard, *commands.NVCC_FLAGS, *headers]
            words += ["-E", f"-Xcompiler=-dD,-P,{_QUICKLY}", f"{HERE}/census.cu", "-o", "names.ii"]
            if run_compiler(words, workdir, (*torch.headers, HERE), TORCH_SECONDS).returncode:
                (workdir / "names.json").write_text("{}")
                return
            both.append(read_names(code_of((workdir / "names.ii").read_text("latin-1"))))
        (workdir / "names.ii").unlink()
        real, light = both
        census = {
            "macros": real.macros ^ light.macros,
            "global": real.declared[""] - light.declared[""],
            "std": real.declared["std"] - light.declared["std"],
            "torch": real.declared["at"] | real.declared["c10"],
        }
        (workdir / "names.json").write_text(json.dumps(census, default=sorted))

    entry = cached(["names of torch", torch.identity, identity()], make)
    census = json.loads((entry / "names.json").read_bytes())
    return {kind: frozenset(names) for kind, names in census.items()}


def build_bridge(torch: Torch) -> Path | None:
    """None if it does not build with this torch. The cache's entry then holds the log."""
    command = [
        *(str(host_compiler()), torch.standard, "-O1", "-w", "-fPIC", "-shared", "-s", _QUICKLY),
        *("-fno-strict-aliasing", "-fno-lifetime-dse"),  # It takes one class for another.
        *commands.torch_headers(torch),
        *(["-DWITH_CUDA", *commands.searching([find_toolkit().include])] if torch.has_cuda else []),
        *(str(HERE / "bridge.cpp"), *commands.torch_libraries(torch, torch.has_cuda)),
        *(f"-Wl,-soname,{BRIDGE}", "-o", BRIDGE),
    ]

    def make(workdir: Path) -> None:
        finished = run_compiler(command, workdir, (*torch.headers, torch.lib, HERE), TORCH_SECONDS)
        (workdir / "log").write_text(finished.output, "utf-8")

    sources = [file.read_bytes() for file in (HERE / "bridge.cpp", HEADERS / "judge_light.h")]
    flags = [word for word in command if word.startswith("-")]
    bridge = cached(["bridge", torch.identity, *sources, *flags], make) / BRIDGE
    return bridge if bridge.exists() else None
