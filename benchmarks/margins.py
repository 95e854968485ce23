"""The most of its budget that each correct kernel uses on a GPU, over all cases and many seeds.

python -m benchmarks.margins [--seeds N] CHALLENGE...
"""

from contextlib import ExitStack

import click

from judge.challenge.catalogue import load_manifest
from judge.forms.submission import Submission
from judge.grading.answers import assess
from judge.grading.session import Session
from judge.validation.expectations import submissions_folder

MOST_BUDGET_USED = 0.6


def margins(challenge: str, seeds: range) -> dict[str, tuple[float, str]]:
    manifest = load_manifest(challenge)
    files = sorted((submissions_folder(manifest.directory) / "accepted").glob("*.cu"))
    worst = {path.name: (0.0, "") for path in files}
    with Session("gpu") as session, ExitStack() as stack:
        bank = session.bank(manifest, 0)
        programs = {path.name: session.compile(Submission.read(path), bank) for path in files}
        runners = {
            name: stack.enter_context(session.device.open(program, manifest))
            for name, program in programs.items()
        }
        for seed in seeds:
            bank = session.bank(manifest, seed)
            bank.draw_ahead(bank.suite.cases)
            for case in bank.suite.cases:
                for name, runner in runners.items():
                    outputs = runner.run(bank.call(case)).outputs
                    for result in assess(bank.challenge, bank.answer(case), outputs).results:
                        used = float("inf") if result.budget_used is None else result.budget_used
                        worst[name] = max(worst[name], (used, f"{case.name}, seed {seed}"))
    return worst


@click.command()
@click.argument("challenges", nargs=-1, required=True)
@click.option("--seeds", default=20)
@click.option("--first-seed", default=0)
def main(challenges: tuple[str, ...], seeds: int, first_seed: int) -> None:
    over = False
    for challenge in challenges:
        for name, (used, where) in margins(
            challenge, range(first_seed, first_seed + seeds)
        ).items():
            click.echo(f"{challenge}/{name}: {used:.2f} ({where})")
            over |= used > MOST_BUDGET_USED
    raise SystemExit(over)


if __name__ == "__main__":
    main()
