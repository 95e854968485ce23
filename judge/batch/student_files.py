"""One student's files with their archives opened: which to grade, and which those may include."""

import os
import posixpath
import unicodedata
from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from judge.batch.archives import Unpacker
from judge.batch.course_systems import Sender
from judge.batch.entries import Entry, Parts
from judge.batch.students import HandIn, Upload
from judge.forms.submission import MAX_SOURCE_BYTES, FindHeader


@dataclass(frozen=True, eq=False)
class File:
    entry: Entry
    upload: Upload

    @property
    def sender(self) -> Sender:
        return self.upload.sender

    @property
    def above(self) -> Parts:
        return self.upload.parts[:-1]

    @property
    def own(self) -> Parts:
        """Its path as the student wrote it."""
        below = self.entry.parts[len(self.upload.parts) :]
        return (self.sender.file, *below) if self.sender.file else below or self.entry.parts[-1:]

    @property
    def name(self) -> str:
        return "/".join(self.own)

    @property
    def leads_out(self) -> bool:
        """By a link, from the student's folder."""
        depth = len(self.entry.parts) - len(self.upload.parts)
        if not (path := self.entry.path) or not depth:
            return False
        real, home = (Path(os.path.realpath(each)) for each in (path, path.parents[depth - 1]))
        return not real.is_relative_to(home)

    def refused(self) -> "File":
        fault = "is a link that leads out of the student's folder"
        return File(replace(self.entry, fault=fault), self.upload)


class StudentFiles:
    def __init__(self, hand_in: HandIn, confined: bool) -> None:
        unpacker, uploads = Unpacker(), hand_in.uploads
        # The newest first, in case the limits do not suffice for all.
        uploads = sorted(uploads, key=lambda upload: upload.sender.attempt, reverse=True)
        sent = [File(entry, upload) for upload in uploads for entry in upload.entries]
        sent = [file.refused() if confined and file.leads_out else file for file in sent]
        files = [File(e, file.upload) for file in sent for e in unpacker.unpack(file.entry)]
        self._attempts = {(upload.sender.replaces, upload.sender.attempt) for upload in uploads}
        self.to_grade = [
            f for f in files if f.entry.is_source or (f.entry.is_archive and f.entry.fault)
        ]
        self.others = sorted(
            f"{file.name} (which {file.entry.fault})" if file.entry.fault else file.name
            for file in files
            if file.entry.read or file.entry.fault
        )
        shared = [
            File(entry, Upload(entry.parts, [entry], Sender((), entry.parts[-1])))
            for entry in hand_in.shared_headers
            if not (entry.path and entry.path.is_symlink())
        ]
        self._headers: dict[str, list[tuple[str, File]]] = defaultdict(list)
        """By the file's name: each path under which it may be asked for."""
        for file in (f for f in (*files, *shared) if f.entry.is_header and not f.entry.fault):
            first_name = file.sender.replaces if len(file.own) == 1 else ""
            for path in {_folded(file.name), _folded(first_name)} - {""}:
                self._headers[posixpath.basename(path)].append((path, file))

    def attempts_after(self, file: File) -> int:
        own = file.sender
        return sum(what == own.replaces and at > own.attempt for what, at in self._attempts)

    def headers_of(self, source: File) -> FindHeader:
        """A student's own build forgives more than a path from the file does: Windows ignores the
        letter case, and a Makefile's -Iinclude finds a header in another folder."""
        folder, sent = posixpath.dirname(source.name), source.sender

        def find(name: str) -> tuple[str, bytes] | None:
            wanted = posixpath.normpath(posixpath.join(folder, name))
            exact, ending = _folded(wanted), f"/{_folded(name)}"
            found = [
                (path == exact, file)
                for path, file in self._headers.get(posixpath.basename(exact), ())
                if (path == exact or f"/{path}".endswith(ending))
                and (sent.replaces or file.sender.attempt <= sent.attempt)
                and not file.leads_out
            ]

            def fit(candidate: tuple[bool, File]) -> tuple[object, ...]:
                at_its_path, file = candidate
                nearness = len(posixpath.commonpath([f"./{folder}", f"./{file.name}"]))
                return at_its_path, file.sender.attempt, file.name == wanted, nearness, file.name

            if not found:
                return None
            _, file = max(found, key=fit)
            return posixpath.relpath(f"/{file.name}", f"/{folder}"), file.entry.content(
                MAX_SOURCE_BYTES
            )

        return find


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()
