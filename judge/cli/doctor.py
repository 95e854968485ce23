"""`judge doctor`: what this machine has and lacks."""

import click

_COLOURS = {"ok": "green", "absent": "yellow", "broken": "red"}


@click.command("doctor")
def command() -> None:
    """Say what this machine has and lacks, with the fix.

    The exit code is 1 if something that grading needs is broken.
    """
    from judge.cli.checkup import Health, examine
    from judge.records.text import one_line

    broken = False
    for symptom in examine():
        health = click.style(f"{symptom.health:<7}", fg=_COLOURS[symptom.health])
        click.echo(f"{health} {symptom.part:<31} {one_line(symptom.detail)}".rstrip())
        broken |= symptom.health is Health.BROKEN
    raise SystemExit(int(broken))
