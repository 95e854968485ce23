"""Builds a submission into a program that emulates it, and reads that program's symbols."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from judge.forms.cache import cached
from judge.forms.cuda.toolchain import host_compiler, run_compiler
from judge.forms.form import Program
from judge.records.errors import CompileError
from judge.records.report import KernelResources
from judge.runner.cpu.emulator.gaps import SOURCE_NAME, needs_gpu, read_gap
from judge.runner.cpu.emulator.support import (
    SOURCES,
    SUBMISSION_FLAGS,
    build_support,
    include_flags,
)
from judge.runner.cpu.emulator.tokens import Untranslatable
from judge.runner.cpu.emulator.translate import Translation, translate

MAX_PREPROCESSED_BYTES = 16 << 20
_PROGRAM = "emulation"
_GAP = "gap"


@dataclass(frozen=True)
class Executable:
    path: Path
    kernels: dict[int, KernelResources]
    """What the real compiler found, by each kernel's address here."""


def build_executable(program: Program) -> Executable:
    """Raises Stop(NEEDS_GPU) for whatever fails: the real compiler has accepted this file."""
    standard = "c++20" if "c++20" in " ".join(program.options) else "c++17"
    source = _source(program)
    support = build_support(standard)

    def make(workdir: Path) -> None:
        try:
            _build(source, standard, support, workdir)
        except Untranslatable as gap:
            (workdir / _GAP).write_text(f"{gap.line} {gap.construct}", "utf-8")
        except CompileError as error:
            gap_of_size = Untranslatable(0, f"a file this large ({error.message})")
            raise needs_gpu(program.submission, gap_of_size) from None
        for step in workdir.glob("submission.*"):
            step.unlink()

    entry = cached(["cpu", str(support), source], make)
    if (entry / _GAP).exists():
        line, _, construct = (entry / _GAP).read_text("utf-8").partition(" ")
        raise needs_gpu(program.submission, Untranslatable(int(line), construct))
    return Executable(entry / _PROGRAM, _kernels(entry, program.resources))


def _source(program: Program) -> str:
    """A kernel sees the macros of nvcc's pass for the device, and so does host code here."""
    architecture = program.target.architecture.removeprefix("sm_")
    macros = {"__CUDA_ARCH__": architecture.rstrip("af") + "0"}
    if architecture.endswith("a"):
        macros[f"__CUDA_ARCH_FEAT_SM{architecture[:-1]}_ALL"] = "1"
    for option in program.options:
        if option.startswith("-D"):
            name, equals, value = option[2:].partition("=")
            macros[name] = value if equals else "1"
    table = ", ".join(program.emulation.entries.values()) or "nullptr"
    lines = [
        "#include <prelude.h>",
        program.emulation.head,
        *(f"#define {name} {value}" for name, value in macros.items()),
        f'#line 1 "{SOURCE_NAME}"',
        program.submission.text,
        program.emulation.tail,
        '#line 1 "entries"',
        f"judge_entry judge_entries[] = {{{table}}};",
    ]
    return "\n".join(lines) + "\n"


def _build(source: str, standard: str, support: Path, workdir: Path) -> None:
    def run(*command: str | Path) -> str:
        finished = run_compiler(command, workdir, [SOURCES, support])
        if finished.returncode:
            raise read_gap(finished.output)
        return finished.output

    compiler: list[str | Path] = [host_compiler(), f"-std={standard}", *SUBMISSION_FLAGS]
    compiler += ["-fpch-preprocess", *include_flags(support)]
    (workdir / SOURCE_NAME).write_text(source, "utf-8")
    run(*compiler, "-E", "-xc++", SOURCE_NAME, "-o", "submission.i")
    translation = _translated(workdir / "submission.i")
    loose_lines = "".join(f"{line}, " for line in translation.loose_lines)
    table = f"namespace judge_cpu {{ extern const unsigned loose_lines[] = {{{loose_lines}0}}; }}\n"
    (workdir / "submission.ii").write_text(translation.text + table, "utf-8")
    try:
        run(*compiler, "-pipe", "-c", "submission.ii")
    except Untranslatable as gap:
        raise _likelier(translation.library_use, gap) from None
    objects = (support / "runtime.o", "submission.o")
    run("sh", SOURCES / "link.sh", host_compiler(), _PROGRAM, *objects)
    (workdir / _PROGRAM).chmod(0o700)


def _translated(preprocessed: Path) -> Translation:
    if preprocessed.stat().st_size > MAX_PREPROCESSED_BYTES:
        raise Untranslatable(0, f"source that expands to over {MAX_PREPROCESSED_BYTES >> 20} MiB")
    return translate(preprocessed.read_text("utf-8", "replace"))


def _likelier(library_use: Untranslatable | None, gap: Untranslatable) -> Untranslatable:
    return library_use if library_use and library_use.line <= gap.line else gap


def _kernels(entry: Path, resources: Sequence[KernelResources]) -> dict[int, KernelResources]:
    listing = (entry / "symbols").read_text("utf-8")
    listing = listing.replace("(anonymous namespace)::", "")
    # Overloads share a name. The smallest of them stands for all, so none is wrongly refused.
    ranked = sorted(resources, key=lambda kernel: (kernel.shared_bytes, kernel.registers))
    by_name = {kernel.name: kernel for kernel in reversed(ranked)}
    found = re.findall(r"^([0-9a-f]+) [tTW] (.*)", listing, re.MULTILINE)
    return {int(address, 16): by_name[name] for address, name in found if name in by_name}
