"""Statements, rendered once by another process, so that the site never waits for torch."""

import hashlib
import logging
import select
import subprocess
import threading
from collections import deque
from contextlib import suppress
from pathlib import Path

import msgspec
from markupsafe import Markup

from judge.challenge.catalogue import CATALOGUE
from judge.records.version import VERSION
from judge.server.challenges import Challenges, Offered
from judge.server.children import child

log = logging.getLogger(__name__)


class Statements:
    def __init__(self, folder: Path, challenges: Challenges) -> None:
        folder.mkdir(exist_ok=True)
        self._challenges = challenges
        self._files = {name: folder / f"{name}-{_key(c)}.html" for name, c in challenges.items()}
        for stale in set(folder.iterdir()) - set(self._files.values()):
            stale.unlink(missing_ok=True)
        self._pending = deque(name for name, file in self._files.items() if not _read(file))
        self._wanted: str | None = None

    def get(self, name: str) -> Markup | None:
        """None while it is `pending`, or if it failed. One that is asked for is rendered next."""
        if not (html := _read(self._files[name])):
            self._wanted = name
        return html

    @property
    def pending(self) -> list[str]:
        return list(self._pending)

    def render_pending(self, stop: threading.Event) -> None:
        while self._pending and not stop.is_set():
            with child("judge.server.statement_renderer", stdout=subprocess.PIPE) as renderer:
                assert renderer.stdin and renderer.stdout
                alive = True
                while self._pending and alive:
                    name = self._wanted if self._wanted in self._pending else self._pending[0]
                    assert name
                    paths = (self._challenges[name].manifest.location, self._files[name])
                    with suppress(BrokenPipeError):
                        renderer.stdin.write(msgspec.json.encode([*map(str, paths)]) + b"\n")
                    while not select.select([renderer.stdout], [], [], 0.25)[0]:
                        if stop.is_set():
                            renderer.kill()
                            return
                    alive = bool(renderer.stdout.readline())
                    self._pending.remove(name)
                    if not _read(self._files[name]):
                        log.error("the statement of %s could not be rendered", name)


def _read(file: Path) -> Markup | None:
    """A damaged file is as good as none."""
    try:
        html = file.read_text("utf-8")
    except (FileNotFoundError, UnicodeError):
        return None
    return Markup(html) if html.rstrip().endswith(">") else None


def _key(offered: Offered) -> str:
    digest = hashlib.sha256(f"{VERSION} {offered.hash}".encode())
    for folder in (offered.manifest.directory, CATALOGUE / "_shared"):
        for template in sorted(folder.glob("*.html")):
            digest.update(template.read_bytes())
    return digest.hexdigest()[:16]
