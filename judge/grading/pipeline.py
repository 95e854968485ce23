"""The checks of a compiled submission, in order."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from judge.challenge.authors_code import as_torch_starts
from judge.challenge.call import case_scalars
from judge.challenge.cases import Case
from judge.challenge.manifest import MIB
from judge.forms.form import Program
from judge.grading.ahead import compile_ahead
from judge.grading.case_bank import CaseBank
from judge.grading.correctness import check_answers, list_cases
from judge.grading.drawn import check_drawn_cases
from judge.grading.dump import dump_failed_case
from judge.grading.findings import Findings
from judge.grading.grading import Grading, Halt
from judge.grading.inspection import profile, sanitize
from judge.grading.memory import check_memory
from judge.grading.options import Options
from judge.grading.precision import find_precision_needed
from judge.grading.races import check_races
from judge.grading.room import require_room
from judge.grading.suite_check import try_suite_check
from judge.grading.timing import time_submission
from judge.records.errors import CompileError, Stop
from judge.records.report import Progress, SkippedCheck
from judge.records.verdict import Verdict
from judge.runner.interface import CardRunner, Device
from judge.sandbox import layers


@as_torch_starts()
def run_checks(
    program: Program,
    bank: CaseBank,
    device: Device,
    options: Options,
    findings: Findings,
    progress: Callable[[Progress], None],
) -> None:
    cases = bank.select(options.case)
    list_cases(bank, cases, findings)
    findings.one_case = options.case is not None
    check_statically(program, bank, cases)
    require_room(bank, cases, findings)
    findings.skipped += [
        SkippedCheck(f"containment: {layer.name}", layer.fix)
        for layer in layers()
        if not layer.present
    ]
    with device.open(program, bank.manifest) as runner:
        grading = Grading(bank, cases, runner, findings, progress)
        with suppress(Halt):
            try:
                compile_ahead(grading, bank.drawn if options.case is None else ())
                check_answers(grading, cases)
            finally:
                findings.printed = runner.printed  # Repeats would only print it all again.
            check_races(grading, cases)
            check_memory(grading, cases)
            try_suite_check(grading)
            if grading.first_runs and not findings.faults and options.case is None:
                check_drawn_cases(grading)
        if options.sanitize:
            sanitize(grading)
        if isinstance(runner, CardRunner) and not findings.faults and options.case is None:
            with suppress(Halt):
                time_submission(grading, runner, options.torch_compile)
        find_precision_needed(grading)
        if options.profile and not findings.faults:
            profile(grading)
        if options.dump:
            dump_failed_case(grading, options.dump)
        findings.skipped += runner.skipped_checks


def check_statically(program: Program, bank: CaseBank, cases: Sequence[Case]) -> None:
    """What needs no run is found for all cases at once, even those that the device would skip."""
    stops = []
    if program.static_bytes > (limit := bank.manifest.device_memory_limit):
        message = (
            f"its __device__ variables take {program.static_bytes / MIB:,.0f} MiB; "
            f"the limit is {limit // MIB:,} MiB"
        )
        stops.append(Stop(Verdict.MEMORY_LIMIT, message))
    for case in cases:
        try:
            program.form.work(program, bank.manifest, case_scalars(bank.manifest, case))
        except CompileError:
            raise
        except Stop as stop:
            stops.append(stop)
    if stops:
        raise min(stops, key=lambda stop: stop.verdict.precedence)
