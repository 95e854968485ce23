"""Times an accepted submission on inputs that it has not seen, and checks what it computed."""

import random
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import torch

from judge.budget.errors import Spreads
from judge.challenge.authors_code import authors_code
from judge.challenge.call import Call
from judge.challenge.cases import Case
from judge.grading.answers import Assessment, assess
from judge.grading.baselines import baselines, compiled, time_baseline
from judge.grading.case_bank import CaseBank
from judge.grading.correctness import record
from judge.grading.grading import Grading
from judge.grading.roofline import least_time
from judge.records.errors import BrokenChallenge, JudgeError, Skip
from judge.records.report import Progress, SkippedCheck, Status, Timing
from judge.records.verdict import SkipReason
from judge.runner.interface import CardRunner, Stopwatch, TimedRun
from judge.runner.samples import SETTLED_MS, Median, lower_quartile

WARM_UPS = 3
ROUND = 16
MIN_CALLS = 7
MAX_CALLS = 96
ENOUGH_MS = 500
CHECKED_CALLS = 4
STRANGER = (
    "Another program was using the card during the timing, so the times are not to be relied on. "
    "`nvidia-smi` lists the programs on a card."
)
_MAX_KEPT_BYTES = 2**30
"""Of the timed calls' inputs and outputs, which stay on the card until the sample is chosen."""


def time_submission(grading: Grading, runner: CardRunner, torch_compile: bool = False) -> None:
    bank, case = grading.bank, grading.bank.suite.performance
    if grading.findings.cases[case.name].status is not Status.PASSED:
        return
    grading.progress(Progress("timing", case.name))
    bank.stop_drawing()  # Its threads would hold up the clock.
    with grading.blaming(case), runner.stopwatch(bank.call(case)) as stopwatch:
        if not (measured := measure(grading, case, stopwatch)):
            return
        call = bank.call(case)
        baseline, baseline_ms = _best_baseline(grading, call, runner)
        own_share = runner.own_share(call)
    # Outside the stopwatch's turn, which would keep other judges waiting while it compiles.
    compiled_ms = _time_compiled(grading, baseline, call, runner) if torch_compile else None
    median, method = measured
    with authors_code(bank.manifest.location):
        flops = bank.challenge.flops(**call.scalars) if bank.challenge.flops else None
    floor = least_time(runner.card, call, flops, bank.precision)
    grading.findings.timing = Timing(
        median_ms=median.value,
        low_ms=median.low,
        high_ms=median.high,
        calls=median.count,
        baseline_ms=baseline_ms,
        baseline=baseline,
        speedup=baseline_ms / median.value,
        method=method,
        tflops=flops / median.value / 1e9 if flops else None,
        share_of_limit=floor.milliseconds / median.value,
        limit_method=floor.method,
        own_kernel_share=own_share,
        compiled_ms=compiled_ms,
    )


def measure(
    grading: Grading, case: Case, stopwatch: Stopwatch, checks: int = CHECKED_CALLS
) -> tuple[Median, str] | None:
    """The time and its method; or None, with the reason recorded, unless the timed calls pass."""
    runs = _timed_runs(grading, case, stopwatch)
    stranger = stopwatch.saw_stranger()
    if not (checked := _check_sample(grading, case, runs, checks)):
        return None
    median = Median.of([max(run.milliseconds, SETTLED_MS) for run in runs.values()])
    method = (
        f"the whole device, by CUDA events, each call on new inputs from a cold L2; "
        f"{checked} of the calls checked"
    )
    if stranger:
        grading.findings.notes.append(STRANGER)
        method += "; another program was using the card"
    witness = lower_quartile(list(runs.values()))
    if witness.witnessed is None:
        return median, method
    if witness.witnessed <= median.value + witness.slack:
        return median, f"{method}; confirmed by the judge's clock within {witness.slack:.2f} ms"
    if not stranger:
        grading.findings.notes.append(
            f"The submission's process reported {median.value:.4f} ms a call, which is more than "
            f"{witness.slack:.2f} ms under the judge's own clock: its timer was changed, or the "
            "machine is busy. The time shown is the judge's."
        )
    own = Median.of([max(run.trusted, SETTLED_MS) for run in runs.values()])
    return own, method.replace("CUDA events", "the judge's own clock")


def timed_draws(bank: CaseBank) -> range:
    """The indices of all the inputs that timing may need from the host."""
    case = bank.suite.performance
    return range(1, 1 if case.bulky else _most_calls(bank.call(case)) + 1)


def draw_timed_calls(bank: CaseBank) -> None:
    """Puts all of those on the card."""
    _draw(bank, bank.suite.performance, timed_draws(bank))


def _draw(bank: CaseBank, case: Case, indices: range) -> dict[int, Call]:
    bank.draw_ahead([case], indices)
    return {index: bank.call(case, index) for index in indices}


def _most_calls(call: Call) -> int:
    size = sum(tensor.nbytes for tensor in call.contents.values())
    size += sum(map(call.byte_size, call.signature.outputs))
    return min(MAX_CALLS, _MAX_KEPT_BYTES // max(size, 1))


def _timed_runs(grading: Grading, case: Case, stopwatch: Stopwatch) -> dict[int, TimedRun]:
    """By their draw's index, fastest first. Rounds go on until the median settles, or to a cap."""
    bank = grading.bank
    warm_up = [stopwatch.time(bank.call(case)).trusted for _ in range(WARM_UPS)][-1]
    by_time = int(ENOUGH_MS / max(warm_up, SETTLED_MS))
    most = max(MIN_CALLS, min(_most_calls(bank.call(case)), by_time))
    runs: dict[int, TimedRun] = {}
    while len(runs) < most:
        indices = range(len(runs) + 1, min(len(runs) + ROUND, most) + 1)
        if case.bulky:
            _time_one_by_one(bank, case, indices, stopwatch, runs)
        else:
            runs |= {n: stopwatch.time(call) for n, call in _draw(bank, case, indices).items()}
        if Median.of([run.milliseconds for run in runs.values()]).settled:
            break
    return dict(sorted(runs.items(), key=lambda entry: entry[1].trusted))


def _time_one_by_one(
    bank: CaseBank, case: Case, indices: range, stopwatch: Stopwatch, runs: dict[int, TimedRun]
) -> None:
    """Adds to `runs`, of which only the fastest keeps its outputs."""
    for index in indices:
        runs[index] = stopwatch.time(bank.call(case, index))
        fastest = min(runs, key=lambda n: runs[n].trusted)
        runs |= {n: replace(run, outputs={}) for n, run in runs.items() if n != fastest}


def _check_sample(
    grading: Grading, case: Case, runs: dict[int, TimedRun], checks: int
) -> int | None:
    """How many calls were checked; None if one was wrong, or none could be decided.

    A budget for every call would take too long, so the sample is chosen after the fact. A time
    stands only if the call at the lower quartile took about as long or less, so skipping work
    lowers it only if that call skipped too. The sample is that call, and others of the faster
    half at random. Of a bulky case it is the fastest call alone: if that one did the work, no
    time is lower than an honest one.
    """
    first = lower_quartile(list(runs))
    others = [index for index in list(runs)[: len(runs) // 2 + 1] if index != first]
    sample, checked = (first, *random.SystemRandom().sample(others, len(others))), 0
    sample = tuple(runs)[:1] if case.bulky else sample
    for index, assessment in islice(_decided(grading.bank, case, runs, sample), checks):
        if not assessment.passed:
            occasion = f" in timed call {index}, on inputs drawn afresh"
            record(grading, case, assessment, runs[index].outputs, index, occasion)
            return None
        grading.findings.note_once(*assessment.notes)
        checked += 1
    if not checked:
        grading.findings.skip(case.name, "no timed call could be decided", SkipReason.UNDECIDABLE)
    return checked or None


def _decided(
    bank: CaseBank, case: Case, runs: dict[int, TimedRun], sample: Sequence[int]
) -> Iterator[tuple[int, Assessment]]:
    """Passes over a draw that cannot be decided. If near-ties spread through them all, another
    suite's own tolerance must hold for one."""
    spread = []
    for index in sample:
        try:
            yield index, assess(bank.challenge, bank.answer(case, index), runs[index].outputs)
        except Spreads:
            spread.append(index)
        except Skip:
            continue
    if len(spread) == len(sample) and bank.challenge.stated_tolerance:
        for index in spread:
            answer = bank.expect_as_stated(case, index)
            if (assessment := assess(bank.challenge, answer, runs[index].outputs)).passed:
                break
        yield index, assessment


def _time_compiled(grading: Grading, name: str, call: Call, runner: CardRunner) -> float | None:
    grading.progress(Progress("timing torch.compile"))
    baseline = compiled(baselines(grading.bank.challenge)[name])
    try:
        return time_baseline(grading.bank, baseline, call, runner).value
    except (BrokenChallenge, torch.OutOfMemoryError) as error:
        grading.findings.skipped.append(SkippedCheck("torch.compile", str(error).split("\n")[0]))
        return None


def _best_baseline(grading: Grading, call: Call, runner: CardRunner) -> tuple[str, float]:
    challenge, times = grading.bank.challenge, {}
    for name, baseline in baselines(challenge).items():
        with suppress(torch.OutOfMemoryError, Skip):
            times[name] = time_baseline(grading.bank, baseline, call, runner).value
    if not times:
        raise JudgeError("no PyTorch baseline runs on this card and fits in its memory")
    return min(times.items(), key=lambda entry: entry[1])
