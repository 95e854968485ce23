"""The data directory: private to its owner, and used by one server at a time."""

import fcntl
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from judge.records.errors import BadInput


@dataclass(frozen=True)
class DataDirectory:
    path: Path

    @property
    def database(self) -> Path:
        return self.path / "judge.sqlite"

    @property
    def queue_url(self) -> str:
        return f"sqlite:///{self.path / 'queue.sqlite'}"

    @property
    def statements(self) -> Path:
        return self.path / "statements"

    @property
    def operator_file(self) -> Path:
        """Tells `judge rejudge` where the server listens, and holds the key that it asks for."""
        return self.path / "operator.json"

    @property
    def secret_file(self) -> Path:
        return self.path / "secret"

    def secret(self) -> str:
        """Signs cookies. Kept, so that a restart logs nobody out. A power cut can empty it."""
        if not self.secret_file.exists() or not self.secret_file.stat().st_size:
            write_private(self.secret_file, secrets.token_hex(32))
        return self.secret_file.read_text()


def write_private(path: Path, text: str) -> None:
    """A reader finds the whole text or no file."""
    draft = path.with_name(f"{path.name}.{secrets.token_hex(4)}")
    draft.touch(0o600)
    draft.write_text(text, "utf-8")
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
