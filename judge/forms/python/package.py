"""All that a submission's process needs to run a Python file."""

import re
import symtable
import warnings
from collections.abc import Mapping
from pathlib import Path

import msgspec

from judge.forms.cache import cached
from judge.forms.form import Build, Form, Language, Program
from judge.forms.python.extensions.ahead import build_extensions
from judge.forms.python.extensions.request import Extension
from judge.forms.submission import Submission
from judge.records.errors import CompileError
from judge.records.precision import Precision

LANGUAGE = Language("Python", ".py")
COMPILE_SECONDS = 300
"""For all that one grading compiles and tunes as it runs. None of that is ever timed."""

_FIRST_STATEMENT = re.compile(
    r"""(?:[ \t]*+(?:\#[^\n]*+)?\n)*+
    (?:import[ \t]+[\w.]++(?![^\n#]*;[ \t]*$)|from[ \t]+[\w.]++[ \t]+import\b|def[ \t]+\w+|@\w
    |r?\"\"\"|r?''')""",
    re.VERBOSE | re.MULTILINE,
)
_ENTRY = re.compile(
    rb"^(?:\xef\xbb\xbf)?[ \t]*+"
    rb"(?:(?:async +)?def +[Ss]olve\b|class +ModelNew\b|(?:solve|ModelNew) *=)",
    re.MULTILINE,
)
_CODE = re.compile(
    rb"^(?:import |from \S+ import |def |class |print\(|[\w.]+ ?= ?|#!)", re.MULTILINE
)
_STAR_IMPORT = re.compile(r"\bimport\s*\*")
_FENCE = re.compile(r"^[ \t]*```", re.MULTILINE)


class Package(msgspec.Struct, frozen=True):
    name: str
    """The user's own name for the file."""
    text: str
    precision: Precision
    callee: str
    """`module:class` of the form's Callee."""
    extras: dict[str, str] = {}
    """What else that class needs."""
    extensions: dict[str, Extension] = {}
    """By the key of the request."""

    @classmethod
    def read(cls, path: Path) -> "Package":
        return msgspec.json.decode(path.read_bytes(), type=cls)


def is_python(submission: Submission) -> bool:
    """By its name; or, since a pasted file may have any, by a first statement that C++ lacks."""
    named = submission.name.lower().removesuffix(".txt").endswith(LANGUAGE.suffix)
    return named or bool(_FIRST_STATEMENT.match(submission.text))


def is_script(content: bytes) -> bool:
    """Python that offers nothing to call, such as a test or a plot that lies beside a kernel."""
    return not _ENTRY.search(content) and (not content.strip() or bool(_CODE.search(content)))


def build_package(
    form: Form, build: Build, callee: str, extras: Mapping[str, str] | None = None
) -> Program:
    submission = build.submission
    check_syntax(submission)
    built, extras = build_extensions(build), {**(extras or {})}
    package = Package(
        submission.name, submission.text, build.precision, callee, extras, built.by_key
    )
    content = msgspec.json.encode(package)

    def make(workdir: Path) -> None:
        (workdir / "package.json").write_bytes(content)

    binary = cached([content], make) / "package.json"
    return Program(
        form, submission, build.target, binary, built.log, built.resources, built.notes, built.light
    )


def check_syntax(submission: Submission) -> None:
    try:
        with warnings.catch_warnings(action="ignore"):  # The process that runs it prints them.
            compile(submission.text, "", "exec", dont_inherit=True)
    except SyntaxError as error:
        raise _syntax_error(submission, error) from None
    except (RecursionError, MemoryError):
        raise CompileError(f"{submission.name} is nested too deeply for Python") from None


def may_define(submission: Submission, name: str) -> bool:
    """False only if no statement at its top level could. For a file whose syntax is right."""
    with warnings.catch_warnings(action="ignore"):
        names = symtable.symtable(submission.text, "", "exec").get_identifiers()
    return name in names or bool(_STAR_IMPORT.search(submission.text))


def _syntax_error(submission: Submission, error: SyntaxError) -> CompileError:
    number, lines = error.lineno or 1, submission.text.split("\n")
    line = lines[number - 1] if number <= len(lines) else ""
    cause = f"{type(error).__name__}: {error.msg}"
    if _FENCE.match(line):
        cause += "; this is a Markdown fence, so send only the code that it holds"
    elif "\N{REPLACEMENT CHARACTER}" in line:
        cause += "; this line is not UTF-8, so save the file as UTF-8"
    elif re.search(r"^\s*(__global__|extern \"C\")", submission.text, re.MULTILINE):
        cause += "; if this is CUDA, name it .cu or choose a CUDA form in the editor"
    caret = " " * min((error.offset or 1) - 1, len(line)) + "^"
    log = f"{submission.name}:{number}: error: {cause}\n    {line}\n    {caret}\n"
    return CompileError(f"{submission.name}:{number}: {cause}", log)
