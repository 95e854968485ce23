"""Says what the emulator lacks, when a file that the CUDA compiler accepted does not build here."""

import re

from judge.forms.submission import MAX_SOURCE_BYTES, Submission
from judge.records.errors import Stop
from judge.records.verdict import Verdict
from judge.runner.cpu.emulator.tokens import Untranslatable

SOURCE_NAME = "submission.cu"
LINES_TO_A_FILE = 2 * MAX_SOURCE_BYTES
"""The emulator knows one file. Header n's lines are numbered as that file's, from n times this."""

_CONSTRUCTS = (
    (r"declared with attribute error: (.*)", "{}"),
    (r"static assertion failed: (a tile of .*)", "{}"),
    (r"fatal error: (.*): No such file", "the header <{}>"),
    (r"undefined reference to `(.*)'", "{}"),
    (r"(relocation truncated to fit)", "static data this large"),
    (r"error: '(.*?)' in namespace '(.*?)' does not name", "{1}::{0}"),
    (r"error: '(.*?)' is not a member of '(.*?)'", "{1}::{0}"),
    (r"error: '(.*?)' (?:was not declared|has not been declared|does not name)", "{}"),
    (r"error: there are no arguments to '(.*?)'", "{}"),
    (r"error: (.*)", "code that g++ reads otherwise than nvcc ({})"),
)


def place_of(submission: Submission, line: int) -> str:
    """In the user's own files. Line 0 stands for an unknown one."""
    files, (number, own_line) = (submission, *submission.headers), divmod(line, LINES_TO_A_FILE)
    return f"{files[number].name}:{own_line}" if line and number < len(files) else submission.name


def needs_gpu(submission: Submission, gap: Untranslatable) -> Stop:
    place = place_of(submission, gap.line)
    message = f"{place}: {gap.construct} cannot be emulated on the CPU; grade this file on a GPU"
    return Stop(Verdict.NEEDS_GPU, message)


def read_gap(log: str) -> Untranslatable:
    """From what g++ or the linker printed about its first error."""
    for pattern, construct in _CONSTRUCTS:
        if found := re.search(pattern, log):
            lines = re.findall(rf"\b{SOURCE_NAME}:(\d+)", log[: found.end()])
            on_own_line = re.search(rf"\b{SOURCE_NAME}:\d+.*\Z", log[: found.end()])
            line = int(lines[-1 if on_own_line else 0]) if lines else 0
            return Untranslatable(line, construct.format(*found.groups())[:300])
    return Untranslatable(0, "code that g++ cannot build")
