"""Grades the mutants of one challenge in one process, so that they share its cases and budgets."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import islice
from pathlib import Path

from benchmarks.mutants.bundle import Built, build_all
from benchmarks.mutants.search import search_cases
from judge.challenge.authors_code import as_torch_starts
from judge.challenge.call import case_scalars, same_bytes
from judge.challenge.cases import Case
from judge.challenge.catalogue import load_manifest
from judge.challenge.drawn.admission import inputs_within_limits
from judge.forms.form import Build, Program
from judge.forms.submission import Submission, headers_under
from judge.forms.table import compile_submission
from judge.grading.case_bank import CaseBank
from judge.grading.correctness import check_answers, list_cases
from judge.grading.findings import Findings
from judge.grading.grading import Grading, Halt
from judge.grading.memory import check_memory
from judge.grading.options import Options
from judge.grading.pipeline import run_checks
from judge.grading.races import check_races
from judge.grading.session import Session
from judge.records.errors import BrokenChallenge, CompileError, Skip, Stop
from judge.records.report import Progress
from judge.records.verdict import Verdict
from judge.runner.cpu.runner import CpuRun
from judge.runner.interface import Run

SEARCH_SEED = 2**40
STEPS_A_CASE = 1_000_000
"""A case of the search that takes n times as many steps stands for the next n in size."""
MOST_STEPS = 60_000_000
MOST_SUSPECTS = 30
"""After these, every later case gets the full checks at once."""
BATCH = 100
"""Cases of the search for one runner, which limits the repeats that it makes."""


class _Found(Exception):
    pass


class _FirstFault(Findings):
    """Ends a grading at its first fault, since neither its cause nor a graver one counts here."""

    def fail(self, case: str, verdict: Verdict, message: str, log: str = "") -> None:
        super().fail(case, verdict, message, log)
        if not verdict.undecided:
            raise _Found


class Trial:
    def __init__(self, session: Session, challenge: str, seed: int, search_length: int) -> None:
        self._session, self._search_length = session, search_length
        self._bank = session.bank(load_manifest(challenge), seed)
        self.originals: dict[Path, list[tuple[Case, Run]]] = {}
        """Each original's cases of the search, and what it made of them."""
        self.doubts: list[str] = []
        """How originals fail cases of the search, which are then left out."""

    def build(self, path: Path, sources: Mapping[str, str]) -> dict[str, Built | CompileError]:
        bank = self._bank
        cases = (*bank.suite.cases, *bank.drawn, *self._cases)
        scalars = [case_scalars(bank.manifest, case) for case in cases]

        def compile(source: str) -> Program:
            submission = Submission.from_bytes(
                source.encode(), path.name, headers_under(path.parent)
            )
            return compile_submission(Build(submission, bank.manifest, scalars, bank.device.target))

        return build_all(sources, bank.manifest, compile)

    def grade(self, program: Program) -> Stop | None:
        def checks(findings: Findings) -> None:
            options = Options(self._bank.seed)
            run_checks(program, self._bank, self._session.device, options, findings, _unheard)

        return _first_fault(program, checks)

    def search(self, path: Path, original: Program, mutant: Program) -> Stop | None:
        """A fault on some case that the original passes."""
        if path not in self.originals:
            self.originals[path] = list(self._runs_of(original))
        suspects = self._suspects(mutant, self.originals[path])
        while batch := suspects[:BATCH]:
            fault = self._check(mutant, batch)
            blamed = [case for case in batch if fault and f"'{case.name}'" in fault.message]
            if fault and not fault.verdict.undecided:
                if not (own := self._check(original, blamed)):
                    return fault
                self.doubts.append(f"{path.name}: {own.message}")
            suspects = [case for case in suspects if case not in (blamed or batch)]
        return None

    @cached_property
    def _search_bank(self) -> CaseBank:
        bank = CaseBank(self._bank.manifest.directory, SEARCH_SEED, self._session.device)
        bank.drawn_operations = bank.operations or bank.drawn_operations
        return bank

    @cached_property
    def _cases(self) -> list[Case]:
        bank = self._search_bank
        return search_cases(bank.manifest, bank.suite, SEARCH_SEED, self._search_length)

    def _runs_of(self, original: Program) -> Iterator[tuple[Case, Run]]:
        bank, cases = self._search_bank, iter(self._cases)
        with bank.device.open(original, bank.manifest) as runner:
            for case in cases:
                # An author's draw need not suit these sizes.
                with suppress(BrokenChallenge, Skip, Stop):
                    if inputs_within_limits(bank.challenge, call := bank.call(case)):
                        run = runner.run(call)
                        list(islice(cases, int(run.cost // STEPS_A_CASE)))
                        if run.cost <= MOST_STEPS:
                            yield case, run

    def _suspects(self, mutant: Program, runs: Sequence[tuple[Case, Run]]) -> list[Case]:
        """Where it gives the original's very bytes, and its threads share nothing, it is right."""
        bank, suspects = self._search_bank, list[Case]()
        with bank.device.open(mutant, bank.manifest) as runner:
            for case, first in runs:
                alike = False
                with suppress(Skip, Stop):
                    if len(suspects) < MOST_SUSPECTS:
                        run = runner.run(bank.call(case))
                        alike = isinstance(run, CpuRun) and not run.conflicts
                        alike &= all(map(same_bytes, run.outputs.values(), first.outputs.values()))
                if not alike:
                    suspects.append(case)
        return suspects

    def _check(self, program: Program, cases: Sequence[Case]) -> Stop | None:
        bank = self._search_bank

        def checks(findings: Findings) -> None:
            list_cases(bank, cases, findings)
            with as_torch_starts(), bank.device.open(program, bank.manifest) as runner:
                grading = Grading(bank, tuple(cases), runner, findings, _unheard)
                for check in (check_answers, check_races, check_memory):
                    check(grading, cases)

        return _first_fault(program, checks)


def _first_fault(program: Program, checks: Callable[[Findings], None]) -> Stop | None:
    findings = _FirstFault(program=program)
    try:
        with suppress(_Found, Halt):
            checks(findings)
    except Stop as stop:
        findings.faults.append(stop)
    return min(findings.faults, key=lambda fault: fault.verdict.precedence, default=None)


def _unheard(_: Progress) -> None:
    pass
