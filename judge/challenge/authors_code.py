"""Runs a challenge's own code, apart from the judge's state and from other challenges'."""

import importlib
import re
import sys
import threading
import traceback
import types
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

import torch

from judge.budget.caller import FLOAT32_PRODUCTS, default_settings
from judge.budget.generators import seeded
from judge.budget.pinned import fork_safe
from judge.challenge import DATA_ROOT
from judge.challenge.sources import code_file, find_sources
from judge.records.errors import BadInput, BrokenChallenge, Skip, Stop

_LOADING = fork_safe(threading.RLock())
"""Loading changes sys.path and sys.modules, which all threads share."""


@contextmanager
def as_torch_starts() -> Iterator[None]:
    """Whatever the caller has set, so that a seed gives the same inputs and the same verdict."""
    outside = torch.inference_mode(False) if torch.is_inference_mode_enabled() else nullcontext()
    with default_settings(), FLOAT32_PRODUCTS, outside:
        yield


@contextmanager
def authors_code(location: Path) -> Iterator[None]:
    """Turns what a challenge's own code raises into its file, line and cause."""
    try:
        with as_torch_starts():
            yield
    except (BadInput, Stop, Skip, torch.OutOfMemoryError, MemoryError):
        raise
    except SyntaxError as error:
        raise BrokenChallenge(f"{error.filename}:{error.lineno}: {error.msg}") from error
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [frame for frame in frames if Path(frame.filename).is_relative_to(location)]
        where = f"{own[-1].filename}:{own[-1].lineno}" if own else code_file(location)
        raise BrokenChallenge(f"{where}: {type(error).__name__}: {error}") from error


def run_module(path: Path, roots: Sequence[Path]) -> types.ModuleType:
    """Runs a challenge's file, with `roots` importable. Its own modules are read afresh too."""
    module = types.ModuleType(f"judge_challenge_{path.parent.name}")
    module.__file__ = str(path)
    # What the process could import by itself may be a library, which must not run twice.
    shared = {DATA_ROOT, *(Path(entry).resolve() for entry in sys.path)} - {path.parent}
    sources = find_sources(path, roots).items()
    own = {re.split("[/.]", n)[0] for n, file in sources if all(r / n != file for r in shared)}
    location = path.parent if roots else path
    with _LOADING, _importing(roots, own), authors_code(location), seeded(0):
        sys.modules[module.__name__] = module
        exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    return module


@contextmanager
def _importing(roots: Sequence[Path], own: Collection[str]) -> Iterator[None]:
    """Others may have modules named like its `own`, as the catalogue has `reference`."""

    def take_out() -> dict[str, types.ModuleType]:
        names = [name for name in list(sys.modules) if name.partition(".")[0] in private]
        return {name: sys.modules.pop(name) for name in names}

    installed = {name for name in own if "-packages/" in repr(sys.modules.get(name))}
    private = {*own} - installed - sys.stdlib_module_names
    others, state = take_out(), (sys.path, sys.dont_write_bytecode)
    # Bytecode would litter the author's folder, and can outlive an edit made in the same second.
    sys.path, sys.dont_write_bytecode = [*map(str, roots), *sys.path], True
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path, sys.dont_write_bytecode = state
        take_out()
        sys.modules.update(others)
