"""The commands of torch's `load_inline`. A light build changes only the headers and libraries."""

from collections.abc import Sequence
from pathlib import Path

from judge.forms.cuda.toolchain import find_toolkit, host_compiler
from judge.forms.form import Target
from judge.forms.python.extensions.installed import Torch
from judge.forms.python.extensions.request import CPP, CUDA, Request

LIBRARY = "extension.so"
NVCC_FLAGS = (
    "-D__CUDA_NO_HALF_OPERATORS__",
    "-D__CUDA_NO_HALF_CONVERSIONS__",
    "-D__CUDA_NO_BFLOAT16_CONVERSIONS__",
    "-D__CUDA_NO_HALF2_OPERATORS__",
    "--expt-relaxed-constexpr",
)


def searching(folders: Sequence[Path]) -> list[str]:
    return [word for folder in folders for word in ("-isystem", str(folder))]


def torch_headers(torch: Torch) -> list[str]:
    """A torch for the CPU has the headers for CUDA too, but for one that its build generates."""
    lacking = [] if torch.has_cuda else ["-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE"]
    return [*searching(torch.headers), *lacking]


def torch_libraries(torch: Torch, with_cuda: bool) -> list[str]:
    names = ("c10", "c10_cuda", "torch_cpu", "torch_cuda", "torch", "torch_python")
    return [f"-L{torch.lib}", *(f"-l{name}" for name in names if with_cuda or "cuda" not in name)]


def compile_commands(
    request: Request, torch: Torch, target: Target, headers: Sequence[str]
) -> dict[str, list[str]]:
    """By source file. Each makes an object of that name with `.o` added."""
    toolkit = find_toolkit()
    common = [f"-DTORCH_EXTENSION_NAME={request.name}", "-DTORCH_API_INCLUDE_EXTENSION_H", *headers]
    common += searching([toolkit.include] if request.with_cuda else [])
    flags = request.cuda_cflags
    for_card = f"-gencode=arch={target.virtual_architecture},code={target.architecture}"
    commands = {
        CPP: [str(host_compiler()), *common, "-fPIC", torch.standard, *request.cflags],
        CUDA: [
            *(str(toolkit.nvcc), *common, *NVCC_FLAGS),
            *([] if any("arch" in flag for flag in flags) else request.gencode or [for_card]),
            *("--compiler-options", "-fPIC", "-Xptxas=-v", *flags),
            *([] if any(flag.startswith("-std=") for flag in flags) else [torch.standard]),
        ],
    }
    return {file: [*commands[file], "-c", file, "-o", f"{file}.o"] for file in request.sources}


def link_command(request: Request, libraries: Sequence[str]) -> list[str]:
    lib = find_toolkit().lib
    objects = [f"{file}.o" for file in request.sources]
    cuda = [f"-L{lib}", f"-Wl,-rpath,{lib}", "-lcudart"] if request.with_cuda else []
    flags = (_versioned(flag, lib) for flag in (*request.ldflags, *libraries, *cuda))
    return [str(host_compiler()), *objects, "-shared", *flags, "-o", LIBRARY]


def _versioned(flag: str, lib: Path) -> str:
    """The toolkit from PyPI has libcudart.so.13, and no libcudart.so."""
    name = flag.removeprefix("-l")
    found = sorted(lib.glob(f"lib{name}.so*")) if name != flag and name.isalnum() else []
    return f"-l:{found[0].name}" if found else flag
