"""Reads what the CUDA compilers print: messages by line, and each kernel's resources."""

import functools
import re
import subprocess
from dataclasses import dataclass

from judge.forms.cuda.text import odd_character
from judge.forms.submission import Source, Submission
from judge.records.errors import CompileError
from judge.records.report import Diagnostic, KernelResources
from judge.sandbox import killed_from_outside

MAX_DIAGNOSTICS = 50
_MAX_NAME = 1000
_DEMANGLE_SECONDS = 5
"""With each level of nested templates, a plain name can double while its symbol barely grows."""

_NOISE = re.compile(
    r"^(ptxas info\s*:(?!.*Performance Loss).*|.* \d+ bytes stack frame.*"
    r"|.* detected in the compilation of .*)\n?",
    re.MULTILINE,
)
_CURAND = re.compile(r'identifier "curand\w*" is undefined')
_ENTRY = re.compile(
    r"Function properties for (\S+)\n\D*(\d+) bytes stack frame, (\d+) bytes spill stores.*\n"
    r".*Used (\d+) registers(?:.*?(\d+) bytes smem)?"
)


@dataclass(frozen=True)
class CompilerLog:
    text: str

    @property
    def messages(self) -> str:
        """All but the resource report, and the closing line that names the judge's copy."""
        return _NOISE.sub("", self.text).strip()

    @functools.cached_property
    def resources(self) -> dict[str, KernelResources]:
        """By symbol."""
        entries = _ENTRY.findall(self.text)
        names = _plain_names([symbol for symbol, *_ in entries])
        return {
            symbol: KernelResources(name, int(registers), int(shared or 0), int(stack), int(spills))
            for name, (symbol, stack, spills, registers, shared) in zip(names, entries, strict=True)
        }

    def diagnostics(self, file: str) -> tuple[Diagnostic, ...]:
        """nvcc and NVRTC write `file(line): error: ...`, the preprocessor `file:line:column:`."""
        pattern = (
            rf"^{re.escape(file)}(?:\((\d+)\)|:(\d+)(?::\d+)?): (?:\w+ )?(error|warning)[^:]*: (.*)"
        )
        found = re.findall(pattern, self.text, re.MULTILINE)
        unique = dict.fromkeys(Diagnostic(int(a or b), kind, text) for a, b, kind, text in found)
        return tuple(unique)[:MAX_DIAGNOSTICS]

    def first_error(self, submission: Submission) -> tuple[Source, Diagnostic] | None:
        """Of those in the user's own files. One in a header is the likelier cause of the rest."""
        files = (*reversed(submission.headers), submission)
        found = ((file, each) for file in files for each in self.diagnostics(file.name))
        return next(((file, each) for file, each in found if each.severity == "error"), None)

    def error(self, submission: Submission) -> CompileError:
        """Headed by the first error."""
        if found := self.first_error(submission):
            file, first = found
            hint = odd_character(file.text, first.line)
            if _CURAND.search(first.message):
                hint = (
                    "if its header is included, cuRAND is not installed: pip install nvidia-curand"
                )
            message = f"{file.name}:{first.line}: {first.message}"
            return CompileError(f"{message}; {hint}" if hint else message, self.messages)
        elsewhere = re.search(r"\b(?:error|fatal)\s*: (?:#error(?: directive:)? )?(.*)", self.text)
        return CompileError(elsewhere[1] if elsewhere else "the compiler failed", self.messages)


def _plain_names(symbols: list[str]) -> list[str]:
    """`attend<64>` for `_Z6attendILi64EEvPKf`. c++filt comes with the C++ compiler."""
    if not symbols:
        return []
    try:
        listing = subprocess.run(
            ["c++filt", "--no-params"],
            input="\n".join(symbols),
            capture_output=True,
            text=True,
            timeout=_DEMANGLE_SECONDS,
        )
    except (FileNotFoundError, subprocess.TimeoutExpired):
        return symbols
    names = listing.stdout.replace("(anonymous namespace)::", "").split("\n")
    if killed := killed_from_outside("c++filt", listing.returncode):
        raise killed
    if listing.returncode:
        return symbols
    return [name if len(name) <= _MAX_NAME else s for name, s in zip(names, symbols, strict=True)]
