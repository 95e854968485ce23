"""A submission's file, as text."""

import hashlib
import io
import os
import re
from dataclasses import dataclass
from pathlib import Path

from judge.records.errors import BadInput

MAX_SOURCE_BYTES = 2**20

# In Shift-JIS, GBK and Big5, a character's second byte can be that of a backslash. At the end of a
# comment, it would join the next line to it.
_FALSE_CONTINUATION = re.compile(r"(?<=[^\0-\x7f])\\(?=[ \t]*+$)", re.MULTILINE)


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
        if "\N{REPLACEMENT CHARACTER}" in text:
            text = _FALSE_CONTINUATION.sub("", text)
        if not text.strip():
            raise BadInput(f"{name} is empty")
        safe_name = "".join(c if c.isprintable() and c not in '"\\' else "_" for c in name)
        return cls(safe_name, text, hashlib.sha256(source).hexdigest())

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
