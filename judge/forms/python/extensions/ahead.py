"""Finds and builds a file's extensions before its process starts, and so without the card."""

import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from judge.forms.cache import cached
from judge.forms.cuda.logs import CompilerLog
from judge.forms.form import Build
from judge.forms.python.extensions.compiler import Built, build_extension
from judge.forms.python.extensions.installed import find_torch
from judge.forms.python.extensions.request import CPP, CUDA, Extension, Request, may_build
from judge.forms.submission import Submission
from judge.records.report import KernelResources
from judge.sandbox import python_command, python_policy, spawn

MOST_EXTENSIONS = 8
"""Any more are left to torch, in the submission's process."""
_AT_ONCE = 4
_REHEARSAL = Path(__file__).with_name("rehearsal.py")
_REHEARSAL_SECONDS = 20
_MOST_HEARD_BYTES = 8 << 20
_PLACE = re.compile(rf"^({re.escape(CPP)}|{re.escape(CUDA)})(?:\((\d+)\)|:(\d+)(?::\d+)?)", re.M)


@dataclass
class Extensions:
    by_key: dict[str, Extension] = field(default_factory=dict)
    light: bool = False
    """Whether any was built the light way."""
    log: str = ""
    resources: tuple[KernelResources, ...] = ()
    notes: tuple[str, ...] = ()


def build_extensions(build: Build) -> Extensions:
    """Raises CompileError for a failure that the file cannot catch. Others wait for the call."""
    found, submission = Extensions(), build.submission
    if not may_build(submission.text) or not (torch := find_torch()):
        return found
    requests = rehearse(submission.text)
    with ThreadPoolExecutor(_AT_ONCE, "extensions") as threads:
        builds = threads.map(
            lambda r: build_extension(r, torch, build.target, build.stock), requests
        )
        for (request, unguarded), built in zip(requests.items(), builds, strict=True):
            log = CompilerLog(_in_users_lines(built.log, request, submission))
            if built.failed and unguarded:
                raise log.error(submission)
            _enter(found, request, built, log, submission)
    return found


def _enter(
    found: Extensions, request: Request, built: Built, log: CompilerLog, submission: Submission
) -> None:
    if built.failed:
        error = log.error(submission)
        found.by_key[request.key] = Extension(failure=error.message, log=error.log)
    else:
        found.by_key[request.key] = built.extension
        found.resources += tuple(log.resources.values())
    found.light |= built.bridge is not None
    found.log += log.messages
    if built.why_stock and not built.failed:
        found.notes += (
            f"An extension got torch's stock build, which is slow, for {built.why_stock}.",
        )


def rehearse(text: str) -> dict[Request, bool]:
    """What the file will probably build, and for each whether a failure is sure to end it."""

    def make(entry: Path) -> None:
        with (
            tempfile.TemporaryDirectory(prefix="judge-") as folder,
            tempfile.TemporaryFile() as out,
        ):
            Path(folder, "submission.py").write_text(text, "utf-8")
            module = f"{__package__}.{_REHEARSAL.stem}"
            command = python_command(module, "submission.py", str(out.fileno()))
            policy = python_policy(Path(folder), seconds=_REHEARSAL_SECONDS, disposable=True)
            with spawn(command, policy, {}, [out.fileno()]) as confined:
                confined.wait()
            out.seek(0)
            (entry / "heard").write_bytes(out.read(_MOST_HEARD_BYTES))

    code = [file.read_bytes() for file in (_REHEARSAL, _REHEARSAL.with_name("request.py"))]
    requests: dict[Request, bool] = {}
    for line in (cached(["rehearsal", *code, text], make) / "heard").read_bytes().splitlines():
        with suppress(ValueError, RecursionError):
            request, unguarded = msgspec.json.decode(line, type=tuple[Request, bool])
            if len(requests) < MOST_EXTENSIONS and request.is_self_contained:
                requests.setdefault(request, unguarded)
    return requests


def _in_users_lines(log: str, request: Request, submission: Submission) -> str:
    """The compilers number the lines of torch's two files. Most are lines of the user's too."""
    own = [line.strip() for line in submission.text.split("\n")]
    sources = {CPP: "", CUDA: "", **request.sources}
    lines = {file: [line.strip() for line in text.split("\n")] for file, text in sources.items()}

    def renumbered(place: re.Match[str]) -> str:
        source, index = lines[place[1]], int(place[2] or place[3]) - 1
        wanted = source[index] if 0 <= index < len(source) else ""
        alike = [n for n, line in enumerate(own) if wanted and line == wanted]
        if not (alike := alike or [n for n, line in enumerate(own) if wanted and wanted in line]):
            return place[0]

        def neighbours(n: int) -> int:
            before = zip(own[n::-1][:20], source[index::-1][:20], strict=False)
            return sum(a == b for a, b in before)

        return f"{submission.name}:{max(alike[:100], key=neighbours) + 1}"

    return _PLACE.sub(renumbered, log, count=200)
