"""Runs the user's file as a module."""

import io
import linecache
import sys
from collections.abc import Mapping
from pathlib import Path
from types import ModuleType

from judge.forms.python.package import Package

MODULE = "submission"
"""Not `__main__`, so the file's own test stays unrun."""
FILE = f"{MODULE}.py"
"""What frames and Triton's line tables call it, wherever it lies. So two processes build alike."""


def run_file(package: Package, namespace: Mapping[str, object] | None = None) -> ModuleType:
    """`namespace` holds globals that the file may use without defining them."""
    # Triton reads a kernel's source back. From the file, a coding comment could garble it.
    linecache.cache[FILE] = (len(package.text), None, io.StringIO(package.text).readlines(), FILE)
    Path(FILE).write_text(package.text, "utf-8")
    module = sys.modules[MODULE] = ModuleType(MODULE)
    vars(module).update(namespace or {}, __name__=MODULE, __file__=FILE)
    sys.argv = [package.name]
    exec(compile(package.text, FILE, "exec", dont_inherit=True), vars(module))
    return module
