"""How long a verdict takes: cold, warm and in a batch."""

import json
import signal
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import pairwise
from pathlib import Path

from benchmarks.goals.figure import Figure
from benchmarks.goals.files import (
    CAUSAL,
    FAST,
    PLAIN,
    PLAIN_SOLVE,
    ROOT,
    TRITON,
    edited,
    grade,
    timing,
)
from benchmarks.server_rig import NO_QUOTAS, rig
from judge.forms.submission import Submission
from judge.grading.options import Options
from judge.grading.session import Session
from judge.records.report import Progress
from judge.runner.cards import find_card

JUDGE = [sys.executable, "-m", "judge"]
IMPORT_TORCH = "import torch; a = torch.ones(64, 64, device='cuda'); (a @ a).sum().item()"
BATCH_FILES = 40
_WARM_GRADINGS = 3
_EDITING_SECONDS = 4
"""Between two submissions to the server, in which its worker prepares a new seed."""


def turnaround(scratch: Path) -> Iterator[Figure]:
    file, script = scratch / "kernel.cu", scratch / "kernel.py"
    imports, colds, cold_tritons = [], [], []
    for _ in range(2):  # The first of each also fills the system's file cache.
        imports.append(_seconds(sys.executable, "-c", IMPORT_TORCH))
        colds.append(_seconds(*JUDGE, "run", CAUSAL, edited(FAST, file)))
        cold_tritons.append(_seconds(*JUDGE, "run", CAUSAL, edited(TRITON, script)))
    unit = min(imports)
    yield Figure("import torch, to a first matmul (s)", unit)
    yield Figure("cold judge run, new source / import", min(colds) / unit, at_most=1.6)
    yield Figure("cold judge run, Triton / import", min(cold_tritons) / unit, at_most=2.5)
    watched = "judge run --watch, save to verdict"
    yield Figure(f"{watched} / import", _watched(FAST, file) / unit, at_most=0.3)
    yield Figure(f"{watched}, Triton / import", _watched(TRITON, script) / unit, at_most=1.2)
    yield Figure("judge serve, submission to verdict / import", _served(file) / unit, at_most=0.6)

    for words in (["--help"], ["list"], ["start", CAUSAL, str(scratch / "starter.cu")]):
        yield Figure(f"judge {words[0]} / import", _seconds(*JUDGE, *words) / unit, at_most=0.5)
    file.write_text(PLAIN.read_text() + "oops")
    rejection = _seconds(*JUDGE, "run", CAUSAL, file, exit_code=1)
    yield Figure("a compile error / import", rejection / unit, at_most=0.5)


def batch(scratch: Path) -> Iterator[Figure]:
    folder, results = scratch / CAUSAL, scratch / "results.jsonl"
    folder.mkdir()
    for index in range(BATCH_FILES):
        edited(PLAIN_SOLVE if index % 2 else PLAIN, folder / f"{index}.cu")
    one_card = ["env", f"CUDA_VISIBLE_DEVICES={find_card(0).uuid}"]
    elapsed = _seconds(*one_card, *JUDGE, "batch", folder, "--out", results)
    lines = [json.loads(line) for line in results.read_text().splitlines()]
    assert [line["verdict"] for line in lines] == ["accepted"] * BATCH_FILES
    name = f"judge batch: plain files an hour, over {BATCH_FILES} with the start-up"
    yield Figure(name, BATCH_FILES * 3600 / elapsed, at_least=1500)
    doubted = sum("judge's own clock" in line["timing"]["method"] for line in lines)
    yield Figure("judge batch: honest times that the judge's clock doubted", doubted, at_most=0)


def checks(scratch: Path) -> Iterator[Figure]:
    """In a warm grading of new source. The second figure counts every run that is not timed."""
    with Session("gpu", warm=True) as session:
        timing(grade(session, PLAIN))
        for path in (PLAIN, PLAIN_SOLVE):
            spent = seconds_by_stage(session, edited(path, scratch / path.name))
            whole, repeats = sum(spent.values()), spent["looking for races"]
            cases = repeats + spent["running cases"] + spent["checking memory"]
            yield Figure(
                f"{path.stem}: repeats and pauses / the rest",
                repeats / (whole - repeats),
                at_most=0.5,
            )
            yield Figure(f"{path.stem}: every guarded run / the rest", cases / (whole - cases))


def seconds_by_stage(session: Session, path: Path) -> dict[str, float]:
    """A stage comes again for the drawn cases, so its spans are added up."""
    marks: list[tuple[str, float]] = []

    def note(progress: Progress) -> None:
        marks.append((progress.stage, time.perf_counter()))

    session.grade(CAUSAL, Submission.read(path), Options(1), note)
    spent: dict[str, float] = defaultdict(float)
    for (stage, began), (_, ended) in pairwise([*marks, ("", time.perf_counter())]):
        spent[stage] += ended - began
    return dict(spent)


def _seconds(*command: str | Path, exit_code: int = 0) -> float:
    began = time.perf_counter()
    finished = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert finished.returncode == exit_code, finished.stdout + finished.stderr
    return time.perf_counter() - began


def _watched(source: Path, file: Path) -> float:
    command = [*JUDGE, "run", CAUSAL, str(file), "--watch", "--json"]
    times = []
    with subprocess.Popen(
        command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
    ) as watch:
        try:
            assert watch.stdout
            watch.stdout.readline()
            for _ in range(_WARM_GRADINGS):
                began = time.perf_counter()
                edited(source, file)
                assert json.loads(watch.stdout.readline())["verdict"] == "accepted"
                times.append(time.perf_counter() - began)
        finally:
            watch.send_signal(signal.SIGINT)
    return statistics.median(times)


def _served(file: Path) -> float:
    """Through the API, the queue and the server's own worker."""
    times = []
    with rig(file.parent, [CAUSAL]) as site:
        site.server(*NO_QUOTAS)
        with closing(site.client(site.sign_up("benchmark"))) as client:
            for _ in range(1 + _WARM_GRADINGS):
                time.sleep(_EDITING_SECONDS)
                source, began = edited(FAST, file).read_bytes(), time.perf_counter()
                number = client.submit(CAUSAL, file.name, source, "submit", "").id
                timing(client.wait(number, lambda _: None))
                times.append(time.perf_counter() - began)
    return statistics.median(times[1:])
