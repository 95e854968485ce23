"""challenge.py: the reference, the generators and the optional extras, loaded and checked."""

import importlib
import pkgutil
import random
import sys
import threading
import traceback
import types
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch

from judge.challenge.cases import Case
from judge.challenge.catalogue import DATA_ROOT
from judge.challenge.manifest import Manifest
from judge.records.errors import BadInput, BrokenChallenge, Skip, Stop

Way = Callable[..., Any]
"""Takes the signature's arguments in order and writes the outputs in place, as `reference_impl`
does. A way that does not apply to a case returns NotImplemented."""
Baseline = Callable[..., Callable[[], object]]
"""Takes the same arguments, prepares outside the clock, and returns the call to time."""

_LOADING = threading.RLock()
"""Loading changes sys.path and sys.modules, which all threads share."""


@dataclass(frozen=True)
class Suite:
    example: Case
    functional: tuple[Case, ...]
    performance: Case

    @property
    def cases(self) -> tuple[Case, ...]:
        return (self.example, *self.functional, self.performance)


@dataclass(frozen=True)
class StatedTolerance:
    """The fixed tolerance of a directory in LeetGPU's format."""

    atol: float
    rtol: float


@dataclass(frozen=True)
class Challenge:
    manifest: Manifest
    reference_impl: Way
    generate: Callable[[], Suite]
    honest_ways: Mapping[str, Way] = field(default_factory=dict)
    wrong_ways: Mapping[str, Way] = field(default_factory=dict)
    baselines: Mapping[str, Baseline] = field(default_factory=dict)
    yardsticks: Mapping[str, Baseline] = field(default_factory=dict)
    """Timed by `judge bench` beside the baselines, though they compute something else."""
    flops: Callable[..., float] | None = None
    """Takes the scalars by name."""
    sweep: Callable[[], Sequence[Case]] | None = None
    sweep_facts: Callable[..., Mapping[str, float]] | None = None
    """Takes the scalars by name; returns more columns for `judge bench`."""
    measures: Mapping[str, Callable[..., torch.Tensor]] = field(default_factory=dict)
    """Takes the arguments; returns a quantity that `limits.values` bounds (or its extremes)."""
    stated_tolerance: StatedTolerance | None = None

    def suite(self, seed: int) -> Suite:
        """Runs the generators. Global generators are seeded too, for authors who use them."""
        with authors_code(self.manifest.directory), seeded(seed):
            suite = self.generate()
        name, count = Counter(case.name for case in suite.cases).most_common(1)[0]
        if count > 1:
            path = self.manifest.directory / "challenge.py"
            raise BrokenChallenge(f"{path}: {count} cases are named '{name}'")
        return suite


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds Python's, numpy's and torch's global generators, and restores them afterwards."""
    python_state, numpy_state = random.getstate(), np.random.get_state()
    with torch.random.fork_rng(devices=[]):
        random.seed(seed)
        np.random.seed(seed % 2**32)
        torch.default_generator.manual_seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


@contextmanager
def authors_code(directory: Path) -> Iterator[None]:
    """Turns what a challenge's own code raises into its file, line and cause."""
    try:
        yield
    except (BadInput, Stop, Skip, torch.OutOfMemoryError, MemoryError):
        raise
    except SyntaxError as error:
        raise BrokenChallenge(f"{error.filename}:{error.lineno}: {error.msg}") from error
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [f"{f.filename}:{f.lineno}" for f in frames if directory in Path(f.filename).parents]
        where = own[-1] if own else directory / "challenge.py"
        raise BrokenChallenge(f"{where}: {type(error).__name__}: {error}") from error


def run_module(path: Path, import_roots: Sequence[Path]) -> types.ModuleType:
    """Runs a challenge's file afresh, with `import_roots` importable while it loads."""
    module = types.ModuleType(f"judge_challenge_{path.parent.name}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    with _LOADING, _importable(import_roots), authors_code(path.parent):
        exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    return module


@contextmanager
def _importable(roots: Sequence[Path]) -> Iterator[None]:
    search_path = sys.path
    sys.path = [*map(str, roots), *search_path]
    importlib.invalidate_caches()
    try:
        yield
    finally:
        sys.path = search_path


@contextmanager
def _own_modules(directory: Path) -> Iterator[None]:
    """The modules beside challenge.py are its alone, and are read afresh on each load.

    Another challenge may have one of the same name, and so may the catalogue: `reference`.
    """
    own = {module.name for module in pkgutil.iter_modules([str(directory)])}
    private = own - ({name.partition(".")[0] for name in list(sys.modules)} - {"reference"})

    def take_out() -> dict[str, types.ModuleType]:
        names = [name for name in list(sys.modules) if name.partition(".")[0] in private]
        return {name: sys.modules.pop(name) for name in names}

    others = take_out()
    try:
        yield
    finally:
        take_out()
        sys.modules.update(others)


def load_definition(manifest: Manifest) -> Challenge:
    path = manifest.directory / "challenge.py"
    with _LOADING, _own_modules(manifest.directory):
        module = run_module(path, [manifest.directory, DATA_ROOT])

    def required(name: str) -> Callable[..., Any]:
        if not callable(function := getattr(module, name, None)):
            raise BrokenChallenge(f"{path}: it does not define the function {name}")
        return function

    def a_case(value: object, generator: Callable[..., Any]) -> Case:
        if not isinstance(value, Case):
            line = getattr(getattr(generator, "__code__", None), "co_firstlineno", 1)
            found = type(value).__name__
            raise BrokenChallenge(f"{path}:{line}: expected a judge.Case, got a {found}")
        return value

    def named(name: str) -> Mapping[str, Callable[..., Any]]:
        table = getattr(module, name, {})
        if not isinstance(table, Mapping) or not all(
            isinstance(key, str) and callable(function) for key, function in table.items()
        ):
            raise BrokenChallenge(f"{path}: {name} must map names to functions")
        return table

    reference_impl = required("reference_impl")
    example, functional, performance = (
        required(f"generate_{kind}_test") for kind in ("example", "functional", "performance")
    )
    return Challenge(
        manifest,
        reference_impl,
        lambda: Suite(
            a_case(example(), example),
            tuple(a_case(case, functional) for case in functional()),
            a_case(performance(), performance),
        ),
        honest_ways=named("HONEST_WAYS"),
        wrong_ways=named("WRONG_WAYS"),
        baselines=named("BASELINES"),
        yardsticks=named("YARDSTICKS"),
        sweep_facts=getattr(module, "sweep_facts", None),
        flops=getattr(module, "flops", None),
        sweep=getattr(module, "generate_sweep", None),
        measures=named("MEASURES"),
    )
