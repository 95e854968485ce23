"""`python -m judge.present.measure`: stores the tolerances that statements quote."""

from dataclasses import replace

import click
import torch

from judge.challenge.catalogue import challenge_names, load_challenge
from judge.present.tolerances import SEED, STORED, measure, stand_in
from judge.records.errors import BadInput, Skip


@click.command()
@click.argument("challenges", nargs=-1)
def command(challenges: tuple[str, ...]) -> None:
    """Derive each challenge's tolerances on its performance test, into its tolerances.json.

    With no argument, the whole catalogue. A GPU is used where there is one.
    """
    device = "cuda" if torch.cuda.is_available() else "cpu"
    for name in challenges or challenge_names():
        try:
            challenge = load_challenge(name)
            suite, directory = challenge.suite(SEED), challenge.manifest.directory
            figures = measure(challenge, suite.performance, device)
            replace(figures, stand_in=stand_in(challenge, suite)).write(directory)
        except (BadInput, Skip, OSError) as error:
            raise click.UsageError(f"{name}: {error}") from None
        click.echo(directory / STORED)


if __name__ == "__main__":
    command()
