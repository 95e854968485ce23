"""Which files a batch grades, and for which challenge."""

import csv
import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from judge.challenge.catalogue import challenge_names, folded_name, locate
from judge.forms.table import SUFFIXES
from judge.records.errors import BadInput

MAX_MANIFEST_BYTES = 64 * 2**20
MAX_ENTRIES = 2_000_000
"""Of a folder and all that is under it or linked from it."""
_SPACE_AFTER_QUOTE = re.compile(r'"[ \t]++(?=,|$)', re.MULTILINE)


@dataclass(frozen=True, order=True)
class Job:
    challenge: Path
    path: Path
    label: str
    """The path as the results give it: relative to the folder, or as the manifest has it."""


def find_jobs(source: Path, challenge: str | None) -> list[Job]:
    """Sorted, so that the files of one challenge follow each other."""
    default = locate(challenge) if challenge else None
    base = base_folder(source)
    jobs = _in_folder(base, default) if source.is_dir() else _in_manifest(source, base, default)
    if not jobs:
        raise BadInput(f"{source} names no {' or '.join(SUFFIXES)} file")
    by_name: dict[str, Path] = {}
    for job in jobs:
        if (other := by_name.setdefault(job.challenge.name, job.challenge)) != job.challenge:
            raise BadInput(f"results cannot tell {other} from {job.challenge}; rename one of them")
    return sorted(set(jobs))


def base_folder(source: Path) -> Path:
    """What the jobs' labels are relative to."""
    return (source if source.is_dir() else source.parent).resolve()


def _in_folder(folder: Path, default: Path | None) -> list[Job]:
    by_name = {name: locate(name) for name in challenge_names()}
    jobs = []
    for path in _sources(folder):
        label = str(path.relative_to(folder))
        names = map(folded_name, reversed(path.with_suffix("").parts))
        challenge = default or next((by_name[n] for n in names if n in by_name), None)
        if challenge is None:
            raise BadInput(f"no part of the path of {label} names a challenge; use --challenge")
        jobs.append(Job(challenge, path, label))
    return jobs


def _sources(root: Path) -> Iterator[Path]:
    """Not `rglob`, which passes over linked and unreadable folders without a word."""
    folders, seen = [(root, [root])], 0
    while folders:
        folder, real_parents = folders.pop()
        try:
            # Hidden files are copies and metadata: .ipynb_checkpoints/a.cu, or macOS's ._a.cu.
            entries = {p: p.is_dir() for p in folder.iterdir() if not p.name.startswith(".")}
        except OSError as error:
            raise BadInput(f"cannot search {folder}: {error.strerror}") from None
        if (seen := seen + len(entries)) > MAX_ENTRIES:
            raise BadInput(f"{root} holds more than the limit of {MAX_ENTRIES:,} entries")
        for path, is_folder in entries.items():
            if is_folder:
                real = path.resolve()
                if not any(parent.is_relative_to(real) for parent in real_parents):
                    folders.append((path, [*real_parents, real]))
            elif path.suffix.lower() in SUFFIXES:
                yield path


def _in_manifest(manifest: Path, base: Path, default: Path | None) -> list[Job]:
    try:
        if manifest.stat().st_size > MAX_MANIFEST_BYTES:
            raise BadInput(f"{manifest} is larger than the limit of 64 MiB")
        text = manifest.read_text("utf-8-sig")
        # Strictly, or a quote left open would swallow the rows after it.
        lines = io.StringIO(_SPACE_AFTER_QUOTE.sub('"', text))
        rows = csv.reader(lines, skipinitialspace=True, strict=True)
        table = [(rows.line_num, [cell.strip() for cell in row]) for row in rows]
    except OSError as error:
        raise BadInput(f"cannot read {manifest}: {error.strerror}") from None
    except csv.Error as error:
        raise BadInput(f"{manifest}:{rows.line_num}: {error}; is a quote left open?") from None
    except UnicodeDecodeError as error:
        raise BadInput(f"{manifest} is not a CSV file in UTF-8: {error}") from None
    table = [(line, row) for line, row in table if any(row)]
    header = [cell.lower() for cell in table[0][1]] if table else []
    if "file" not in header:
        raise BadInput(
            f"{manifest}: a manifest is comma-separated, and its first line names the columns "
            "'file' and (without --challenge) 'challenge'"
        )
    located: dict[str, Path] = {}
    jobs = []
    for line, row in table[1:]:
        cells = dict(zip(header, row, strict=False))
        file, name = cells.get("file", ""), cells.get("challenge", "")
        try:
            if name and name not in located:
                beside = base / name
                located[name] = locate(beside if (beside / "challenge.py").exists() else name)
            if not file or not (challenge := located.get(name, default)):
                raise BadInput("it needs a file, and a challenge or --challenge")
        except (BadInput, OSError) as error:
            raise BadInput(f"{manifest}:{line}: {error}") from None
        jobs.append(Job(challenge, base / file, file))
    return jobs
