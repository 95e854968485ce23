"""Builds a submission into a program that emulates it, and reads that program's symbols."""

import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from judge.forms.cache import cached
from judge.forms.cuda.toolchain import host_compiler, run_compiler
from judge.forms.form import CudaProgram
from judge.records.errors import CompileError
from judge.records.report import KernelResources
from judge.runner.cpu.emulator.gaps import LINES_TO_A_FILE, SOURCE_NAME, needs_gpu, read_gap
from judge.runner.cpu.emulator.headers import include_flags, write_stand_ins
from judge.runner.cpu.emulator.support import SOURCES, SUBMISSION_FLAGS, build_support
from judge.runner.cpu.emulator.tokens import Untranslatable
from judge.runner.cpu.emulator.translate import Side, Translation, translate

MAX_PREPROCESSED_BYTES = 16 << 20
_PROGRAM = "emulation"
_GAP = "gap"
_HOST_PASS = "JUDGE_HOST_PASS"
# Host code reaches the device's variables behind the compiler's back, so none may be folded away.
_DEVICE_FLAGS = ("-fno-toplevel-reorder", "-fno-gnu-unique")


@dataclass(frozen=True)
class Executable:
    path: Path
    kernels: dict[int, KernelResources]
    """What the real compiler found, by each kernel's address here."""
    twins: tuple[tuple[int, int, int], ...]
    """Of each variable that both passes define: the host's address, the device's, and its size."""


def build_executable(program: CudaProgram) -> Executable:
    """Raises Stop(NEEDS_GPU) for whatever fails: the real compiler has accepted this file."""
    standard = "c++20" if "c++20" in " ".join(program.options) else "c++17"
    files = {SOURCE_NAME: _source(program)}
    for number, header in enumerate(program.submission.headers, start=1):
        first_line = number * LINES_TO_A_FILE + 1
        files[header.alias] = f'#line {first_line} "{SOURCE_NAME}"\n{header.text}\n'
    support = build_support(standard)

    def make(workdir: Path) -> None:
        try:
            _Build(standard, support, workdir).run(files, program.form.runs_host_code)
        except Untranslatable as gap:
            (workdir / _GAP).write_text(f"{gap.line} {gap.construct}", "utf-8")
        except CompileError as error:
            gap_of_size = Untranslatable(0, f"a file this large ({error.message})")
            raise needs_gpu(program.submission, gap_of_size) from None
        for step in workdir.glob("submission.*"):
            step.unlink()
        shutil.rmtree(workdir / "headers", ignore_errors=True)

    entry = cached(["cpu", str(support), *files.values()], make)
    if (entry / _GAP).exists():
        line, _, construct = (entry / _GAP).read_text("utf-8").partition(" ")
        raise needs_gpu(program.submission, Untranslatable(int(line), construct))
    return Executable(entry / _PROGRAM, _kernels(entry, program.resources), _twins(entry))


def _source(program: CudaProgram) -> str:
    macros = {}
    for option in program.options:
        if option.startswith("-D"):
            name, equals, value = option[2:].partition("=")
            macros[name] = value if equals else "1"
    table = ", ".join(program.emulation.entries.values()) or "nullptr"
    lines = [
        "#include <prelude.h>",
        "#include <variables.h>",
        program.emulation.head,
        *(f"#define {name} {value}" for name, value in macros.items()),
        *_architecture_macros(program.target.architecture),
        f'#line 1 "{SOURCE_NAME}"',
        program.submission.text,
        program.emulation.tail,
        '#line 1 "entries"',
        f"judge_entry judge_entries[] = {{{table}}};",
    ]
    return "\n".join(lines) + "\n"


def _architecture_macros(architecture: str) -> list[str]:
    number = architecture.removeprefix("sm_").rstrip("af")
    macros = [f"__CUDA_ARCH__ {number}0"]
    if architecture.endswith("a"):
        macros += [f"__CUDA_ARCH{kind}_SPECIFIC__ {number}0" for kind in ("", "_FAMILY")]
        macros += [f"__CUDA_ARCH_FEAT_SM{number}_ALL 1"]
    for_device = (f"#define {macro}" for macro in macros)
    return [f"#define __CUDA_ARCH_LIST__ {number}0", f"#ifndef {_HOST_PASS}", *for_device, "#endif"]


@dataclass(frozen=True)
class _Build:
    standard: str
    support: Path
    workdir: Path

    def run(self, files: dict[str, str], has_host_code: bool) -> None:
        for name, text in files.items():
            (self.workdir / name).write_text(text, "utf-8")
        write_stand_ins("".join(files.values()), self.workdir / "headers")
        device = self._preprocess()
        host = self._preprocess(f"-D{_HOST_PASS}") if has_host_code else device
        if host == device or translate(host, Side.HOST).words == translate(device, Side.HOST).words:
            objects = [self._compile(translate(device), Side.BOTH)]
        else:
            kernels = self._compile(translate(device, Side.DEVICE), Side.DEVICE, *_DEVICE_FLAGS)
            objects = [self._compile(translate(host, Side.HOST), Side.HOST), kernels]
        runtime = self.support / "runtime.o"
        self._run("sh", SOURCES / "link.sh", host_compiler(), _PROGRAM, runtime, *objects)
        (self.workdir / _PROGRAM).chmod(0o700)

    def _preprocess(self, *flags: str) -> str:
        output = self.workdir / "submission.i"
        includes = include_flags(self.workdir / "headers")
        self._gxx(f"-I{self.support}", *includes, *flags, "-E", "-xc++", SOURCE_NAME, "-o", output)
        if output.stat().st_size > MAX_PREPROCESSED_BYTES:
            limit = MAX_PREPROCESSED_BYTES >> 20
            raise Untranslatable(0, f"source that expands to over {limit} MiB")
        return output.read_text("utf-8", "replace")

    def _compile(self, translation: Translation, side: Side, *flags: str) -> str:
        text, name = translation.text, f"submission.{side.name.lower()}"
        if side is not Side.HOST:
            lines = "".join(f"{line}, " for line in translation.loose_lines)
            text += f'extern "C" const unsigned judge_loose_lines[] = {{{lines}0}};\n'
        (self.workdir / f"{name}.ii").write_text(text, "utf-8")
        try:
            self._gxx(*flags, "-pipe", "-c", f"{name}.ii")
        except Untranslatable as gap:
            raise _likelier(translation.library_use, gap) from None
        return f"{name}.o"

    def _gxx(self, *arguments: str | Path) -> None:
        flags = (f"-std={self.standard}", *SUBMISSION_FLAGS, "-fpch-preprocess")
        self._run(host_compiler(), *flags, *arguments)

    def _run(self, *command: str | Path) -> None:
        finished = run_compiler(command, self.workdir, [SOURCES, self.support])
        if finished.returncode:
            raise read_gap(finished.output)


def _likelier(library_use: Untranslatable | None, gap: Untranslatable) -> Untranslatable:
    return library_use if library_use and library_use.line <= gap.line else gap


def _kernels(entry: Path, resources: Sequence[KernelResources]) -> dict[int, KernelResources]:
    listing = (entry / "names").read_text("utf-8")
    listing = listing.replace("(anonymous namespace)::", "")
    # Overloads share a name. The smallest of them stands for all, so none is wrongly refused.
    ranked = sorted(resources, key=lambda kernel: (kernel.shared_bytes, kernel.registers))
    by_name = {kernel.name: kernel for kernel in reversed(ranked)}
    found = re.findall(r"^([0-9a-f]+) \w+ [tTW] (.*)", listing, re.MULTILINE)
    return {int(address, 16): by_name[name] for address, name in found if name in by_name}


def _twins(entry: Path) -> tuple[tuple[int, int, int], ...]:
    listing = (entry / "symbols").read_text("utf-8")
    found = re.findall(r"^([0-9a-f]+) (\w+) [bBdDrRuV] (.*)", listing, re.MULTILINE)
    addresses = {name: int(address, 16) for address, _, name in found}
    return tuple(
        (int(address, 16), addresses[f"device.{name}"], int(size, 16))
        for address, size, name in found
        if f"device.{name}" in addresses
    )
