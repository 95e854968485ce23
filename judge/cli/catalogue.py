"""`judge list`."""

import json

import click

from judge.challenge.catalogue import challenge_names, load_manifest
from judge.challenge.topics import by_topic


@click.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON list of objects.")
def command(as_json: bool) -> None:
    """List the challenges by topic, in the order in which to learn them."""
    manifests = [load_manifest(name) for name in challenge_names()]
    if as_json:
        entries = [
            {
                "name": manifest.name,
                "title": manifest.title,
                "difficulty": manifest.difficulty,
                "topic": manifest.topic or None,
                "order": manifest.order,
                "signature": manifest.signature.declaration,
            }
            for manifest in manifests
        ]
        click.echo(json.dumps(entries, indent=2))
        return
    width = max((len(manifest.name) for manifest in manifests), default=0)
    colours = {"easy": "green", "medium": "yellow", "hard": "red"}
    for number, topic in enumerate(by_topic(manifests)):
        click.secho("\n" * (number > 0) + topic.title, bold=True)
        for manifest in topic.challenges:
            difficulty = click.style(f"{manifest.difficulty:6}", fg=colours[manifest.difficulty])
            click.echo(f"  {manifest.name:{width}}  {difficulty}  {manifest.title}")
