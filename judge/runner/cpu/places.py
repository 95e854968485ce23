"""Turns the code addresses in the emulator's messages into lines of the submission."""

import re
import tempfile
from pathlib import Path

from judge.forms.cuda.toolchain import run_compiler
from judge.forms.submission import Submission
from judge.runner.cpu.emulator.gaps import SOURCE_NAME, place_of

_PLACE = re.compile(r"\{([0-9a-f]{1,16}(?:,[0-9a-f]{1,16}){0,31})\}")
_MOST_PLACES = 8


class Places:
    def __init__(self, executable: Path, submission: Submission) -> None:
        self._executable = executable
        self._submission = submission
        self._lines: dict[str, str | None] = {}

    def name(self, message: str) -> str:
        """A place is a backtrace, innermost first; the first frame in the submission names it."""
        traces = _PLACE.findall(message)[:_MOST_PLACES]
        self._look_up({address for trace in traces for address in trace.split(",")})

        def innermost(place: re.Match[str]) -> str:
            line = next(filter(None, map(self._lines.get, place[1].split(","))), None)
            return place_of(self._submission, int(line or 0))

        return _PLACE.sub(innermost, message)

    def _look_up(self, addresses: set[str]) -> None:
        if not (unknown := sorted(addresses - self._lines.keys())):
            return
        command = ["addr2line", "--addresses", "--inlines", "-e", str(self._executable), *unknown]
        with tempfile.TemporaryDirectory(prefix="judge-") as workdir:
            listing = run_compiler(command, Path(workdir), [self._executable.parent]).output
        frames = re.split(r"^0x[0-9a-f]+$", listing, flags=re.MULTILINE)[1:]
        for address, inlined in zip(unknown, frames, strict=False):
            found = re.search(rf"\b{SOURCE_NAME}:([1-9]\d*)", inlined)
            self._lines[address] = found[1] if found else None
