"""Statements as static pages, which need no server and no network."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from judge.challenge.model import Challenge
from judge.challenge.topics import by_topic
from judge.forms.table import starters_of
from judge.present.statement import statement_html
from judge.present.templating import STYLESHEET, environment
from judge.records.errors import BadInput


def write_site(directory: Path, challenges: Sequence[Challenge]) -> Path:
    """Returns the index. All is rendered first, so that a broken challenge changes no file."""
    manifests = [challenge.manifest for challenge in challenges]
    for name, count in Counter(["index", *(manifest.name for manifest in manifests)]).items():
        if count > 1:
            raise BadInput(f"two pages would be named {name}.html; rename a challenge's directory")

    pages = environment()
    files = {
        "index.html": pages.get_template("site_index.html").render(topics=by_topic(manifests)),
        STYLESHEET.name: STYLESHEET.read_text("utf-8"),
    }
    for manifest, challenge in zip(manifests, challenges, strict=True):
        starters = starters_of(manifest)
        files[f"{manifest.name}.html"] = pages.get_template("site_challenge.html").render(
            manifest=manifest, starters=starters.values(), statement=statement_html(challenge)
        )
        for name, starter in starters.items():
            files[starter.file_name(f"starters/{manifest.name}_{name}")] = starter.render(manifest)
    try:
        (directory / "starters").mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (directory / name).write_text(content, "utf-8")
    except OSError as error:
        raise BadInput(f"cannot write {error.filename or directory}: {error.strerror}") from None
    return directory / "index.html"
