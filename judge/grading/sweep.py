"""Times files and PyTorch over a challenge's sweep of sizes, for `judge bench`."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from enum import StrEnum

import torch

from judge.challenge.authors_code import authors_code
from judge.challenge.call import case_scalars
from judge.challenge.cases import Case
from judge.challenge.model import Baseline
from judge.forms.form import Build
from judge.forms.submission import Submission
from judge.forms.table import compile_submission
from judge.grading.baselines import baselines, time_baseline
from judge.grading.case_bank import CaseBank
from judge.grading.correctness import check_answers, list_cases
from judge.grading.findings import Findings
from judge.grading.grading import Grading, Halt
from judge.grading.precision import find_precision_needed
from judge.grading.races import check_races
from judge.grading.timing import STRANGER, measure
from judge.records.errors import JudgeError, Skip
from judge.records.precision import Precision
from judge.records.report import SCHEMA, Progress, Status
from judge.records.verdict import Verdict
from judge.runner.interface import CardRunner, Device


class Kind(StrEnum):
    FILE = "file"
    BASELINE = "baseline"
    YARDSTICK = "yardstick"


@dataclass(frozen=True)
class Entry:
    name: str
    kind: Kind
    status: Status
    message: str = ""
    median_ms: float | None = None
    peak_bytes: int | None = None
    """Beyond the call's own tensors."""
    budget_used: float | None = None
    """Of a file; PyTorch's ways return their own layouts, and validation checks them."""
    precision_needed: Precision | None = None


@dataclass(frozen=True)
class Size:
    name: str
    scalars: dict[str, bool | int | float]
    facts: dict[str, float]
    entries: tuple[Entry, ...]


@dataclass(frozen=True)
class Sweep:
    challenge: str
    device: str
    seed: int
    sizes: tuple[Size, ...]
    precision: Precision = Precision.FLOAT32
    schema: int = SCHEMA


def run_sweep(
    bank: CaseBank,
    device: Device,
    files: dict[str, Submission],
    progress: Callable[[Progress], None],
) -> Sweep:
    challenge, manifest = bank.challenge, bank.manifest
    with authors_code(manifest.location):
        cases = list(challenge.sweep()) if challenge.sweep else [bank.suite.performance]
    scalars = [case_scalars(manifest, case) for case in cases]
    ways = [(name, Kind.BASELINE, way) for name, way in baselines(challenge).items()]
    ways += [(name, Kind.YARDSTICK, way) for name, way in challenge.yardsticks.items()]
    sizes = []
    with ExitStack() as stack:
        runners = {}
        for name, submission in files.items():
            progress(Progress("compiling", name))
            build = Build(submission, manifest, scalars, device.target, precision=bank.precision)
            program = compile_submission(build)
            runner = stack.enter_context(device.open(program, manifest))
            if not isinstance(runner, CardRunner):
                raise JudgeError("times need a GPU")
            runners[name] = runner
        timer = next(iter(runners.values()))
        for done, (case, values) in enumerate(zip(cases, scalars, strict=True)):
            progress(Progress("timing", case.name, done, len(cases)))
            entries = [_file_entry(name, bank, case, runner) for name, runner in runners.items()]
            entries += [_way_entry(*way, bank, case, timer) for way in ways]
            with authors_code(manifest.location):
                facts = dict(challenge.sweep_facts(**values)) if challenge.sweep_facts else {}
            sizes.append(Size(case.name, dict(values), facts, tuple(entries)))
            bank.forget(case)
    return Sweep(manifest.name, device.name, bank.seed, tuple(sizes), bank.precision)


def _file_entry(name: str, bank: CaseBank, case: Case, runner: CardRunner) -> Entry:
    findings, measured = Findings(bank.precision), None
    list_cases(bank, [case], findings)
    grading = Grading(bank, (case,), runner, findings, lambda _: None)
    try:
        with suppress(Halt):
            check_answers(grading, [case])
            check_races(grading, [case])
            if findings.cases[case.name].status is Status.PASSED:
                with grading.blaming(case), runner.stopwatch(bank.call(case)) as stopwatch:
                    # One timed call is checked: the largest sizes take seconds to derive.
                    measured = measure(grading, case, stopwatch, checks=1)
        find_precision_needed(grading)
    except torch.OutOfMemoryError:
        return Entry(name, Kind.FILE, Status.SKIPPED, "the case does not fit in the card's memory")
    result = findings.cases[case.name]
    over_limit = any(fault.verdict is Verdict.MEMORY_LIMIT for fault in findings.faults)
    return Entry(
        name,
        Kind.FILE,
        Status.SKIPPED if over_limit else result.status,
        result.message or (STRANGER if STRANGER in findings.notes else ""),
        measured[0].value if measured else None,
        findings.peak_scratch_bytes,
        result.budget_used,
        findings.precision_needed,
    )


def _way_entry(
    name: str, kind: Kind, way: Baseline, bank: CaseBank, case: Case, timer: CardRunner
) -> Entry:
    try:
        call = bank.call(case)
        timer.time_torch(lambda: None)  # Makes the timer's own buffer.
        copies = sum(t.nbytes for t in call.arguments().values() if isinstance(t, torch.Tensor))
        held = torch.cuda.memory_allocated() + copies
        torch.cuda.reset_peak_memory_stats()
        median = time_baseline(bank, way, call, timer)
    except torch.OutOfMemoryError:
        return Entry(name, kind, Status.SKIPPED, "it does not fit in the card's memory")
    except Skip as skip:
        return Entry(name, kind, Status.SKIPPED, str(skip))
    peak = torch.cuda.max_memory_allocated() - held
    return Entry(name, kind, Status.PASSED, median_ms=median.value, peak_bytes=max(peak, 0))
