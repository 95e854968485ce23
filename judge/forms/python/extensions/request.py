"""One call of `load_inline` or `load`, as the sources and flags that torch makes of it."""

import hashlib
import os
import re
import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

CPP, CUDA = "main.cpp", "cuda.cu"
BUILDERS = ("load_inline", "load")
ARCHITECTURES = "TORCH_CUDA_ARCH_LIST"

# These change the code that is made, but not whether torch's headers compile.
PLAIN_FLAG = re.compile(
    r"-O[0-3s]?|-Ofast|-[gw]|-Wall|-Wno-[\w-]+|-l(?:cudart|m)|-f(?:PIC|fast-math|unroll-loops)"
    r"|-m(?:arch|tune)=\w+|--?(?:use_fast_math|lineinfo|restrict|extra-device-vectorization)"
    r"|--?(?:expt-relaxed-constexpr|(?:expt-)?extended-lambda|generate-line-info)"
    r"|--?(?:ftz|prec-div|prec-sqrt|fmad|maxrregcount|arch|gpu-architecture|threads)(?:=\w+)?"
    r"|(?:--?gencode=)?arch=\w+,code=\w+|--?gencode|sm_\w+|\d+"
    r"|(?:-Xptxas|--ptxas-options)(?:=[\w,=-]+)?|-v|-U__CUDA_NO_\w+"
)
_OTHER_FLAG = re.compile(
    r"-[DU]\w+(?:=[\w.+-]*)?|-std=c\+\+\d+|-l\w+|-W(?:error|extra)|-m(?:avx|sse|fma)\w*"
    r"|-Xcompiler|--compiler-options|-fopenmp"
)
_OTHER_VARIABLES = (
    *("CC", "CXX", "PATH", "CPATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"),
    *("PYTORCH_NVCC", "NVCC_APPEND_FLAGS", "NVCC_PREPEND_FLAGS"),
)
_ARCHITECTURE = re.compile(r"(\d+)\.(\da?)(\+PTX)?")
_OWN_FILE = re.compile(r'#\s*include\s*(?:"|<[/.])')
_NAMED_MODULE = re.compile(r"PyInit_|PYBIND11_MODULE\s*+\(\s*+(?!TORCH_EXTENSION_NAME\b)")


class Request(msgspec.Struct, frozen=True):
    name: str
    """Made from the content, unless a source spells it. So another name costs no other build."""
    cpp: str
    cuda: str
    """Either may be empty."""
    cflags: tuple[str, ...]
    cuda_cflags: tuple[str, ...]
    ldflags: tuple[str, ...]
    with_cuda: bool
    is_python_module: bool
    gencode: tuple[str, ...] = ()
    """For the architectures that the file has asked for. Without any, the build is for the card."""

    @property
    def key(self) -> str:
        return hashlib.sha256(msgspec.json.encode(self)).hexdigest()

    @property
    def sources(self) -> dict[str, str]:
        return {file: text for file, text in ((CPP, self.cpp), (CUDA, self.cuda)) if text}

    @property
    def code(self) -> str:
        return f"{self.cpp}\n{self.cuda}"

    @property
    def flags(self) -> tuple[str, ...]:
        return (*self.cflags, *self.cuda_cflags, *self.ldflags, *self.gencode)

    @property
    def is_self_contained(self) -> bool:
        """Whether its build reads no other file of the user's, and runs no program of theirs."""
        named = self.name.isidentifier() and self.name.isascii()
        known = all(PLAIN_FLAG.fullmatch(f) or _OTHER_FLAG.fullmatch(f) for f in self.flags)
        return bool(named and known and self.sources) and not _OWN_FILE.search(self.code)


class Extension(msgspec.Struct, frozen=True):
    """What came of a request."""

    library: bytes = b""
    """Empty after a failure, and where torch has no CUDA to link with."""
    bridge: bytes = b""
    """What a light build needs loaded first."""
    failure: str = ""
    log: str = ""


def may_build(text: str) -> bool:
    return "cpp_extension" in text


def request_of(
    builder: str, args: Sequence[Any], kwargs: Mapping[str, Any], before: Mapping[str, str]
) -> Request | None:
    """None for a call that only torch can serve, or refuse: one that reads other files, say.

    `before` is the environment as the file found it.
    """
    if any(os.environ.get(name) != before.get(name) for name in _OTHER_VARIABLES):
        return None
    try:
        request = (_inline if builder == "load_inline" else _from_files)(*args, **kwargs)
        if (asked := os.environ.get(ARCHITECTURES)) != before.get(ARCHITECTURES):
            request = msgspec.structs.replace(request, gencode=_gencode(asked or "native"))
        content = msgspec.structs.replace(request, name="").key
        if not request.is_self_contained:
            return None
    except (TypeError, ValueError, AttributeError, OSError):
        return None
    name = request.name if _NAMED_MODULE.search(request.code) else f"extension_{content[:16]}"
    return msgspec.structs.replace(request, name=name)


def _inline(
    name: str,
    cpp_sources: str | list[str],
    cuda_sources: str | list[str] | None = None,
    *,
    functions: str | list[str] | dict[str, str] | None = None,
    with_pytorch_error_handling: bool = True,
    no_implicit_headers: bool = False,
    use_pch: object = False,
    **options: Any,
) -> Request:
    cpp, cuda = _pieces(cpp_sources), _pieces(cuda_sources or [])
    if not no_implicit_headers:
        cpp.insert(0, "#include <torch/extension.h>")
        headers = ("torch/types.h", "cuda.h", "cuda_runtime.h") if cuda else ()
        cuda[:0] = [f"#include <{header}>" for header in headers]
    if functions is not None:
        named = functions if isinstance(functions, dict) else {f: f for f in _pieces(functions)}
        bound = "torch::wrap_pybind_function({})" if with_pytorch_error_handling else "{}"
        cpp.append("PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {")
        cpp += [f'm.def("{f}", {bound.format(f)}, "{doc}");' for f, doc in named.items()]
        cpp.append("}")
    return _request(name, "\n".join(cpp), "\n".join(cuda), **options)


def _from_files(name: str, sources: str | list[str], **options: Any) -> Request:
    paths = [Path(source) for source in _pieces(sources)]
    texts = {path.suffix: path.read_text("utf-8") for path in paths}
    if len(texts) < len(paths) or texts.keys() - {".cpp", ".cu"}:
        raise ValueError
    return _request(name, texts.get(".cpp", ""), texts.get(".cu", ""), **options)


def _request(
    name: str,
    cpp: str,
    cuda: str,
    /,
    *,
    extra_cflags: list[str] | None = None,
    extra_cuda_cflags: list[str] | None = None,
    extra_ldflags: list[str] | None = None,
    extra_include_paths: list[str] | None = None,
    with_cuda: bool | None = None,
    is_python_module: bool = True,
    build_directory: object = None,
    verbose: object = False,
    keep_intermediates: object = True,
) -> Request:
    if extra_include_paths or (cuda and with_cuda is False):
        raise ValueError
    flags = (_words(extra_cflags), _words(extra_cuda_cflags), _words(extra_ldflags))
    return Request(name, cpp, cuda, *flags, bool(cuda or with_cuda), bool(is_python_module))


def _pieces(sources: str | list[str]) -> list[str]:
    return [sources] if isinstance(sources, str) else list.copy(sources)


def _words(flags: list[str] | None) -> tuple[str, ...]:
    """torch hands them to a shell."""
    return tuple(shlex.split(" ".join(list.copy(flags or []))))


def _gencode(architectures: str) -> tuple[str, ...]:
    flags = set()
    for written in () if architectures == "native" else re.split("[; ]", architectures):
        if not (found := _ARCHITECTURE.fullmatch(written)):
            raise ValueError
        number = found[1] + found[2]
        kinds = ("sm", "compute") if found[3] else ("sm",)
        flags |= {f"-gencode=arch=compute_{number},code={kind}_{number}" for kind in kinds}
    return tuple(sorted(flags))
