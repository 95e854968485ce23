"""Builds interposer.cpp, once for each toolkit."""

from pathlib import Path

from judge.forms.cache import cached
from judge.forms.cuda.toolchain import CUDART, find_toolkit, host_compiler, run_compiler
from judge.records.errors import JudgeError

_SOURCE = Path(__file__).with_suffix(".cpp")


def build_interposer() -> Path:
    toolkit = find_toolkit()
    command: list[str | Path] = [
        *(host_compiler(), "-std=c++17", "-O1", "-shared", "-fPIC", _SOURCE, "-o", "interposer.so"),
        *(f"-I{toolkit.include}", f"-L{toolkit.lib}", f"-l:{CUDART}", f"-Wl,-rpath,{toolkit.lib}"),
    ]

    def make(workdir: Path) -> None:
        finished = run_compiler(command, workdir, [_SOURCE])
        if finished.returncode:
            raise JudgeError(f"the judge's own C++ does not build: {finished.output}")

    return cached(["interposer", toolkit.identity, _SOURCE.read_bytes()], make) / "interposer.so"
