"""What the checks have found so far. Needs no torch, so a compile error need not wait for it."""

from dataclasses import dataclass, field, replace

from judge.challenge.manifest import Manifest
from judge.forms.cuda.logs import CompilerLog
from judge.forms.form import Program
from judge.forms.submission import Submission
from judge.forms.table import form_of
from judge.records.errors import Stop
from judge.records.precision import Precision
from judge.records.report import (
    CaseResult,
    KernelResources,
    Mismatch,
    Origin,
    Race,
    Report,
    SkippedCheck,
    Status,
    SuiteCheck,
    Timing,
)
from judge.records.text import counted, describe_scalars
from judge.records.verdict import SkipReason, Verdict
from judge.runner.interface import Device, Run


@dataclass
class Findings:
    precision: Precision = Precision.FLOAT32
    precision_needed: Precision | None = None
    program: Program | None = None
    cases: dict[str, CaseResult] = field(default_factory=dict)
    unchecked: list[str] = field(default_factory=list)
    """The cases that ran, but whose answers cannot be decided."""
    faults: list[Stop] = field(default_factory=list)
    mismatch: Mismatch | None = None
    race: Race | None = None
    timing: Timing | None = None
    notes: list[str] = field(default_factory=list)
    skipped: list[SkippedCheck] = field(default_factory=list)
    printed: str = ""
    peak_scratch_bytes: int | None = None
    suite_check: SuiteCheck | None = None
    one_case: bool = False
    """Whether the caller chose a single case."""
    manifest: Manifest | None = None
    tool_output: dict[str, str] = field(default_factory=dict)
    kernels: dict[str, KernelResources] = field(default_factory=dict)
    """Of those that were compiled as it ran, each one's heaviest build."""
    tf32_lines: set[int] = field(default_factory=set)

    def observe(self, run: Run) -> None:
        self.peak_scratch_bytes = max(self.peak_scratch_bytes or 0, run.scratch_bytes)
        self.note_once(*run.notes)
        self.tf32_lines.update(run.tf32_lines)
        for kernel in run.kernels:
            builds = (self.kernels.get(kernel.name, kernel), kernel)
            self.kernels[kernel.name] = max(builds, key=lambda k: (k.spill_bytes, k.registers))

    def note_once(self, *notes: str) -> None:
        self.notes += [note for note in notes if note not in self.notes]

    def skip(self, case: str, reason: str, code: SkipReason) -> None:
        self.cases[case] = replace(
            self.cases[case], status=Status.SKIPPED, message=reason, skip_reason=code
        )
        if code is SkipReason.UNDECIDABLE:
            self.unchecked.append(case)

    def fail(self, case: str, verdict: Verdict, message: str, log: str = "") -> None:
        if verdict.undecided:
            self.skip(case, message, SkipReason(verdict.value))
        else:
            self.cases[case] = replace(
                self.cases[case], status=Status.FAILED, message=message, skip_reason=None
            )
        scalars = describe_scalars(self.cases[case].scalars)
        where = f"case '{case}'" + (f" ({scalars})" if scalars else "")
        self.faults.append(Stop(verdict, f"{where}: {message}", log))

    @property
    def doubts_shortcut(self) -> bool:
        """Whether only the stock build can confirm the verdict.

        A shortcut changes no device code, and a fault that comes with a traceback is Python's own.
        """
        if not (self.faults and self.program and self.program.took_shortcut):
            return False
        fault = min(self.faults, key=lambda fault: fault.verdict.precedence)
        return fault.verdict in (Verdict.COMPILE_ERROR, Verdict.RUNTIME_ERROR) and not fault.log

    def report(
        self, challenge: str, version: str, submission: Submission, seed: int, device: Device | None
    ) -> Report:
        verdict, message = self.conclude(bool(device and device.emulated))
        program = self.program
        log = "".join(fault.log for fault in self.faults) or (program.log if program else "")
        return Report(
            challenge=challenge,
            verdict=verdict,
            message=message,
            device=device.name if device else "none",
            seed=seed,
            precision=self.precision,
            precision_needed=self.precision_needed,
            cases=tuple(self.cases.values()),
            timing=self.timing if verdict is Verdict.ACCEPTED else None,
            challenge_hash=version,
            source_hash=submission.hash,
            file=submission.name,
            form=form_of(submission, self.manifest).name,
            skipped_checks=tuple(self.skipped),
            notes=(*self.notes, *(program.notes if program else ())),
            mismatch=self.mismatch,
            race=self.race,
            compiler_output=log,
            diagnostics=CompilerLog(log).diagnostics(submission.name),
            output=self.printed,
            kernels=(*(program.resources if program else ()), *self.kernels.values()),
            peak_scratch_bytes=self.peak_scratch_bytes,
            tool_output=self.tool_output,
            suite_check=self.suite_check,
        )

    def conclude(self, emulated: bool) -> tuple[Verdict, str]:
        """The verdict and its message."""
        if self.faults:
            fault = min(self.faults, key=lambda fault: fault.verdict.precedence)
            return fault.verdict, fault.message
        passed = [case for case in self.cases.values() if case.status is Status.PASSED]
        drawn = sum(case.origin is Origin.DRAWN for case in passed)
        skipped = [case for case in self.cases.values() if case.status is Status.SKIPPED]
        if not passed and self.unchecked:
            ran, why = counted(len(self.unchecked), "case"), self.cases[self.unchecked[0]].message
            return Verdict.PROVISIONAL, f"no answer was checked, though {ran} ran to the end; {why}"
        if not passed:
            verdict = Verdict.NEEDS_GPU if emulated else Verdict.JUDGE_ERROR
            return verdict, f"no case could be decided: {skipped[0].message}"
        if self.one_case:
            return Verdict.PROVISIONAL, f"passed '{passed[0].name}', the only case that was run"
        written = len(passed) - drawn
        count = f"{written} of {written + len(skipped)}" if skipped else f"all {written}"
        count = count.removeprefix("all ") if written == 1 and drawn else count
        count += f" written and {drawn} drawn" if drawn else ""
        if emulated:
            larger = f"the other {len(skipped)}, " if skipped else ""
            remains = f"a GPU must still run {larger}real schedules and the clock"
            return Verdict.PROVISIONAL, f"passed {count} cases on the CPU; {remains}"
        if skipped:
            return Verdict.PROVISIONAL, f"passed {count} cases; the others cannot be decided"
        return Verdict.ACCEPTED, f"passed {count} cases"
