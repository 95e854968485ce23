"""Runs NVRTC in a contained process, since `#include` reads files.

In the working directory, request.json and submission.cu become kernels.cubin, kernels.ptx and
symbols.json. The log goes to standard output.
"""

import json
import sys
from pathlib import Path
from typing import Any

from cuda.bindings import nvrtc

REJECTED = 65
"""The exit code when the source is at fault, rather than the installation."""

# NVRTC has no standard library. The prelude covers the C headers, and libcu++ the C++ ones.
C_HEADERS = "assert.h float.h limits.h math.h stddef.h stdint.h stdio.h stdlib.h string.h cstdio"
CPP_HEADERS = (
    "array bit cassert cfloat climits cmath cstddef cstdint cstdlib cstring functional limits "
    "numeric tuple type_traits utility"
)
HEADERS = {
    **dict.fromkeys([*C_HEADERS.split(), "iostream", "device_launch_parameters.h", "cuda.h"], ""),
    **{name: f"#include <cuda/std/{name}>" for name in CPP_HEADERS.split()},
    "algorithm": "#include <cuda/std/__algorithm_>",
}


def _checked(result: tuple[Any, ...]) -> Any:
    status, *values = result
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS:
        sys.exit(f"NVRTC failed: {status.name}")
    return values[0] if values else None


def _fetch(program: Any, what: str) -> bytes:
    data = b" " * _checked(getattr(nvrtc, f"nvrtcGet{what}Size")(program))
    _checked(getattr(nvrtc, f"nvrtcGet{what}")(program, data))
    return data


def main() -> None:
    request = json.loads(Path("request.json").read_bytes())
    program = _checked(
        nvrtc.nvrtcCreateProgram(
            Path("submission.cu").read_bytes(),
            b"submission.cu",
            len(HEADERS),
            [text.encode() for text in HEADERS.values()],
            [name.encode() for name in HEADERS],
        )
    )
    names = [name.encode() for name in request["names"]]
    for name in names:
        _checked(nvrtc.nvrtcAddNameExpression(program, name))
    options = [option.encode() for option in request["options"]]
    (status,) = nvrtc.nvrtcCompileProgram(program, len(options), options)
    sys.stdout.buffer.write(_fetch(program, "ProgramLog").rstrip(b"\0"))
    if status in (
        nvrtc.nvrtcResult.NVRTC_ERROR_COMPILATION,
        nvrtc.nvrtcResult.NVRTC_ERROR_INVALID_OPTION,
    ):
        sys.exit(REJECTED)
    _checked((status,))
    Path("kernels.cubin").write_bytes(_fetch(program, "CUBIN"))
    Path("kernels.ptx").write_bytes(_fetch(program, "PTX").rstrip(b"\0"))
    symbols = [_checked(nvrtc.nvrtcGetLoweredName(program, name)).decode() for name in names]
    Path("symbols.json").write_text(json.dumps(dict(zip(request["names"], symbols, strict=True))))


if __name__ == "__main__":
    main()
