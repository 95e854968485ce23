"""Which files a batch grades, whose they are, and for which challenge."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from pathlib import Path

from judge.batch.archives import open_export
from judge.batch.challenges import Challenges, check_names
from judge.batch.course_systems import Sender, Student
from judge.batch.entries import Entry, is_archive, list_folder, stem
from judge.batch.kernelbench_runs import Sample
from judge.batch.manifest import Row, read_rows
from judge.batch.student_files import StudentFiles
from judge.batch.students import HandIn, Upload, sort_by_student
from judge.challenge.catalogue import is_problem_file, locate
from judge.forms.submission import (
    MAX_SOURCE_BYTES,
    FindHeader,
    Submission,
    headers_under,
    read_source,
)
from judge.forms.table import SUFFIXES
from judge.records.errors import BadInput
from judge.records.text import byte_size, listed

MAX_HELD_BYTES = 2 * 2**30
"""Of all the sources that wait in memory."""
NO_CHALLENGE = Path()
_NO_SOURCE = f"no {' or '.join(SUFFIXES)} submission"


@dataclass(frozen=True, order=True)
class Job:
    challenge: Path
    source: Path | Submission | None = field(compare=False)
    """A file that needs no other stays on the disk. None where there is an error."""
    label: str
    """The path as the results give it: relative to the folder, or as the manifest has it."""
    error: str = field(default="", compare=False)
    """Why there is nothing to grade."""
    students: tuple[Student, ...] = field(default=(), compare=False)
    late: bool = field(default=False, compare=False)
    later_attempts: int = field(default=0, compare=False)

    @property
    def student(self) -> str:
        return " & ".join(student.name for student in self.students)

    @property
    def has_file(self) -> bool:
        return not self.error.startswith(_NO_SOURCE)

    def read(self) -> Submission:
        if self.source is None:
            raise BadInput(self.error)
        if isinstance(self.source, Path):
            return Submission.from_bytes(read_source(self.source), _file_name(self.source.name))
        return self.source


def find_jobs(
    source: Path,
    challenges: Challenges,
    for_class: bool = False,
    outputs: Collection[Path] = (),
    warn: Callable[[str], None] = lambda _: None,
) -> list[Job]:
    """Sorted, so that the files of one challenge follow each other.

    `for_class` confines links to each student's folder. `outputs` are the batch's own files.
    """
    if _is_export(source):
        found = _in_export(base_folder(source), challenges, for_class, outputs, warn)
    else:
        found = _in_manifest(source, challenges, for_class)
    jobs: dict[Job, Job] = {}
    held = 0
    for job in found:
        students = jobs[job].students if job in jobs else ()  # A group lists one file.
        jobs[job] = replace(job, students=tuple(dict.fromkeys([*students, *job.students])))
        if isinstance(job.source, Submission):
            held += sum(len(file.text) for file in (job.source, *job.source.headers))
        if held > MAX_HELD_BYTES:
            raise BadInput(f"{source} holds more than {byte_size(MAX_HELD_BYTES)} of sources")
    if not any(job.has_file or for_class for job in jobs):
        raise BadInput(f"{source} names {_NO_SOURCE}")
    if all(job.challenge == NO_CHALLENGE for job in jobs):
        first = max(jobs, key=lambda job: job.has_file)
        raise BadInput(f"{first.label}: {first.error}; use --challenge or --challenges")
    check_names(job.challenge for job in jobs)
    return sorted(jobs.values())


def base_folder(source: Path) -> Path:
    """What the jobs' labels are relative to. A zip counts as a folder."""
    return (source if _is_export(source) else source.parent).resolve()


def _is_export(source: Path) -> bool:
    return source.is_dir() or is_archive(source.name)


def _in_export(
    root: Path,
    challenges: Challenges,
    confined: bool,
    outputs: Collection[Path],
    warn: Callable[[str], None],
) -> Iterator[Job]:
    folder = root.is_dir()
    listing = nullcontext([*list_folder(root, confined, outputs)]) if folder else open_export(root)
    with listing as entries:
        # A run's folder holds prompts, logs and builds as well, and belongs to no student.
        samples = [(e, s) for e in entries if e.read and (s := Sample.named(e.label))]
        if samples and not confined:
            yield from (_of_sample(entry, sample, challenges) for entry, sample in samples)
            if others := [e.label for e in entries if e.is_source and not Sample.named(e.label)]:
                warn(f"passed over, as not named like the run's other files: {listed(others)}")
            return
        sorting = sort_by_student(entries, challenges, root.name)
        if sorting.strays:
            names = listed([entry.label for entry in sorting.strays])
            warn(f"passed over, as neither a submission nor in a student's folder: {names}")
        for hand_in in sorting.hand_ins:
            yield from _of_hand_in(hand_in, challenges, root.parts, confined)


def _of_sample(entry: Entry, sample: Sample, challenges: Challenges) -> Job:
    if not (problem := challenges.of_sample(sample)):
        error = f"problem {sample.problem} of level {sample.level} is not among the challenges"
        return Job(NO_CHALLENGE, None, entry.label, error)
    try:  # A model's empty or hopeless completion is its failure, and gets a verdict.
        content = entry.content(MAX_SOURCE_BYTES)
    except BadInput as unreadable:
        return Job(problem, None, entry.label, str(unreadable))
    return Job(problem, Submission.given(Path(entry.parts[-1]), content), entry.label)


def _of_hand_in(
    hand_in: HandIn, challenges: Challenges, outer: Sequence[str], confined: bool
) -> Iterator[Job]:
    """At least one, so that no student goes without a line."""
    files = StudentFiles(hand_in, confined)
    jobs, included = {}, set()
    for file in files.to_grade:
        challenge = challenges.of([*outer, *file.above], file.own) or NO_CHALLENGE
        job = _job(challenge, file.entry, file.own[-1], files.headers_of(file))
        if isinstance(job.source, Submission):
            folder = posixpath.dirname(file.name)
            names = (posixpath.join(folder, header.name) for header in job.source.headers)
            included |= set(map(posixpath.normpath, names))
        if challenge == NO_CHALLENGE and not job.error:
            job = replace(job, source=None, error=challenges.none_named)
        jobs[file] = replace(job, late=file.sender.late, later_attempts=files.attempts_after(file))
    own = [job for file, job in jobs.items() if file.name not in included] or [*jobs.values()]
    if not own:
        first = hand_in.uploads[0]
        challenge = challenges.of([*outer, *first.parts[:-1]], ()) or NO_CHALLENGE
        instead = f", only {listed(files.others)}" if files.others else ""
        error = f"{_NO_SOURCE} was sent{instead}"
        own = [Job(challenge, None, "/".join(first.parts), error, late=first.sender.late)]
    yield from (replace(job, students=hand_in.students) for job in own)


def _job(challenge: Path, entry: Entry, name: str, find: FindHeader) -> Job:
    try:
        submission = Submission.from_bytes(entry.content(MAX_SOURCE_BYTES), _file_name(name), find)
    except BadInput as error:
        return Job(challenge, None, entry.label, str(error))
    path = None if submission.headers else entry.path
    return Job(challenge, path if path and path.name == name else submission, entry.label)


def _file_name(name: str) -> str:
    """sum.cu for sum.cu.txt."""
    return name[:-4] if name.lower().endswith(".txt") and stem(name) != name else name


def _in_manifest(manifest: Path, challenges: Challenges, confined: bool) -> Iterator[Job]:
    base, rows = base_folder(manifest), read_rows(manifest)
    paths = {row: _listed_path(base, row.file) for row in rows}
    students = {row: row.student or _student_by_path(row.file, challenges) for row in rows}
    under: dict[Path, set[str]] = defaultdict(set)
    for row in rows:
        for folder in paths[row].parents:
            under[folder].add(students[row])
    located: dict[str, Challenges] = {"": challenges}
    for row in rows:
        path, student = paths[row], (Student(students[row]),)
        packed = row.file and (os.path.isdir(path) or is_archive(path.name))  # noqa: PTH112
        try:
            if row.challenge not in located:
                named = _listed_challenge(row.challenge, base, challenges)
                located[row.challenge] = Challenges([str(named)])
            challenge = located[row.challenge].of((), Path(row.file).parts)
            if not (challenge or packed) if row.file else not row.student:
                raise BadInput("it needs a file, and a challenge or --challenge")
        except (BadInput, OSError) as error:
            raise BadInput(f"{manifest}:{row.line}: {error}") from None
        if packed:
            hand_in = HandIn(student, [_listed_upload(row, path, student, confined)])
            yield from _of_hand_in(hand_in, located[row.challenge], (), confined)
        elif row.file and challenge:
            find = headers_under(path.parent, subfolders=len(under[path.parent]) == 1)
            job = _job(challenge, Entry.at(path, (row.file,)), path.name, find)
            yield replace(job, students=student)
        else:
            blank = f"{manifest.name}:{row.line} names no file"
            yield Job(challenge or NO_CHALLENGE, None, row.student, blank, student)


def _listed_path(base: Path, file: str) -> Path:
    """It may be written as on Windows."""
    written = file if os.path.lexists(base / file) else file.replace("\\", "/")
    return base / written


def _listed_challenge(name: str, base: Path, challenges: Challenges) -> Path:
    if (base / name / "challenge.py").exists() or is_problem_file(base / name):
        return locate(base / name)
    return (challenges.called(name) if "/" not in name else None) or locate(name)


def _listed_upload(row: Row, path: Path, student: tuple[Student], confined: bool) -> Upload:
    top = (row.file.rstrip("/"),)
    if not path.is_dir():
        return Upload(top, [Entry.at(path, top)], Sender(student, path.name))
    entries = [replace(entry, parts=top + entry.parts) for entry in list_folder(path, confined)]
    return Upload(top, entries, Sender(student))


def _student_by_path(file: str, challenges: Challenges) -> str:
    parts = [part for part in Path(stem(file)).parts if not challenges.called(part)]
    return str(Path(*parts)) if parts else file
