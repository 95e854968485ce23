"""Grades submissions one after another on one device, keeping what can be kept between them."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

from judge.challenge.catalogue import challenge_hash, is_problem_file, load_manifest, locate
from judge.challenge.manifest import Manifest
from judge.forms.form import Build, Program
from judge.forms.probes import probe_scalars
from judge.forms.python.server import torch_server
from judge.forms.submission import Submission
from judge.forms.table import compile_submission
from judge.grading.findings import Findings
from judge.grading.forerunner import Forerunner, worth_starting
from judge.grading.options import Options, as_path, new_seed
from judge.grading.startup import load_torch, while_torch_loads
from judge.records.errors import CompileError, Skip, Stop
from judge.records.precision import Precision
from judge.records.report import Progress, Report
from judge.runner.devices import check_device, choose_device
from judge.runner.interface import Device

if TYPE_CHECKING:
    from judge.grading.case_bank import CaseBank

_DEFAULTS = Options()


class Session:
    def __init__(self, device: str = "auto", card: int = 0, warm: bool = False) -> None:
        """A `warm` session starts each grading's processes during the one before."""
        check_device(device)
        self._choice = (device, card, warm)
        self._device: Device | None = None
        self._bank: tuple[tuple[Path, str, int, Precision], CaseBank] | None = None
        self._warmed_up = False
        self._unused_seed: int | None = None
        self._rejected_ahead: dict[tuple[Submission, str, int], CompileError] = {}
        self._builder = ThreadPoolExecutor(1, "build")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, error: object, *_: object) -> None:
        # Ctrl-C does not wait for a compiler, which ends when this process does.
        self._builder.shutdown(wait=error is not KeyboardInterrupt, cancel_futures=True)
        if self._bank:
            self._bank[1].close()
        if self._device:
            self._device.close()

    @property
    def device(self) -> Device:
        """Raises JudgeError if the chosen one cannot be had."""
        self._device = self._device or choose_device(*self._choice)
        return self._device

    def bank(
        self, manifest: Manifest, seed: int, precision: Precision = Precision.FLOAT32
    ) -> CaseBank:
        """The last one is kept, so files that share a seed share its inputs and budgets."""
        key = (manifest.location, challenge_hash(manifest.location), seed, precision)
        if not self._bank or self._bank[0] != key:
            if self._bank:
                self._bank[1].close()
            self._bank = None
            self._bank = (key, self.new_bank(manifest.location, seed, precision))
        return self._bank[1]

    def new_bank(self, challenge: Path, seed: int, precision: Precision) -> CaseBank:
        """It holds nothing until a case is drawn, so a thread may make one to build ahead for."""
        load_torch()
        from judge.grading.case_bank import CaseBank

        return CaseBank(challenge, seed, self.device, precision)

    def warm_up(self) -> None:
        """Does now what a first grading would do beside its build."""
        self._warmed_up = True
        with while_torch_loads(self._choice[0], self._warm_up_device):
            _ = self.device

    def _warm_up_device(self) -> None:
        if self._device:  # Unless torch was loaded already, it has long been chosen.
            self._device.warm_up()

    def prepare(self, challenge: str | Path, precision: Precision = Precision.FLOAT32) -> None:
        """Draws and derives now what the next grading that names no seed will use."""
        if self._unused_seed is None:
            self._unused_seed = new_seed()
        with suppress(Stop):  # The grading will meet it again, and report it.
            bank = self.bank(load_manifest(challenge), self._unused_seed, precision)
            bank.draw_ahead(cases := (*bank.suite.cases, *bank.drawn))
            for case in filter(bank.keeps, cases):
                with suppress(Skip), self.device.turn():
                    bank.answer(case)
            if not self.device.emulated:
                from judge.grading.timing import draw_timed_calls

                with self.device.turn():
                    draw_timed_calls(bank)

    def compile(
        self,
        submission: Submission,
        bank: CaseBank,
        pauses_in: Executor | None = None,
        stock: bool = False,
    ) -> Program:
        from judge.challenge.call import case_scalars

        if error := self._rejected_ahead.pop((submission, bank.manifest.name, bank.seed), None):
            raise CompileError(error.message, error.log)
        scalars = [case_scalars(bank.manifest, case) for case in (*bank.suite.cases, *bank.drawn)]
        scalars += probe_scalars(bank.manifest)
        manifest, target = bank.manifest, self.device.target
        return compile_submission(
            Build(submission, manifest, scalars, target, pauses_in, bank.precision, stock)
        )

    def build_ahead(self, submission: Submission, bank: CaseBank, stock: bool = False) -> None:
        """Fills the cache for a later grading, which reports any failure. Safe in a thread."""
        with suppress(Stop):
            try:
                program = self.compile(submission, bank, stock=stock)
            except CompileError as error:  # The cache keeps no failures.
                key = (submission, bank.manifest.name, bank.seed)
                self._rejected_ahead[key] = error.with_traceback(None)
            else:
                self.device.prepare(program, bank.manifest)

    def grade(
        self,
        challenge: str | Path,
        submission: Submission,
        options: Options = _DEFAULTS,
        progress: Callable[[Progress], None] | None = None,
    ) -> Report:
        """Raises BadInput for a bad call or a broken challenge; all else is a verdict."""
        while isinstance(
            outcome := self.attempt(challenge, submission, options, progress), Options
        ):
            options = outcome
        return outcome

    def attempt(
        self,
        challenge: str | Path,
        submission: Submission,
        options: Options,
        progress: Callable[[Progress], None] | None = None,
    ) -> Report | Options:
        """As `grade`; or, for a failure that a faster build may have caused, how to confirm it."""
        progress = progress or (lambda _: None)
        if is_problem_file(locate(challenge)):
            with suppress(Stop):  # The grading will meet it again, and report it.
                torch_server()  # It imports torch while the problem does.
        manifest = load_manifest(challenge)
        seed, version = self._take_seed(options), challenge_hash(manifest.location)
        findings = Findings(options.precision, manifest=manifest)
        forerunner = None
        try:
            progress(Progress("compiling", submission.name))
            # A problem has loaded torch already, and its build needs the bank's weights.
            if not (self._bank or self._warmed_up or manifest.problem):
                if options.case is None and worth_starting():
                    forerunner = Forerunner(manifest.location, seed, options.precision)
                with while_torch_loads(self._choice[0], self._warm_up_device):
                    scalars, target = probe_scalars(manifest), self.device.target
                    build = Build(submission, manifest, scalars, target, None, options.precision)
                    findings.program = compile_submission(replace(build, stock=options.stock_build))
                    self._builder.submit(self.device.prepare, findings.program, manifest)
                    progress(Progress("loading the challenge"))
            bank = self.bank(manifest, seed, options.precision)
            if forerunner:
                bank.await_parcels(forerunner.take)
            bank.draw_ahead(bank.select(options.case))
            pauses_in = None if self.device.emulated else self._builder
            findings.program = self.compile(submission, bank, pauses_in, options.stock_build)
            self._builder.submit(self.device.prepare, findings.program, manifest)
            from judge.grading.pipeline import run_checks

            run_checks(findings.program, bank, self.device, options, findings, progress)
        except Stop as stop:
            findings.faults.append(stop)
        finally:
            if forerunner:
                forerunner.close()
        if findings.doubts_shortcut:
            return replace(options, seed=seed, stock_build=True)
        return findings.report(manifest.name, version, submission, seed, self._device)

    def _take_seed(self, options: Options) -> int:
        if options.seed is not None:
            return options.seed
        seed, self._unused_seed = self._unused_seed, None
        return new_seed() if seed is None else seed


def grade(
    challenge: str | Path,
    file: str | Path,
    *,
    source: str | bytes | None = None,
    device: str = "auto",
    seed: int | None = None,
    case: str | None = None,
    dump: str | Path | None = None,
    precision: str = "float32",
) -> Report:
    """Grades one file, as `judge run` does. Raises BadInput where that would exit with 2.

    With `source`, the file is only a name.
    """
    folder = None if dump is None else as_path(dump, "dump")
    options = Options(seed, case, folder, precision=Precision.named(precision))
    with Session(device) as session:
        return session.grade(challenge, Submission.given(as_path(file, "file"), source), options)
