"""Where a submission's process may write."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from judge.records.errors import JudgeError


@contextmanager
def temporary_workdir() -> Iterator[Path]:
    try:
        directory = tempfile.TemporaryDirectory(prefix="judge-")
    except OSError as error:
        raise JudgeError(f"cannot make a temporary directory: {error}") from None
    with directory:
        yield Path(directory.name)
