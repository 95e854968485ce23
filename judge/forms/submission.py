"""A submission's file, read and told apart by form."""

import hashlib
import io
import os
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from judge.records.errors import BadInput
from judge.records.report import Form

MAX_SOURCE_BYTES = 2**20

# Comments and literals, so that a plan is found only where a comment really opens.
_TOKENS = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])'""", re.DOTALL
)
_PLAN_OPENING = re.compile(r"/\*++\s*+judge\b:?[^\S\n]*+(?=[\n{#]|\w++:)", re.IGNORECASE)


@dataclass(frozen=True)
class PlanComment:
    text: str
    line: int


def _plan_comments(text: str) -> Iterator[PlanComment]:
    for token in _TOKENS.finditer(text):
        if opening := _PLAN_OPENING.match(token[0]):
            body = token[0][opening.end() :].removesuffix("/").rstrip("*")
            yield PlanComment(body, 1 + text.count("\n", 0, token.start() + opening.end()))


def _open_at_once(path: str, flags: int) -> int:
    """A named pipe that nobody writes to reads as empty, where a plain open would wait for ever."""
    descriptor = os.open(path, flags | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    return descriptor


@dataclass(frozen=True)
class Submission:
    name: str
    """The user's own name for the file, made safe for a #line directive."""
    text: str
    """Lines end in LF. Bytes that are not UTF-8 are replaced; they can only be in comments."""
    hash: str
    plans: tuple[PlanComment, ...]

    @property
    def form(self) -> Form:
        return Form.PLAN if self.plans else Form.SOLVE

    @property
    def numbered(self) -> str:
        """The text as compilers get it, so that their messages carry the user's file and lines."""
        return f'#line 1 "{self.name}"\n{self.text}\n'

    @classmethod
    def from_bytes(cls, source: bytes, name: str) -> "Submission":
        if len(source) > MAX_SOURCE_BYTES:
            raise BadInput(f"{name} is larger than the limit of 1 MiB")
        if source.startswith((b"\xff\xfe", b"\xfe\xff")):
            raise BadInput(f"{name} is UTF-16, which the CUDA compiler cannot read; save as UTF-8")
        if b"\0" in source:
            raise BadInput(f"{name} is a binary file, not CUDA source")
        text = io.TextIOWrapper(io.BytesIO(source), "utf-8-sig", "replace").read()
        if not text.strip():
            raise BadInput(f"{name} is empty")
        plans = tuple(islice(_plan_comments(text), 2))  # A second is enough to refuse.
        safe_name = "".join(c if c.isprintable() and c not in '"\\' else "_" for c in name)
        return cls(safe_name, text, hashlib.sha256(source).hexdigest(), plans)

    @classmethod
    def read(cls, path: str | Path) -> "Submission":
        try:
            with open(path, "rb", opener=_open_at_once) as file:
                source = file.read(MAX_SOURCE_BYTES + 1)
        except OSError as error:
            raise BadInput(f"cannot read {path}: {error.strerror}") from None
        except ValueError as error:
            raise BadInput(f"cannot read {path}: {error}") from None
        return cls.from_bytes(source, Path(path).name)
