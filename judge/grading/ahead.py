"""Lets a card's runner compile for all the cases at once, while the judge derives their answers."""

from collections.abc import Callable, Sequence
from contextlib import suppress

from judge.challenge.call import Call, case_elements, case_scalars, case_shapes
from judge.challenge.cases import Case
from judge.grading.grading import Grading
from judge.records.errors import Skip
from judge.runner.interface import CardRunner

_MOST_DERIVED_ELEMENTS = 2**25
"""A larger case's answer would keep the runner waiting, and take much of the card."""


def compile_ahead(grading: Grading, drawn: Sequence[Case]) -> None:
    bank, manifest, cases = grading.bank, grading.bank.manifest, (*grading.cases, *drawn)

    def derive(compiling: Callable[[], bool]) -> None:
        small = [case for case in cases if case_elements(manifest, case) <= _MOST_DERIVED_ELEMENTS]
        bank.draw_ahead(small)
        for case in small:
            if not compiling():
                return
            with suppress(Skip):
                bank.answer(case)

    if isinstance(grading.runner, CardRunner):
        calls = (
            Call(manifest.signature, case_scalars(manifest, case), case_shapes(manifest, case), {})
            for case in (cases[:1] if manifest.problem else cases)  # A problem's have one shape.
        )
        grading.runner.compile_ahead(calls, derive)
