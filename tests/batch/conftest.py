import csv
import io
import json
import re
import zipfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from click.testing import CliRunner

from judge.batch import workers
from judge.batch.results import result_line
from judge.challenge.catalogue import challenge_hash, name_of
from judge.cli import cli
from judge.records.errors import BadInput
from judge.records.report import CaseResult, Origin, Report, Status, Timing
from judge.records.verdict import Verdict


@pytest.fixture
def pack():
    def pack(files, method=zipfile.ZIP_DEFLATED):
        """A key is a name, or a ZipInfo."""
        data = io.BytesIO()
        with zipfile.ZipFile(data, "w", method) as archive:
            for name, content in files.items():
                archive.writestr(name, content)
        return data.getvalue()

    return pack


@pytest.fixture
def write(tmp_path, monkeypatch):
    """Into the working folder, where the challenges hw/sum and hw/prefix_sum are."""

    def write(files, under="."):
        for name, content in files.items():
            path = Path(under, name)
            (path if name.endswith("/") else path.parent).mkdir(parents=True, exist_ok=True)
            if not name.endswith("/"):
                path.write_bytes(content if isinstance(content, bytes) else content.encode())

    monkeypatch.chdir(tmp_path)
    write({"hw/sum/challenge.py": "", "hw/prefix_sum/challenge.py": ""})
    return write


def pretend(job, seed):
    """The source and its headers say what they get: `wrong_answer 2`, or `accepted 3 0.5`."""
    try:
        submission = job.read()
    except BadInput as error:
        return {"error": str(error)}
    text = " ".join(file.text for file in (submission, *submission.headers))
    said = re.search(rf"({'|'.join(Verdict)})(?: (\d))?(?: ([\d.]+))?", text)
    verdict, passed, time = said.groups() if said else ("compile_error", 0, None)
    statuses = [Status.PASSED if n < int(passed or 3) else Status.FAILED for n in range(3)]
    cases = [CaseResult("case", status, "", {}) for status in statuses if said]
    if verdict == "accepted":
        cases.append(CaseResult("drawn_1", Status.PASSED, "", {}, origin=Origin.DRAWN))
    return Report(
        challenge=name_of(job.challenge),
        verdict=Verdict(verdict),
        message="so it says",
        device="none",
        seed=seed,
        cases=tuple(cases),
        timing=time and Timing(float(time), 0.1, 9.0, 9, 1.0, "torch", 1.0, "events"),
        challenge_hash=challenge_hash(job.challenge),
        source_hash=submission.hash,
        file=submission.name,
    ).to_dict()


@dataclass
class Batch:
    code: int
    said: str
    graded: int
    lines: dict
    rows: dict

    def column(self, name):
        return {student: row[name] for student, row in self.rows.items()}


@pytest.fixture
def batch(write, monkeypatch):
    """Runs the command with all but the grading itself."""

    def grade_all(jobs, device, count, options, warn):
        return ((job, result_line(job, pretend(job, options.seed))) for job in jobs)

    def batch(source, options="--challenge hw/sum", gradebook="--gradebook grades.csv"):
        words = [source, *f"{options} {gradebook} --out out --device cpu --json".split()]
        result = CliRunner().invoke(cli, ["batch", *words], catch_exceptions=False)
        if result.exit_code == 2:
            return Batch(2, result.stderr, 0, {}, {})
        lines = [json.loads(line) for line in Path("out").read_text().splitlines()]
        table = Path("grades.csv").read_text("utf-8-sig") if gradebook else ""
        rows = {row["student"]: row for row in csv.DictReader(io.StringIO(table))}
        graded = json.loads(result.stdout)["graded"]
        return Batch(result.exit_code, result.stderr, graded, {l["path"]: l for l in lines}, rows)

    monkeypatch.setattr(workers, "grade_all", grade_all)
    return batch


@pytest.fixture(params=["folder", "zip"])
def export(request, write, pack, batch):
    """Grades these files as a folder, and as a zip."""

    def export(files, *options):
        packed = request.param == "zip"
        write({"class.zip": pack(files)}) if packed else write(files, under="class")
        return batch("class.zip" if packed else "class", *options)

    return export
