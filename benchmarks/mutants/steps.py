"""Takes each mutant through the steps that the ledger lacks: a grading, and then the search."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import click

from benchmarks.mutants.bundle import Built
from benchmarks.mutants.ledger import Entry, Ledger, Outcome
from benchmarks.mutants.rules import Mutant, mutants
from benchmarks.mutants.trial import Trial
from judge.grading.session import Session
from judge.records.errors import CompileError, Stop
from judge.records.verdict import Verdict

BUNDLE = 20
ORIGINAL = "0" * 16
SET_ASIDE = (Outcome.STILLBORN, Outcome.SAME_CODE)


@dataclass(frozen=True)
class Settings:
    ledger: Path
    seed: int
    search_length: int
    again: str

    @property
    def grading(self) -> str:
        return f"grading with seed {self.seed} {self.again}".strip()

    @property
    def search(self) -> str:
        return f"search of {self.search_length}"

    def graded(self, ledger: Ledger, mutant: Mutant) -> Entry | None:
        gradings = (entry for entry in ledger.of(mutant.key) if entry.trial.startswith("grading"))
        written = (e for e in gradings if e.outcome == Outcome.FAILS and not by_drawn_case(e))
        return ledger.get(mutant.key, self.grading) or next(
            written if self.again else iter(()), None
        )

    def next_step(self, ledger: Ledger, mutant: Mutant) -> str | None:
        outcomes = {entry.outcome for entry in ledger.of(mutant.key)}
        if outcomes.intersection(SET_ASIDE):
            return None
        if not (graded := self.graded(ledger, mutant)):
            return self.grading
        unknown = graded.outcome == Outcome.PASSES and Outcome.FAILS not in outcomes
        if unknown and self.search_length and not ledger.get(mutant.key, self.search):
            return self.search
        return None


def try_challenge(settings: Settings, files: Sequence[Path]) -> None:
    ledger, challenge = Ledger(settings.ledger), files[0].parts[-3]
    waiting = partial(settings.next_step, ledger)
    if not (files := [path for path in files if any(map(waiting, mutants(path.read_text())))]):
        return
    with Session("cpu") as session:
        trial = Trial(session, challenge, settings.seed, settings.search_length)
        for path in files:
            _try_file(settings, ledger, trial, path)
    for path, runs in trial.originals.items():
        click.echo(f"{short_name(path)}: the search ran {len(runs):,} cases")
    for doubt in dict.fromkeys(trial.doubts):
        click.echo(f"{challenge}: AN ORIGINAL FAILS THE SEARCH: {doubt}")


def _try_file(settings: Settings, ledger: Ledger, trial: Trial, path: Path) -> None:
    made = mutants(source := path.read_text())
    (original,) = trial.build(path, {ORIGINAL: source}).values()
    if isinstance(original, CompileError):
        raise original
    if fault := trial.grade(original.program):
        click.echo(f"{short_name(path)}: left out, since it gets {fault.verdict}: {fault.message}")
        return
    owners = {entry.code: mutant.key for mutant in made for entry in ledger.of(mutant.key)}
    owners[original.code] = ORIGINAL

    def attempt(key: str, built: Built | CompileError, step: str) -> tuple[Outcome, str, str]:
        if isinstance(built, CompileError):
            return Outcome.STILLBORN, built.message, ""
        if owners.setdefault(built.code, key) != key:
            return Outcome.SAME_CODE, "", ""
        if step == settings.grading:
            return *_outcome(trial.grade(built.program)), built.code
        return *_outcome(trial.search(path, original.program, built.program)), built.code

    waiting = [mutant for mutant in made if settings.next_step(ledger, mutant)]
    for bundle in (waiting[start : start + BUNDLE] for start in range(0, len(waiting), BUNDLE)):
        builds = trial.build(path, {mutant.key: mutant.source for mutant in bundle})
        for mutant in bundle:
            while step := settings.next_step(ledger, mutant):
                began = time.perf_counter()
                outcome, message, code = attempt(mutant.key, builds[mutant.key], step)
                seconds = round(time.perf_counter() - began, 2)
                ledger.add(Entry(mutant.key, step, outcome, message[:300], seconds, code))


def _outcome(fault: Stop | None) -> tuple[Outcome, str]:
    if not fault:
        return Outcome.PASSES, ""
    if fault.verdict is Verdict.COMPILE_ERROR:
        return Outcome.STILLBORN, fault.message
    outcome = Outcome.UNDECIDED if fault.verdict.undecided else Outcome.FAILS
    return outcome, f"{fault.verdict}: {fault.message}"


def by_drawn_case(entry: Entry) -> bool:
    return "'drawn_" in entry.message


def short_name(path: Path) -> str:
    return f"{path.parts[-3]}/{path.name}"
