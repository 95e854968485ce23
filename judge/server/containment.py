"""Refuses to run strangers' code where the sandbox would not hold it."""

import logging
import tempfile
from pathlib import Path

from judge import sandbox
from judge.records.errors import BadInput

log = logging.getLogger(__name__)

PROBE_SECONDS = 60


def require_containment(waived: bool) -> tuple[str, ...]:
    """Returns the names of the missing layers, which only the operator may waive."""
    missing = [layer for layer in sandbox.layers() if not layer.present]
    names = tuple(layer.name for layer in missing)
    if missing and not waived:
        fixes = "".join(f"\n  {layer.name}: {layer.fix}" for layer in missing)
        raise BadInput(
            f"this machine cannot contain submissions:{fixes}\n"
            "If you trust everyone who can submit, pass --allow-uncontained."
        )
    if missing:
        log.warning("submissions run without: %s", ", ".join(names))
    return names


def require_unreadable(file: Path, waived: bool) -> None:
    """Tries to read `file` with a submission's rights, which cover /usr and Python's own paths."""
    with tempfile.TemporaryDirectory() as workdir:
        policy = sandbox.python_policy(Path(workdir), disposable=True)
        probe = sandbox.run(["/usr/bin/head", "-c0", str(file)], policy, PROBE_SECONDS)
    if probe.returncode != 0:
        return
    problem = f"submissions could read the data directory {file.parent}"
    if not waived:
        raise BadInput(
            f"{problem}; choose one outside /usr, the Python installation and PYTHONPATH"
        )
    log.warning(problem)
