"""Running one of the judge's own modules in the sandbox."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from judge.sandbox.policy import PACKAGE, Policy


def python_command(module: str, *args: str) -> list[str]:
    """Like `python -m`, with the judge's own copy of the package, installed or not."""
    boot = Path(__file__).resolve().with_name("boot.py")
    search_path = os.pathsep.join(map(str, _search_path()))
    return [sys.executable, "-I", "-B", "-u", str(boot), search_path, module, *args]


def python_policy(workdir: Path, readable: Iterable[Path] = (), **options: Any) -> Policy:
    prefixes = {sys.prefix, sys.base_prefix, sys.base_exec_prefix}
    interpreter = [
        Path(sys.executable),
        *(Path(prefix, part) for prefix in prefixes for part in ("lib", "lib64", "pyvenv.cfg")),
        *Path("/etc").glob("python3*"),  # Debian's standard library links to here.
    ]
    return Policy(workdir, (*interpreter, *_search_path(), PACKAGE, *readable), **options)


def _search_path() -> list[Path]:
    """Where libraries are. The rest of sys.path is the user's own directory, or the checkout."""
    named = {Path(entry).resolve() for entry in os.environ.get("PYTHONPATH", "").split(os.pathsep)}
    named.discard(Path.cwd())
    if (PACKAGE.parent / "pyproject.toml").exists():
        named.discard(PACKAGE.parent)
    entries = dict.fromkeys(Path(entry).absolute() for entry in sys.path)
    return [
        entry
        for entry in entries
        if entry.resolve() in named or entry.name in ("site-packages", "dist-packages")
    ]
