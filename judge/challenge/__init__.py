"""Challenge directories: signatures, limits, cases and their inputs."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
DATA_ROOT = _PACKAGE / "data" if (_PACKAGE / "data").is_dir() else _PACKAGE.parent
"""Holds challenges/ and reference/: the wheel's data, or else the checkout."""
