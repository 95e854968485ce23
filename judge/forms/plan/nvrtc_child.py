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
# Patterns for the rest of the host's headers. Those of C++ have no suffix.
_HOST_HEADERS = (
    r"[a-z_]+ (sys|bits|ext|linux|experimental)/.* \w+intrin\.h (alloca|complex|ctype|dirent|dlfcn"
    r"|endian|errno|fcntl|fenv|getopt|iso646|libgen|locale|malloc|memory|omp|pthread|sched|semaphore"
    r"|setjmp|signal|stdalign|stdarg|strings|tgmath|time|uchar|unistd|wchar|wctype)\.h"
)
_INCLUDE = re.compile(r'^[ \t]*+#[ \t]*+include[ \t]*+[<"](\w[\w/.+-]*+)[>"]', re.MULTILINE)
_HEADER_AT_FAULT = re.compile(rb"^/.*\(\d+\): [a-z ]*error|cannot open source file", re.MULTILINE)
_BANNED = b"is not allowed: write the kernels yourself"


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


def _is_for_host(header: str, library: str, options: list[str]) -> bool:
    """Which of the toolkit's headers NVRTC refuses differs between toolkits, so each is tried."""
    if header in HEADERS or ".." in header:
        return False
    if not any(Path(o[2:], header).is_file() for o in options if o.startswith("-I")):
        return bool(re.fullmatch("|".join(_HOST_HEADERS.split()), header))
    alone = Nvrtc(library, f"#include <{header}>".encode())
    return not alone.compile([], options) and _BANNED not in alone.fetch("ProgramLog")


def _without(headers: Collection[str], source: str) -> str:
    """Their namespaces stay, for `using namespace`, and so does every line's number."""

    def replacement(include: re.Match[str]) -> str:
        if include[1] not in headers:
            return include[0]
        library = include[1].partition("/")[0]
        return f"namespace {library} {{}}" if library in ("thrust", "cub") else ""

    return _INCLUDE.sub(replacement, source)


def main() -> None:
    request = json.loads(Path("request.json").read_bytes())
    library, options = request["library"], request["options"]

    def attempt() -> tuple[Nvrtc, bool, bytes]:
        nvrtc = Nvrtc(library, Path("submission.cu").read_bytes())
        return nvrtc, nvrtc.compile(request["names"], options), nvrtc.fetch("ProgramLog")

    nvrtc, accepted, log = attempt()
    # A header that is only included must neither block the file nor hide its real error.
    if not accepted and _HEADER_AT_FAULT.search(log):
        texts = {path: path.read_bytes().decode() for path in Path().glob("submission.*")}
        included = {header for text in texts.values() for header in _INCLUDE.findall(text)}
        if for_host := {header for header in included if _is_for_host(header, library, options)}:
            for path, text in texts.items():
                path.write_bytes(_without(for_host, text).encode())
            nvrtc, accepted, lean_log = attempt()
            needs_header = not accepted and re.search(rb'namespace "\w+" has no member', lean_log)
            log = log if needs_header else lean_log
    sys.stdout.buffer.write(log.rstrip(b"\0"))
    if not accepted:
        sys.exit(REJECTED)
    Path("kernels.cubin").write_bytes(nvrtc.fetch("CUBIN"))
    Path("kernels.ptx").write_bytes(nvrtc.fetch("PTX").rstrip(b"\0"))
    Path("symbols.json").write_text(json.dumps({n: nvrtc.symbol(n) for n in request["names"]}))


if __name__ == "__main__":
    main()
