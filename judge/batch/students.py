"""Whose each file of a folder or an export is."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from judge.batch.challenges import Challenges
from judge.batch.course_systems import GRADESCOPE_LIST, Sender, Student, senders
from judge.batch.entries import Entry, Parts, stem

_MOST_WRAPPERS = 8
_MOST_VERSIONS = 3
_PROJECT_FOLDERS = {"src", "source", "include", "lib", "build", "test", "tests", "doc", "docs"}


@dataclass(frozen=True)
class Upload:
    """A student's folder, or one file of theirs that lies among other students' files."""

    parts: Parts
    entries: Sequence[Entry]
    """Itself and all that is under it."""
    sender: Sender


@dataclass(frozen=True)
class HandIn:
    students: tuple[Student, ...]
    uploads: list[Upload]
    shared_headers: Sequence[Entry] = ()
    """Those beside a file that has no folder of its own."""


@dataclass
class Sorting:
    hand_ins: list[HandIn] = field(default_factory=list)
    strays: list[Entry] = field(default_factory=list)
    """Files that are no one's."""


def sort_by_student(entries: Sequence[Entry], challenges: Challenges, source: str) -> Sorting:
    """`source` is the name of the folder or zip that holds the entries."""
    sorting = _Sorter(challenges, stem(source)).sort(_level(entries, 0), (), at_top=True)

    # A name is a student's row, across assignments too, where Moodle gives them another number.
    def scope(hand_in: HandIn) -> tuple[object, ...]:
        return tuple(filter(None, map(challenges.called, hand_in.uploads[0].parts[:-1])))

    ids = defaultdict(set)
    for hand_in in sorting.hand_ins:
        for student in hand_in.students:
            ids[student.name, scope(hand_in)].add(student.id)
    shared = {name for (name, _), own in ids.items() if len(own) > 1}

    def distinct(student: Student) -> Student:
        name = f"{student.name} ({student.id})" if student.name in shared else student.name
        return replace(student, name=name) if student.id else student

    hand_ins = [replace(h, students=tuple(map(distinct, h.students))) for h in sorting.hand_ins]
    return Sorting(hand_ins, sorting.strays)


def _level(entries: Iterable[Entry], depth: int) -> dict[str, list[Entry]]:
    by_name = defaultdict(list)
    for entry in entries:
        if len(entry.parts) > depth:
            by_name[entry.parts[depth]].append(entry)
    return dict(sorted(by_name.items()))


def _file(entries: Sequence[Entry], depth: int) -> Entry | None:
    """The entries of one name as a file, unless they are a folder."""
    return entries[0] if all(e.read and len(e.parts) == depth + 1 for e in entries) else None


@dataclass(frozen=True)
class _Sorter:
    challenges: Challenges
    source: str

    def sort(self, level: dict[str, list[Entry]], above: Parts, at_top: bool) -> Sorting:
        """Each folder or submission in `level` is a student's, unless it holds students."""
        sorting, known = Sorting(), senders(level)
        files = {name: file for name in level if (file := _file(level[name], len(above)))}
        loose = [file for name, file in files.items() if not (name in known or _is_work(file))]
        headers = [file for file in loose if file.is_header]
        work = [name for name in level if name in known or _is_work(files.get(name))]
        sorting.strays += [f for f in loose if not f.is_header and f.parts[-1] != GRADESCOPE_LIST]
        alone = at_top and sum(name not in files or not files[name].fault for name in work) == 1
        by_students: dict[tuple[Student, ...], list[Upload]] = defaultdict(list)
        for name in work:
            parts, file = (*above, name), files.get(name)
            if sender := known.get(name):
                students = tuple(replace(s, name=_composed(s.name)) for s in sender.students)
                by_students[students].append(Upload(parts, level[name], sender))
            elif not file and (inner := self._students_in(level[name], parts, alone)):
                sorting.hand_ins += inner.hand_ins
                sorting.strays += inner.strays
            else:
                students = (Student(_composed(self._student(parts, file))),)
                upload = Upload(parts, level[name], Sender(students, name if file else ""))
                beside = headers if file and file.is_source else ()
                sorting.hand_ins.append(HandIn(students, [upload], beside))
        sorting.hand_ins += [HandIn(students, own) for students, own in by_students.items()]
        return sorting

    def _student(self, parts: Parts, file: Entry | None) -> str:
        if file:  # ada.cu, or ada_sum.cu
            return self.challenges.split(stem(parts[-1]))[1] or stem(parts[-1])
        # GitHub Classroom clones into hw1-submissions/hw1-ada.
        around = parts[-2] if len(parts) > 1 else self.source
        if around.endswith("-submissions"):
            return parts[-1].removeprefix(around.removesuffix("submissions")) or parts[-1]
        return parts[-1]

    def _students_in(self, entries: list[Entry], parts: Parts, alone: bool) -> Sorting | None:
        """None if the folder is one student's. It is not if it is named after a challenge, if a
        course system has named what it holds, or if it only wraps the whole export."""
        level, called = _level(entries, len(parts)), self.challenges.called
        if len(parts) > _MOST_WRAPPERS or not level:
            return None
        if called(parts[-1]):
            work = [name for name in level if _is_work(_file(level[name], len(parts)))]
            if work and all(map(called, work)):  # A student called Max, who sent max.cu.
                return None
            return self.sort(level, parts, at_top=False)
        if not alone:
            if not parts[-1].endswith("_export"):  # It may be a student who wrote that list.
                level.pop(GRADESCOPE_LIST, None)
            known = senders(level)
            names = {sender.students[0].name for sender in known.values()}
            others = (_file(level[name], len(parts)) for name in level if name not in known)
            if len(names) < 2 or any(map(_is_work, others)):
                return None
            return self.sort(level, parts, at_top=False)
        inner = self.sort(level, parts, at_top=True)
        own = [
            hand_in.uploads[0]
            for hand_in in inner.hand_ins
            if not called(name := hand_in.students[0].name) and name.lower() not in _PROJECT_FOLDERS
        ]
        name = parts[-1].lower()
        if name == self.source.lower() or "submission" in name or "export" in name:
            return inner if own else None
        if any(upload.sender.students[0].id for upload in own):
            return inner
        # A few sources may be one student's versions; several folders or archives are not.
        separate = sum(not upload.sender.file or upload.entries[0].is_archive for upload in own)
        only_sources = not separate and len(own) == len(level)
        return inner if separate > 1 or (only_sources and len(own) > _MOST_VERSIONS) else None


def _is_work(file: Entry | None) -> bool:
    """None stands for a folder."""
    return file is None or file.is_source or file.is_archive


def _composed(name: str) -> str:
    """macOS stores é as an e and an accent."""
    return unicodedata.normalize("NFC", name)
