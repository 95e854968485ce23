"""Runs cases again for the faults of memory that a first run can hide."""

from collections.abc import Sequence
from contextlib import suppress

import torch

from judge.challenge.call import Call, bytes_of, holds
from judge.challenge.cases import Case
from judge.challenge.signature import TensorParameter
from judge.grading.answers import assess
from judge.grading.correctness import record
from judge.grading.grading import Grading
from judge.grading.unwritten import filled, lead_with, poisoned_outputs
from judge.records.errors import Skip
from judge.records.report import Progress
from judge.runner.interface import CardRunner

OTHER_POISON = 0x5A
"""Large and positive in every integer type, where the first is -1 or the largest value."""
EARLY_CASES = 6
"""These run with that poison and with zeros even if every element was written, since atomicMax
or atomicMin into an output can count on what it held and leave no trace of it."""


def check_memory(grading: Grading, cases: Sequence[Case]) -> None:
    runner, cases = grading.runner, [case for case in cases if case.name in grading.first_runs]
    for done, case in enumerate(cases):
        grading.progress(Progress("checking memory", case.name, done, len(cases)))
        call = grading.bank.call(case, grading.draws[case.name])
        with grading.blaming(case), suppress(Skip):
            if isinstance(runner, CardRunner):
                runner.probe_edges(call, grading.first_runs[case.name])
            if not grading.findings.faults:
                _vary_poison(grading, case, call, early=done < EARLY_CASES)


def _vary_poison(grading: Grading, case: Case, call: Call, early: bool) -> None:
    """An integer has no NaN, so its poison may be its right value."""
    first = grading.first_runs[case.name].outputs
    integers = [output for output in poisoned_outputs(call) if not output.type.floating]
    if not any(early or holds(first[output.name]).any() for output in integers):
        return
    for byte in (OTHER_POISON, 0) if early else (OTHER_POISON,):
        if not _passes_from(grading, case, filled(call, integers, byte), integers, byte):
            return


def _passes_from(
    grading: Grading, case: Case, call: Call, integers: list[TensorParameter], byte: int
) -> bool:
    bank, first = grading.bank, grading.first_runs[case.name].outputs
    outputs = grading.runner.run(call).outputs
    if all(torch.equal(bytes_of(outputs[o.name]), bytes_of(first[o.name])) for o in integers):
        return True
    # Derived anew, since the reference too may leave some elements as they were.
    assessment = assess(bank.challenge, bank.expect_of(call), outputs)
    if assessment.passed:
        return True
    record(grading, case, assessment, outputs, grading.draws[case.name])
    name = next(result.name for result in assessment.results if not result.passed)
    if count := int((holds(outputs[name], byte) & holds(first[name])).sum()):
        cause = (
            f"never written: {count:,} of the elements of '{name}' keep whatever they held before "
            "the call. Write every element, even where the answer is -1 or 'none'."
        )
    else:
        cause = (
            f"the answer in '{name}' depends on what the output held before the call. Give it a "
            "first value before an atomic or anything else reads it."
        )
    lead_with(grading, case, cause)
    return False
