"""Grades submissions one after another on one device, keeping what can be kept between them."""

from __future__ import annotations

import secrets
import threading
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from importlib import import_module
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Self

from judge.challenge.catalogue import challenge_hash, load_manifest
from judge.challenge.manifest import Manifest
from judge.forms.cuda.logs import CompilerLog
from judge.forms.probes import probe_scalars
from judge.forms.program import Program
from judge.forms.submission import Submission
from judge.forms.table import compile_submission
from judge.grading.findings import Findings
from judge.grading.options import MAX_SEED, Options
from judge.records.errors import CompileError, JudgeError, Skip, Stop
from judge.records.report import Progress, Report
from judge.records.verdict import Verdict
from judge.runner.devices import choose_device
from judge.runner.interface import Device

if TYPE_CHECKING:
    from judge.grading.case_bank import CaseBank

_DEFAULTS = Options()


def new_seed() -> int:
    """Too many for a submission to search for the one that made its inputs."""
    return secrets.randbelow(MAX_SEED + 1)


def load_torch() -> ModuleType:
    try:
        return import_module("torch")
    except (ImportError, OSError) as error:
        raise JudgeError(f"torch does not load ({error}); pip install torch") from None


def _load_ahead() -> None:
    with suppress(JudgeError):  # The grading will meet it again, and report it.
        load_torch()
        import_module("judge.grading.pipeline")


class Session:
    def __init__(self, device: str = "auto", card: int = 0, warm: bool = False) -> None:
        """A `warm` session starts each grading's processes during the one before."""
        self._choice = (device, card, warm)
        self._device: Device | None = None
        self._bank: tuple[tuple[Path, str, int], CaseBank] | None = None
        self._unused_seed: int | None = None
        self._rejected_ahead: dict[tuple[Submission, CaseBank], CompileError] = {}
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

    def bank(self, manifest: Manifest, seed: int) -> CaseBank:
        """The last one is kept, so files that share a seed share its inputs and budgets."""
        load_torch()
        from judge.grading.case_bank import CaseBank

        key = (manifest.directory, challenge_hash(manifest.directory), seed)
        if not self._bank or self._bank[0] != key:
            if self._bank:
                self._bank[1].close()
            self._bank = None
            self._rejected_ahead.clear()
            self._bank = (key, CaseBank(manifest.directory, seed, self.device))
        return self._bank[1]

    def prepare(self, challenge: str | Path) -> None:
        """Draws and derives now what the next grading that names no seed will use."""
        if self._unused_seed is None:
            self._unused_seed = new_seed()
        with suppress(Stop):  # The grading will meet it again, and report it.
            bank = self.bank(load_manifest(challenge), self._unused_seed)
            bank.draw_ahead(bank.suite.cases)
            for case in bank.suite.cases:
                with suppress(Skip):
                    bank.answer(case)
            if not self.device.work_limit:
                from judge.grading.timing import draw_timed_calls

                draw_timed_calls(bank)

    def compile(
        self, submission: Submission, bank: CaseBank, pauses_in: Executor | None = None
    ) -> Program:
        from judge.challenge.call import case_scalars

        if error := self._rejected_ahead.pop((submission, bank), None):
            raise CompileError(error.message, error.log)
        scalars = [case_scalars(bank.manifest, case) for case in bank.suite.cases]
        scalars += probe_scalars(bank.manifest)
        return compile_submission(submission, bank.manifest, scalars, self.device.target, pauses_in)

    def build_ahead(self, submission: Submission, bank: CaseBank) -> None:
        """Fills the cache for a later grading, which reports any failure. Safe in a thread."""
        with suppress(Stop):
            try:
                program = self.compile(submission, bank)
            except CompileError as error:  # The cache keeps no failures.
                self._rejected_ahead[submission, bank] = error.with_traceback(None)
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
        progress = progress or (lambda _: None)
        manifest = load_manifest(challenge)
        seed, version = self._take_seed(options), challenge_hash(manifest.directory)
        findings, program, log = Findings(), None, ""
        try:
            if not self._bank:
                program = self._compile_while_torch_loads(submission, manifest, progress)
            bank = self.bank(manifest, seed)
            bank.draw_ahead(bank.select(options.case))
            progress(Progress("compiling", submission.name))
            pauses_in = None if self.device.work_limit else self._builder
            program = self.compile(submission, bank, pauses_in)
            self._builder.submit(self.device.prepare, program, manifest)
            from judge.grading.pipeline import run_checks

            run_checks(program, bank, self.device, options, findings, progress)
        except Stop as stop:
            findings.faults.append(stop)
            log = stop.log if isinstance(stop, CompileError) else ""

        emulated = bool(self._device and self._device.work_limit)
        verdict, message = findings.conclude(emulated)
        log = log or (program.log if program else "")
        return Report(
            challenge=manifest.name,
            verdict=verdict,
            message=message,
            device=self._device.name if self._device else "none",
            seed=seed,
            cases=tuple(findings.cases.values()),
            timing=findings.timing if verdict is Verdict.ACCEPTED else None,
            challenge_hash=version,
            source_hash=submission.hash,
            file=submission.name,
            form=submission.form,
            skipped_checks=tuple(findings.skipped),
            notes=tuple(findings.notes),
            mismatch=findings.mismatch,
            race=findings.race,
            compiler_output=log,
            diagnostics=CompilerLog(log).diagnostics(submission.name),
            output=findings.printed,
            kernels=program.resources if program else (),
            peak_scratch_bytes=findings.peak_scratch_bytes,
            tool_output=findings.tool_output,
        )

    def _compile_while_torch_loads(
        self, submission: Submission, manifest: Manifest, progress: Callable[[Progress], None]
    ) -> Program:
        """That takes seconds, in which the runner starts too. A compile error does not wait."""
        # First, since a module that two threads import can reach one of them half made.
        import_module(f"judge.runner.{'cpu' if self._choice[0] == 'cpu' else 'gpu'}.device")
        loading = threading.Thread(target=_load_ahead)
        loading.start()
        progress(Progress("compiling", submission.name))
        target, probes = self.device.target, probe_scalars(manifest)
        program = compile_submission(submission, manifest, probes, target)
        self._builder.submit(self.device.prepare, program, manifest)
        progress(Progress("loading the challenge"))
        loading.join()
        return program

    def _take_seed(self, options: Options) -> int:
        if options.seed is not None:
            return options.seed
        seed, self._unused_seed = self._unused_seed, None
        return new_seed() if seed is None else seed


def grade(
    challenge: str | Path,
    file: str | Path,
    *,
    device: str = "auto",
    seed: int | None = None,
    case: str | None = None,
    dump: str | Path | None = None,
) -> Report:
    """Grades one file, as `judge run` does. Raises BadInput where that would exit with 2."""
    options = Options(seed, case, None if dump is None else Path(dump))
    with Session(device) as session:
        return session.grade(challenge, Submission.read(file), options)
