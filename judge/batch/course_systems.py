"""How course systems name a student's folder or files in an export."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import yaml

from judge.batch.entries import Entry
from judge.records.errors import BadInput

GRADESCOPE_LIST = "submission_metadata.yml"
_MAX_LIST_BYTES = 256 * 2**20

_MOODLE = re.compile(r"(.+?)(?:_(\d+))?_assignsubmission_[a-z]+(?:_(.*))?")
_BLACKBOARD = re.compile(r"(.+_(.+?))_[^\W\d_]+_(\d{4}(?:-\d\d){5})(?:_(.+)|\.txt)")
_BRIGHTSPACE = re.compile(r"(\d+)-\d+ - (.+?) - (\w+ \d+, \d{4}) (\d{3,4} [AP]M)(?: - (.+))?")
_CANVAS = re.compile(
    r"(?:(\w+?)_)??(LATE_|late_)?(\d+|anon_[^\W_]+)_(?:(\d+)_(.+)|((?:text|link)\.html))"
)
_COPY_NUMBER = re.compile(r"-\d+(?=\.|$)")


@dataclass(frozen=True)
class Student:
    name: str
    id: str = ""
    """The course system's."""


@dataclass(frozen=True)
class Sender:
    """What a name in an export says."""

    students: tuple[Student, ...]
    file: str = ""
    """The student's own name for it. Empty for the folder that the system made."""
    late: bool = False
    attempt: str = ""
    """Later ones sort later."""
    replaces: str = ""
    """An attempt at this file alone; or, if empty, at the whole assignment."""


def senders(level: Mapping[str, Sequence[Entry]]) -> dict[str, Sender]:
    """Of the names in one folder, each with its entries, those that a course system has made."""
    found = {name: sender for name in level if (sender := _from_name(name, level))}
    if GRADESCOPE_LIST in level:
        found |= {name: s for name, s in _gradescope(level[GRADESCOPE_LIST][0]) if name in level}
    return found


def _from_name(name: str, level: Mapping[str, Sequence[Entry]]) -> Sender | None:
    if len(name) > 1000:
        return None
    if found := _MOODLE.fullmatch(name):
        return Sender((Student(found[1], found[2] or ""),), found[3] or "")
    if found := _BLACKBOARD.fullmatch(name):
        student = Student(found[2], found[1])
        # Beside each attempt's files lies a receipt that opens with "Name: Ada King (aking)".
        for receipt in level.get(f"{name[: found.end(3)]}.txt", ())[:1]:
            with suppress(BadInput):
                text = receipt.content(1000).decode("utf-8-sig", "replace")
                if named := re.match(r"\w+ ?: (.+) \((.+)\)", text):
                    student = Student(named[1], named[2])
        return Sender((student,), found[4] or "receipt.txt", attempt=found[3])
    if found := _BRIGHTSPACE.fullmatch(name):
        with suppress(ValueError):
            sent = datetime.strptime(f"{found[3]} {found[4]:0>7}", "%b %d, %Y %I%M %p")
            return Sender((Student(found[2], found[1]),), found[5] or "", attempt=str(sent))
    if (found := _CANVAS.fullmatch(name)) and level[name][0].parts[-1] == name:
        # Canvas numbers every upload, and turns a student's second sum.cu into sum-1.cu.
        file, attempt = found[5] or found[6], f"{found[4] or '':0>20}"
        student = Student(found[1] or found[3], found[3])
        return Sender((student,), file, bool(found[2]), attempt, _COPY_NUMBER.sub("", file))
    return None


def _gradescope(entry: Entry) -> list[tuple[str, Sender]]:
    """Its folders are only numbered. A group's work has several submitters."""
    try:
        listed = yaml.load(entry.content(_MAX_LIST_BYTES), yaml.CBaseLoader)
        groups = {folder: about[":submitters"] for folder, about in listed.items()}
        return [
            (name, Sender(tuple(map(_submitter, all_)))) for name, all_ in groups.items() if all_
        ]
    except (yaml.YAMLError, AttributeError, KeyError, TypeError) as error:
        raise BadInput(f"{entry.label} is not Gradescope's list of submitters: {error}") from None


def _submitter(about: Mapping[str, str]) -> Student:
    return Student(str(about[":name"]), str(about.get(":sid") or about.get(":email", "")))
