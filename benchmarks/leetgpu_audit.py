"""Validates every directory of a LeetGPU checkout, and sums up what the judge can say of them.

    python benchmarks/leetgpu_audit.py CHECKOUT [--device cpu] [--json FILE]

It reads the checkout that it is given, and fetches nothing. docs/leetgpu.md has the results.
"""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import click

from judge.challenge.catalogue import load_challenge
from judge.grading.case_bank import CaseBank
from judge.records.errors import BadInput
from judge.runner.devices import DEVICES, choose_device
from judge.runner.interface import Device
from judge.validation.case_checks import check_cases
from judge.validation.checks.passable import PLAIN
from judge.validation.records import Basis, Finding, Kind, Validation
from judge.validation.work import Work, work_on

DERIVED = (Basis.BUDGET, Basis.EXACT)

# Above `judge validate`'s limits, which a transformer block's weights alone would pass.
CPU_ELEMENTS = 2**24
CPU_STEPS = 1e8


def audit(directory: Path, device: Device, work: Work) -> Validation | None:
    """None if it does not load. The statement and the starters are left out."""
    try:
        load_challenge(directory)
    except BadInput as error:
        click.echo(error, err=True)
        return None
    try:
        records = check_cases(CaseBank(directory, 0, device), work, lambda _: None, keep=False)
    except BadInput as error:
        records = [Finding(Kind.BROKEN, None, str(error))]
    return Validation.of(directory.name, records)


def basis(validation: Validation) -> str:
    """The weakest way in which any of its cases is compared; undecidable only if all are."""
    seen = {case.basis for case in validation.cases}
    order = (Basis.STATED_TOLERANCE, *DERIVED, Basis.UNDECIDABLE)
    return next((candidate for candidate in order if candidate in seen), "unusable")


def float32_share(validation: Validation) -> float:
    derived = {case.case for case in validation.cases if case.basis in DERIVED}
    shares = (t.share for t in validation.trials if t.way == PLAIN and t.case in derived)
    return max(shares, default=0.0)


def found(kind: Kind, saying: str = "") -> Callable[[Validation], bool]:
    return lambda v: any(f.kind is kind and re.search(saying, f.message) for f in v.findings)


def summarise(validations: list[Validation], directories: int) -> None:
    derived = [v for v in validations if basis(v) in DERIVED]
    cases = [case for v in validations for case in v.cases]
    timed = [case for case in cases if case.case == "performance"]
    click.echo(f"\nloaded: {len(validations)} of {directories}")
    click.echo(f"derived budget or exact comparison: {len(derived)}")
    for label, group in (("cases", cases), ("performance tests", timed)):
        ran = sum(case.basis is not Basis.SKIPPED for case in group)
        click.echo(f"{label} within the work limit: {ran} of {len(group)}")
    if derived:
        worst = max(derived, key=float32_share)
        click.echo(f"most of a budget used by float32: {float32_share(worst):.3g} ({worst.name})")
    groups: dict[str, Callable[[Validation], bool]] = {
        "float32 outside the budget": lambda v: float32_share(v) > 1,
        "an honest way past its share of the budget": found(Kind.UNPASSABLE, "of the budget"),
        "exact comparison": lambda v: basis(v) == Basis.EXACT,
        "graded by the stated tolerance": lambda v: basis(v) == Basis.STATED_TOLERANCE,
        "every case undecidable": lambda v: basis(v) == Basis.UNDECIDABLE,
        "some cases undecidable": lambda v: (
            basis(v) in DERIVED and any(case.basis is Basis.UNDECIDABLE for case in v.cases)
        ),
        "unusable": lambda v: basis(v) == "unusable",
        "float32 misses the stated tolerance": found(Kind.UNPASSABLE, f"atol.* {PLAIN} by"),
        "some honest way misses the stated tolerance": found(Kind.UNPASSABLE, "atol"),
        "the stated tolerance lets a trivial answer through": found(Kind.TRIVIAL_ANSWER, "atol"),
        "the budget lets a trivial answer through": found(Kind.TRIVIAL_ANSWER, "the budget"),
        **{
            kind: found(kind)
            for kind in Kind
            if kind not in (Kind.UNPASSABLE, Kind.TRIVIAL_ANSWER)
            and any(map(found(kind), validations))
        },
    }
    for label, belongs in groups.items():
        names = [v.name for v in validations if belongs(v)]
        click.echo(f"{label}: {len(names)}  {' '.join(names)}".rstrip())


@click.command()
@click.argument("checkout", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--device", type=click.Choice(DEVICES), default="auto", show_default=True)
@click.option("--only", default="", help="A regular expression for the directories' names.")
@click.option("--json", "json_file", type=click.Path(path_type=Path), help="Saves every record.")
def main(checkout: Path, device: str, only: str, json_file: Path | None) -> None:
    chosen = choose_device(device)
    work = work_on(chosen.tensor_device)
    if chosen.emulated:
        performance = replace(work.performance, elements=CPU_ELEMENTS)
        work = replace(work, performance=performance, case=replace(performance, steps=CPU_STEPS))
    files = sorted(checkout.resolve().glob("**/challenge.py"))
    directories = [file.parent for file in files if re.search(only, file.parent.name)]
    validations = []
    for directory in directories:
        if validation := audit(directory, chosen, work):
            validations.append(validation)
            kinds = " ".join(sorted({finding.kind for finding in validation.findings}))
            share = float32_share(validation)
            click.echo(f"{directory.name:48}{basis(validation):18}{share:<10.3g}{kinds}".rstrip())
            if json_file:
                json_file.write_text(json.dumps([v.to_dict() for v in validations]))
    summarise(validations, len(directories))


if __name__ == "__main__":
    main()
