"""A second build whose warps pause at random, which CUDA permits and only a race can notice.

The pauses go into the PTX, so they follow barriers written in inline PTX too, and reach a
kernel's entry, which no macro can. The same build fills each block's shared memory.
"""

import functools
import re
from pathlib import Path

from judge.challenge.signature import POISON
from judge.forms.cache import cached
from judge.forms.cuda.shared_memory import IGNORED, fill_shared_memory
from judge.forms.cuda.toolchain import INCLUDE, find_toolkit, nvcc_command, run_compiler
from judge.forms.form import CudaProgram, Target
from judge.records.errors import CompileError, Skip

_SITES = re.compile(
    rf"""(?P<ignored>{IGNORED})
    |\.entry\b[^{{;]*\{{
    |\b(?:bar|barrier)(?:\.cta|\.cluster)?\.(?:sync|red|wait)\b[^;]*;""",
    re.VERBOSE | re.DOTALL,
)
_BUILD_FOLDER = re.compile(r'^(\s\.file\s\d+ ")/.*\.partial/', re.MULTILINE)
"""In the line information: all that differs between two builds of one source."""


def insert_pauses(ptx: str) -> str:
    pause = (INCLUDE / "pause.ptx").read_text()
    return _SITES.sub(lambda site: site[0] if site["ignored"] else f"{site[0]}\n{pause}", ptx)


@functools.lru_cache(maxsize=4)
def _paused_ptx(plain: str, shared_byte: int) -> bytes:
    # The fill ends in a barrier, so a pause follows it and the warps still start apart.
    return insert_pauses(fill_shared_memory(plain, shared_byte)).encode("latin-1")


def build_paused(program: CudaProgram, shared_byte: int = POISON) -> Path:
    """A fatbin with the same kernels as the program. Raises Skip if only this build fails."""
    return assemble_paused(program.ptx, program.target, program.options, shared_byte)


def assemble_paused(
    plain_ptx: Path, target: Target, options: tuple[str, ...], shared_byte: int = POISON
) -> Path:
    plain = _BUILD_FOLDER.sub(r"\1", plain_ptx.read_text("latin-1"))
    ptx = _paused_ptx(plain, shared_byte)
    command = [
        *nvcc_command(target),
        *(option for option in options if re.match(r"--?(maxrregcount|fmad)=", option)),
        *("-Xptxas=--split-compile=0", "-fatbin", "paused.ptx"),
    ]

    def make(workdir: Path) -> None:
        (workdir / "paused.ptx").write_bytes(ptx)
        finished = run_compiler(command, workdir)
        if finished.returncode:
            raise CompileError(finished.output.strip().partition("\n")[0])
        (workdir / "paused.ptx").unlink()

    try:
        return cached(["paused", find_toolkit().identity, ptx, *command], make) / "paused.fatbin"
    except CompileError as error:
        raise Skip(f"the build with pauses failed: {error.message}") from None
