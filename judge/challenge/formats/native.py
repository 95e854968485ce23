"""The judge's own format: challenge.yaml, and the functions of challenge.py."""

from collections.abc import Callable, Mapping
from pathlib import Path
from types import ModuleType
from typing import Any

from judge.challenge.cases import Case
from judge.challenge.manifest import read_manifest
from judge.challenge.model import Challenge, Suite
from judge.records.errors import BrokenChallenge


def load(path: Path, module: ModuleType, seed: int) -> Challenge:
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
        read_manifest(path.parent),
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
        check_outputs=required("check_outputs") if hasattr(module, "check_outputs") else None,
    )
