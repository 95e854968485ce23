"""The data directory: private to its owner, and used by one server at a time."""

import fcntl
import logging
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from judge.records.errors import BadInput

log = logging.getLogger(__name__)

# Anything else is what a power cut or a bad disk has left, and may be easy to guess.
_WHOLE_SECRET = re.compile(rb"[!-~]{32,}\s*")


@dataclass(frozen=True)
class DataDirectory:
    path: Path

    @property
    def database(self) -> Path:
        return self.path / "judge.sqlite"

    @property
    def queue_file(self) -> Path:
        return self.path / "queue.sqlite"

    @property
    def queue_url(self) -> str:
        return f"sqlite:///{self.queue_file}"

    @property
    def statements(self) -> Path:
        return self.path / "statements"

    @property
    def operator_file(self) -> Path:
        """Tells the operator's commands where the server listens, and the key that it asks for."""
        return self.path / "operator.json"

    @property
    def secret_file(self) -> Path:
        return self.path / "secret"

    @property
    def used(self) -> bool:
        """Whether a server has run here. It makes these only once it has a database."""
        return any(path.exists() for path in (self.secret_file, self.queue_file, self.statements))

    def secret(self) -> str:
        """Signs cookies. Kept, so that a restart logs nobody out."""
        try:
            if self.secret_file.exists():
                if _WHOLE_SECRET.fullmatch(self.secret_file.read_bytes()):
                    return self.secret_file.read_text()
                log.warning("%s was damaged and is made anew, so all log-ins end", self.secret_file)
            write_private(self.secret_file, secret := secrets.token_hex(32))
        except OSError as error:
            raise BadInput(f"cannot use {self.secret_file}: {error.strerror}") from None
        return secret


def write_private(path: Path, text: str) -> None:
    """A reader finds the whole text or no file, even after a power cut."""
    draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}")
    draft.touch(0o600)
    with draft.open("w", encoding="utf-8") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)


@contextmanager
def claim(path: Path) -> Iterator[DataDirectory]:
    try:
        path.mkdir(0o700, parents=True, exist_ok=True)
        if not any(path.iterdir()):
            path.chmod(0o700)
        # A directory that holds other things, such as /tmp, is not ours to close.
        if path.stat().st_mode & 0o077:
            raise BadInput(
                f"other users can open {path}, which would hold passwords and sources; "
                f"run 'chmod 700 {path}' or choose a new directory"
            )
        lock = (path / "lock").open("a")
    except OSError as error:
        raise BadInput(f"cannot use {path} as the data directory: {error.strerror}") from None
    with lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise BadInput(f"another server is using {path}") from None
        yield DataDirectory(path.resolve())
