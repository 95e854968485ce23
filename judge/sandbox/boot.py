"""`boot.py SEARCH_PATH MODULE ARGS...` runs a module of the package that holds this file.

The package is loaded by its path, so the directory around it need not be readable.
"""

import importlib.util
import os
import runpy
import signal
import sys
from pathlib import Path


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Python's handler would hide who sent it.
    _, search_path, *sys.argv = sys.argv
    sys.path[:0] = [
        entry for entry in search_path.split(os.pathsep) if entry not in ("", *sys.path)
    ]
    spec = importlib.util.spec_from_file_location(
        "judge", Path(__file__).parents[1] / "__init__.py"
    )
    assert spec and spec.loader
    sys.modules["judge"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["judge"])
    runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
