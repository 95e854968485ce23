"""Runs NVRTC in a contained process, since `#include` reads files.

In the working directory, request.json and submission.cu become kernels.cubin, kernels.ptx and
symbols.json. The log goes to standard output.
"""

import ctypes
import json
import re
import sys
from collections.abc import Collection
from pathlib import Path

REJECTED = 65
"""The exit code when the source is at fault, rather than the installation."""
_INVALID_OPTION, _COMPILATION = 5, 6  # Of nvrtcResult.

# NVRTC has no standard library. The prelude covers the C headers, and libcu++ the C++ ones.
C_HEADERS = (
    "assert.h float.h inttypes.h limits.h math.h stdbool.h stddef.h stdint.h stdio.h stdlib.h "
    "string.h cstdio"
)
CPP_HEADERS = (
    "array bit cassert cfloat climits cstddef cstdint cstring functional limits "
    "numeric tuple type_traits utility"
)
HEADERS = {
    **dict.fromkeys([*C_HEADERS.split(), "iostream", "device_launch_parameters.h", "cuda.h"], ""),
    **{name: f"#include <cuda/std/{name}>" for name in CPP_HEADERS.split()},
    "cstdlib": "#include <cuda/std/cstddef>",
    "cmath": '#include "judge_min_max.h"',
    "algorithm": '#include "judge_min_max.h"\n#include <cuda/std/__algorithm_>',
    "cub/cub.cuh": '#include "judge_cub.h"',
}
# Patterns for headers that are mostly host code, which NVRTC refuses.
_HOST_HEADERS = (
    r"thrust/.* cub/(device|iterator)/.* cub/util_.* nvtx3/.* nvToolsExt.* cu(rand|fft|sparse).* "
    r"cusolver.* sys/.* (ctype|errno|malloc|memory|stdarg|time|unistd)\.h atomic bitset cctype "
    r"cerrno chrono cinttypes complex cstdarg ctime deque exception [fios]stream iomanip iterator "
    r"list map memory mutex new optional queue random set stack stdexcept string string_view "
    r"thread unordered_(map|set) variant vector"
)
_INCLUDE = re.compile(r'^[ \t]*+#[ \t]*+include[ \t]*+[<"]([\w/.]++)[>"]', re.MULTILINE)


class Nvrtc:
    """Through ctypes: importing the bindings takes longer than compiling a plain kernel."""

    def __init__(self, library: str, source: bytes) -> None:
        self._library = ctypes.CDLL(library)
        self._library.nvrtcGetErrorString.restype = ctypes.c_char_p
        self._program = ctypes.c_void_p()
        contents, names = _strings(HEADERS.values()), _strings(HEADERS)
        self._check(
            self._library.nvrtcCreateProgram(
                ctypes.byref(self._program), source, b"submission.cu", len(names), contents, names
            )
        )

    def compile(self, names: list[str], options: list[str]) -> bool:
        """Says whether the source was accepted."""
        for name in names:
            self._call("AddNameExpression", name.encode())
        status = self._library.nvrtcCompileProgram(self._program, len(options), _strings(options))
        if status not in (_INVALID_OPTION, _COMPILATION):
            self._check(status)
        return not status

    def fetch(self, what: str) -> bytes:
        size = ctypes.c_size_t()
        self._call(f"Get{what}Size", ctypes.byref(size))
        data = ctypes.create_string_buffer(size.value)
        self._call(f"Get{what}", data)
        return data.raw

    def symbol(self, name: str) -> str:
        lowered = ctypes.c_char_p()
        self._call("GetLoweredName", name.encode(), ctypes.byref(lowered))
        return (lowered.value or b"").decode()

    def _call(self, function: str, *arguments: object) -> None:
        self._check(getattr(self._library, f"nvrtc{function}")(self._program, *arguments))

    def _check(self, status: int) -> None:
        if status:
            sys.exit(self._library.nvrtcGetErrorString(status).decode())


def _strings(texts: Collection[str]) -> "ctypes.Array[ctypes.c_char_p]":
    return (ctypes.c_char_p * len(texts))(*(text.encode() for text in texts))


def without_host_headers(source: str) -> str:
    """Their namespaces stay, for `using namespace`, and so does every line's number."""

    def replacement(include: re.Match[str]) -> str:
        if include[1] in HEADERS or not re.fullmatch("|".join(_HOST_HEADERS.split()), include[1]):
            return include[0]
        library = include[1].partition("/")[0]
        return f"namespace {library} {{}}" if library in ("thrust", "cub") else ""

    return _INCLUDE.sub(replacement, source)


def main() -> None:
    request = json.loads(Path("request.json").read_bytes())
    given = {path: path.read_bytes() for path in Path().glob("submission.*")}
    lean = {path: without_host_headers(text.decode()).encode() for path, text in given.items()}
    logs = []
    # A header that is only included must neither block the file nor hide its real error.
    for attempt in [given] if lean == given else [given, lean]:
        for path, text in attempt.items():
            path.write_bytes(text)
        nvrtc = Nvrtc(request["library"], attempt[Path("submission.cu")])
        accepted = nvrtc.compile(request["names"], request["options"])
        logs.append(nvrtc.fetch("ProgramLog").rstrip(b"\0"))
        if accepted:
            break
    needs_header = not accepted and re.search(rb'namespace "\w+" has no member', logs[-1])
    sys.stdout.buffer.write(logs[0 if needs_header else -1])
    if not accepted:
        sys.exit(REJECTED)
    Path("kernels.cubin").write_bytes(nvrtc.fetch("CUBIN"))
    Path("kernels.ptx").write_bytes(nvrtc.fetch("PTX").rstrip(b"\0"))
    Path("symbols.json").write_text(json.dumps({n: nvrtc.symbol(n) for n in request["names"]}))


if __name__ == "__main__":
    main()
