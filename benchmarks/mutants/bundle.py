"""Compiles many mutants as one file, each in a namespace of its own.

Most of a small file's build is the compilers' start and their headers, so this is several times
quicker. Each mutant still gets its own plan and kernels, in a process of its own.
"""

import hashlib
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace

from judge.challenge.manifest import Manifest
from judge.forms.form import Program
from judge.forms.plan.launches import PlanProgram
from judge.forms.plan.syntax import parse_plan
from judge.forms.submission import Submission
from judge.records.errors import CompileError, Stop
from judge.runner.cpu.emulator.executable import build_executable

_PLAN = re.compile(r"(/\* judge\n.*?launches:\n)(.*?)\*/", re.DOTALL)
_INCLUDE = re.compile(r"^#include.*", re.MULTILINE)
_SPACE = re.compile(r"^namespace mutant_(\w+) \{", re.MULTILINE)
_PLACES = re.compile(r"^\s*(?:\.loc|\.file|//|\$L__(?:tmp|func)\w+:).*\n|//.*", re.MULTILINE)
_DEFINITION = re.compile(r"^(?:\.\w+ )*\.(?:entry|func)\b.*?^\}|^\.[^\n]*;", re.DOTALL | re.M)
_NUMBERED = re.compile(r"(mutant_)[0-9a-f]{16}|(\$L__BB|__local_depot)\d+")

Compile = Callable[[str], Program]


@dataclass(frozen=True)
class Built:
    program: Program
    code: str
    """A hash, equal for two that a card would run alike. Host code is not looked into."""


def build_all(
    sources: Mapping[str, str], manifest: Manifest, compile: Compile
) -> dict[str, Built | CompileError]:
    """`sources` are mutants of one file, by their keys."""
    if not sources:
        return {}
    if not _PLAN.search(next(iter(sources.values()))):
        return {key: _alone(source, compile) for key, source in sources.items()}
    text = _bundled(sources)
    try:
        bundle = compile(text)
        assert isinstance(bundle, PlanProgram)
        if len(sources) > 1:
            build_executable(bundle)
    except Stop as stop:
        if len(sources) == 1:
            return {key: _alone(source, compile) for key, source in sources.items()}
        keys, blamed = list(sources), _blamed(text, stop)
        failed = {key: _alone(sources[key], compile) for key in blamed}
        groups = [[key for key in keys if key not in blamed]] if blamed else [keys[::2], keys[1::2]]
        builds = (build_all({k: sources[k] for k in group}, manifest, compile) for group in groups)
        return failed | {key: built for group in builds for key, built in group.items()}
    definitions = _DEFINITION.findall(_PLACES.sub("", bundle.ptx.read_text("latin-1")))
    return {key: _part(bundle, definitions, key, text, manifest) for key, text in sources.items()}


def _alone(source: str, compile: Compile) -> Built | CompileError:
    try:
        return Built(compile(source), _hash(source))
    except CompileError as error:
        return error


def _bundled(sources: Mapping[str, str]) -> str:
    first = next(iter(sources.values()))
    ((head, launches),) = _PLAN.findall(first)
    named = (launches.replace("kernel: ", f"kernel: mutant_{key}::") for key in sources)
    bodies = {key: _INCLUDE.sub("", _PLAN.sub("", source)) for key, source in sources.items()}
    spaces = (f"namespace mutant_{key} {{\n{body}\n}}" for key, body in bodies.items())
    return "\n".join([f"{head}{''.join(named)}*/", *_INCLUDE.findall(first), *spaces, ""])


def _blamed(text: str, stop: Stop) -> set[str]:
    """The mutants in whose lines the compiler found errors."""
    keys, lines = set(), text.split("\n")
    for number in re.findall(r"\.cu\((\d+)\): error", stop.log):
        with suppress(IndexError):
            keys.add(_SPACE.findall("\n".join(lines[: int(number)]))[-1])
    return keys


def _part(
    bundle: PlanProgram, definitions: list[str], key: str, source: str, manifest: Manifest
) -> Built | CompileError:
    try:
        plan = parse_plan(Submission.from_bytes(source.encode(), "mutant.cu"), manifest.signature)
    except CompileError as error:
        return error
    space = f"mutant_{key}::"
    kernels = {n.removeprefix(space): k for n, k in bundle.kernels.items() if n.startswith(space)}
    ptx = _NUMBERED.sub(r"\1\2", "".join(each for each in definitions if key in each))
    launches = plan.scratch, [replace(launch, line=0) for launch in plan.launches]
    return Built(replace(bundle, plan=plan, kernels=kernels), _hash(f"{ptx}{launches}"))


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
