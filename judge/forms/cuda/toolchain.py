"""Finds the compilers, and runs them contained."""

import functools
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from judge.forms.cache import cached
from judge.forms.form import Target
from judge.records.errors import CompileError, JudgeError
from judge.sandbox import Cap, Finished, Policy, killed_from_outside, run

INCLUDE = Path(__file__).parent / "include"
_INTERPOSER = Path(__file__).with_name("interposer.cpp")
COMPILE_SECONDS = 120
CUDART = "libcudart.so.13"
TOOLKIT_FIX = "pip install 'cuda-toolkit[nvcc,nvvm,crt,cccl,cudart,nvrtc]>=13.0.1,<13.1'"
_CANNOT_RUN = (126, 127)
"""The shell's and the loader's exit codes, which nvcc passes on."""
HOST_COMPILER_FIX = "install g++ (on Debian or Ubuntu: apt-get install g++)"


@dataclass(frozen=True)
class Toolkit:
    root: Path
    lib: Path

    @property
    def nvcc(self) -> Path:
        return self.root / "bin" / "nvcc"

    @property
    def include(self) -> Path:
        return self.root / "include"

    @functools.cached_property
    def identity(self) -> str:
        """Changes when the toolkit or the judge's own headers do; part of every cache key."""
        files = [self.nvcc, *sorted(INCLUDE.rglob("*.h*"))]
        return repr([(str(file), file.stat().st_size, file.stat().st_mtime_ns) for file in files])


def _toolkit_roots() -> Iterator[Path]:
    """PyPI's first: its version is the one that the installed NVRTC and torch agree with."""
    yield from (Path(entry) / "nvidia" / "cu13" for entry in sys.path)
    yield from (Path(os.environ[name]) for name in ("CUDA_HOME", "CUDA_PATH") if name in os.environ)
    if nvcc := shutil.which("nvcc"):
        yield Path(nvcc).resolve().parents[1]
    yield Path("/usr/local/cuda")


@functools.cache
def find_toolkit() -> Toolkit:
    for root in map(Path.resolve, _toolkit_roots()):
        for toolkit in (Toolkit(root, root / "lib"), Toolkit(root, root / "lib64")):
            if toolkit.nvcc.is_file() and (toolkit.lib / CUDART).is_file():
                return toolkit
    raise JudgeError(f"no CUDA 13 compiler was found; {TOOLKIT_FIX}")


@functools.cache
def find_nvrtc() -> Path:
    """The toolkit's own, or else the one that came with torch."""
    for lib in (find_toolkit().lib, *(root / "lib" for root in _toolkit_roots())):
        if (library := lib / "libnvrtc.so.13").is_file():
            return library.resolve()
    raise JudgeError(f"NVRTC 13 was not found; {TOOLKIT_FIX}")


def nvcc_command(target: Target) -> list[str]:
    gencode = f"-gencode=arch={target.virtual_architecture},code={target.architecture}"
    return [str(find_toolkit().nvcc), gencode, "-lineinfo"]


def host_compiler() -> Path:
    if not (compiler := shutil.which("g++")):
        raise JudgeError(f"no C++ compiler was found; {HOST_COMPILER_FIX}")
    return Path(compiler)


def compiler_files() -> list[Path]:
    prefix = host_compiler().resolve().parents[1]
    return [find_toolkit().root, *(prefix / part for part in ("bin", "include", "lib", "libexec"))]


def run_compiler(
    argv: Sequence[str | Path], workdir: Path, readable: Sequence[Path] = (), seconds: int = 0
) -> Finished:
    """Runs nvcc or g++ in `workdir`, able to read only the toolchain and `readable`."""
    policy = Policy(workdir, (*compiler_files(), INCLUDE, *readable))
    search_path = f"{host_compiler().parent}:/usr/bin:/bin"
    return run_contained(argv, policy, {"PATH": search_path}, seconds)


def run_contained(
    argv: Sequence[str | Path], policy: Policy, env: dict[str, str], seconds: int = 0
) -> Finished:
    """A cap that the source makes the compiler pass is its error; a kill or a full disk is ours."""
    policy, seconds = replace(policy, compiler=True), seconds or COMPILE_SECONDS
    finished = run(list(map(str, argv)), policy, seconds, {**env, "LC_ALL": "C"})
    if finished.exceeded is Cap.TIME:
        raise CompileError(f"compiling took longer than the limit of {seconds} s")
    if finished.exceeded is not None:
        what = finished.exceeded.noun
        raise CompileError(f"compiling passed the limit on {what}", finished.output)
    if killed := killed_from_outside("the compiler", finished.returncode):
        raise killed
    if finished.returncode in _CANNOT_RUN:
        cause = finished.output.strip().rpartition("\n")[2]
        raise JudgeError(f"a part of the compiler does not run ({cause}); try `judge doctor`")
    if finished.returncode and shutil.disk_usage(policy.workdir).free < 2**24:
        raise JudgeError(f"the disk that holds {policy.workdir.parent} is full")
    return finished


def build_interposer() -> Path:
    toolkit = find_toolkit()
    command: list[str | Path] = [
        *(host_compiler(), "-std=c++17", "-O1", "-shared", "-fPIC"),
        *(_INTERPOSER, "-o", "interposer.so"),
        *(f"-I{toolkit.include}", f"-L{toolkit.lib}", f"-l:{CUDART}", f"-Wl,-rpath,{toolkit.lib}"),
    ]

    def make(workdir: Path) -> None:
        finished = run_compiler(command, workdir, [_INTERPOSER])
        if finished.returncode:
            raise JudgeError(f"the judge's own C++ does not build: {finished.output}")

    return (
        cached(["interposer", toolkit.identity, _INTERPOSER.read_bytes()], make) / "interposer.so"
    )
