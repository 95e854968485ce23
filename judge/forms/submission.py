"""A submission's file, as text, and the headers of its own that it includes."""

import hashlib
import io
import os
import posixpath
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from judge.records.errors import BadInput

MAX_SOURCE_BYTES = 2**20
MAX_HEADERS = 200
MAX_HEADER_BYTES = 2 * 2**20
"""Of all the headers of one file."""
HEADER_SUFFIXES = (".h", ".cuh", ".hpp", ".hh", ".hxx", ".inl", ".inc", ".tpp", ".cu")

FindHeader = Callable[[str], tuple[str, bytes] | None]
"""From a path to the header's true path and its content. Both paths start at the file's folder."""

# In Shift-JIS, GBK and Big5, a character's second byte can be that of a backslash. At the end of a
# comment, it would join the next line to it.
_FALSE_CONTINUATION = re.compile(r"(?<=[^\0-\x7f])\\(?=[ \t]*+$)", re.MULTILINE)
_QUOTED_HEADER = re.compile(
    r'(^[ \t]*+#[ \t]*+include|\b__has_include[ \t]*+\()[ \t]*+"([^"\n]{1,250}+)"', re.MULTILINE
)
# A .cu file with a plan or a `solve` is no header but a submission, and may be someone else's.
_WHOLE_SUBMISSION = re.compile(rb"/\*++\s*+judge\b|\bvoid\s++solve\s*+\(", re.IGNORECASE)


@dataclass(frozen=True)
class Source:
    name: str
    """The user's own name for the file, made safe for a #line directive."""
    text: str
    """Lines end in LF. Bytes that are not UTF-8 are replaced; they can only be in comments."""

    @property
    def numbered(self) -> str:
        """The text as compilers get it, so that their messages carry the user's file and lines."""
        return f'#line 1 "{self.name}"\n{self.text}\n'


@dataclass(frozen=True)
class Header(Source):
    alias: str
    """The name of its copy for the compilers, and what each #include of it now says. So no path
    of the user's is written or searched. It holds the submission's hash, and so a cache key that
    has the file's text covers the headers too."""


@dataclass(frozen=True)
class Submission(Source):
    hash: str
    """Without headers, the file's SHA-256."""
    headers: tuple[Header, ...] = ()
    refusal: str = ""
    """Why no compiler is to see it. It then has no text, and its verdict is a compile error."""

    def write_headers(self, workdir: Path) -> None:
        for header in self.headers:
            (workdir / header.alias).write_bytes(header.numbered.encode())

    @classmethod
    def from_bytes(
        cls, source: bytes, name: str, find: FindHeader = lambda _: None
    ) -> "Submission":
        text = _decode(source, name)
        if not text.strip():
            raise BadInput(f"{name} is empty")
        texts, includes = _gather(name, text, find)
        paths = list(texts)[1:]
        digest = hashlib.sha256(source)
        if paths:  # No source holds a NUL.
            digest.update(f"\0{list(texts.items())[1:]!a}{includes!a}".encode())
        aliases = {path: f"submission.{digest.hexdigest()}.{n}.h" for n, path in enumerate(paths)}

        def redirected(path: str) -> str:
            def include(found: re.Match[str]) -> str:
                alias = aliases.get(includes.get((path, found[2]), ""))
                return f'{found[1]} "{alias}"' if alias else found[0]

            return _QUOTED_HEADER.sub(include, texts[path])

        headers = tuple(Header(_safe(path), redirected(path), aliases[path]) for path in paths)
        return cls(_safe(name), redirected(name), digest.hexdigest(), headers)

    @classmethod
    def read(cls, path: str | Path) -> "Submission":
        return cls.from_bytes(read_source(path), Path(path).name, headers_under(Path(path).parent))

    @classmethod
    def given(cls, path: Path, source: str | bytes | None) -> "Submission":
        """With `source`, nothing is read, and whatever it holds gets a verdict."""
        if source is None:
            return cls.read(path)
        if not isinstance(source, str | bytes):
            raise BadInput(f"source must be text, not a {type(source).__name__}")
        content = source.encode(errors="replace") if isinstance(source, str) else source
        try:
            return cls.from_bytes(content, path.name)
        except BadInput as error:
            digest = hashlib.sha256(content).hexdigest()
            return cls(_safe(path.name), "", digest, refusal=str(error))


def read_source(path: str | Path, most: int = MAX_SOURCE_BYTES) -> bytes:
    """Reads one byte past `most`, which shows that the file is too large."""
    try:
        with open(path, "rb", opener=_open_at_once) as file:
            return file.read(most + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise BadInput(f"cannot read {path}: {error}") from None


def headers_under(folder: Path, subfolders: bool = True) -> FindHeader:
    """No link leads out of the folder, or to another kind of file."""

    def find(name: str) -> tuple[str, bytes] | None:
        root, path = (Path(os.path.realpath(path)) for path in (folder, folder / name))
        inside = path.is_relative_to(root) if subfolders else path.parent == root
        if inside and path.suffix.lower() in HEADER_SUFFIXES and os.path.isfile(path):  # noqa: PTH113
            return str(path.relative_to(root)), read_source(path)
        return None

    return find


def _open_at_once(path: str, flags: int) -> int:
    """A named pipe that nobody writes to reads as empty, where a plain open would wait for ever."""
    descriptor = os.open(path, flags | os.O_NONBLOCK)
    os.set_blocking(descriptor, True)
    return descriptor


def _decode(source: bytes, name: str) -> str:
    if len(source) > MAX_SOURCE_BYTES:
        raise BadInput(f"{name} is larger than the limit of 1 MiB")
    if source.startswith((b"\xff\xfe", b"\xfe\xff")):
        raise BadInput(f"{name} is UTF-16, which the compilers cannot read; save as UTF-8")
    if b"\0" in source:
        raise BadInput(f"{name} is a binary file, not source code")
    text = io.TextIOWrapper(io.BytesIO(source), "utf-8-sig", "replace").read()
    return _FALSE_CONTINUATION.sub("", text) if "\N{REPLACEMENT CHARACTER}" in text else text


def _safe(name: str) -> str:
    return "".join(c if c.isprintable() and c not in '"\\' else "_" for c in name)


def _gather(
    name: str, text: str, find: FindHeader
) -> tuple[dict[str, str], dict[tuple[str, str], str]]:
    """The text of the file and of its headers, and which header each #include of theirs means.

    A header is looked for beside the file that includes it, and then beside the submission.
    """
    texts, includes, waiting, size, asked = {name: text}, {}, [name], 0, 0
    for path in waiting:
        for written in dict.fromkeys(found[2] for found in _QUOTED_HEADER.finditer(texts[path])):
            plain = posixpath.normpath(written.replace("\\", "/"))
            nearby = posixpath.normpath(posixpath.join(posixpath.dirname(path), plain))
            if (asked := asked + 1) > 10 * MAX_HEADERS:
                raise BadInput(f"{name} has over {10 * MAX_HEADERS:,} #include lines")
            header, content = find(nearby) or find(plain) or ("", b"")
            whole = header.lower().endswith(".cu") and _WHOLE_SUBMISSION.search(content)
            if header and not whole:
                includes[path, written] = header
                if header not in texts:
                    texts[header], size = _decode(content, header), size + len(content)
                    waiting.append(header)
            if size > MAX_HEADER_BYTES or len(texts) > MAX_HEADERS + 1:
                raise BadInput(f"{name}'s headers pass the limit of {MAX_HEADERS} files or 2 MiB")
    return texts, includes
