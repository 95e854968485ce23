"""Opens a directory in LeetGPU's format, unchanged, from the user's own checkout."""

import ctypes
import inspect
import types
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from judge.budget.generators import seeded
from judge.challenge.authors_code import authors_code
from judge.challenge.formats.leetgpu_cases import Generators, type_name
from judge.challenge.manifest import DIFFICULTIES, Limits, Manifest
from judge.challenge.model import Challenge, StatedTolerance, Suite, Way
from judge.challenge.signature import (
    ElementType,
    Parameter,
    Role,
    ScalarParameter,
    Signature,
    TensorParameter,
)
from judge.records.errors import BadInput, BrokenChallenge

TIME_LIMIT = 10.0
"""Seconds a call. The format states none, so this only ends kernels that hang."""


def load(path: Path, module: types.ModuleType, seed: int) -> Challenge:
    directory, definition = path.parent, getattr(module, "Challenge", None)
    if not isinstance(definition, type):
        raise BrokenChallenge(f"{path}: it does not define the class Challenge")
    with authors_code(directory), seeded(0):
        on_host = definition(device="cpu")
        tolerance = StatedTolerance(float(on_host.atol), float(on_host.rtol))
        example = on_host.generate_example_test()
        parameters = {
            name: _parameter(name, c_type, Role(role), example.get(name))
            for name, (c_type, role) in on_host.get_solve_signature().items()
        }
        title = str(on_host.name)
    signature = Signature(tuple(p for p in parameters.values() if p is not None))
    if not signature.outputs:
        raise BrokenChallenge(f"{path}: get_solve_signature has no 'out' or 'inout' pointer")

    def generate() -> Suite:
        for name in (name for name, parameter in parameters.items() if parameter is None):
            kind = type_name(example.get(name)) or type(example.get(name)).__name__
            raise BadInput(
                f"{directory.name} cannot be solved in CUDA: its argument '{name}' is a {kind}, "
                "which this judge cannot pass to a kernel"
            )
        return Generators(on_host, signature).suite()

    level = directory.parent.name
    manifest = Manifest(
        name=directory.name,
        directory=directory,
        title=title,
        difficulty=level if level in DIFFICULTIES else "medium",
        signature=signature,
        limits=Limits(),
        time_limit=TIME_LIMIT,
    )
    reference = _reference(definition, list(parameters))
    return Challenge(manifest, reference, generate, stated_tolerance=tolerance, foreign=True)


def _parameter(name: str, c_type: Any, role: Role, example: object) -> Parameter | None:
    """None for an argument that C cannot take.

    A pointer's type is that of the example's tensor: ctypes has no half, and writes uint16 for it.
    """
    if isinstance(c_type, type) and issubclass(c_type, ctypes._SimpleCData):
        element = np.dtype(c_type).name
        return ScalarParameter(name, ElementType(element)) if element in list(ElementType) else None
    if (element := type_name(example)) in list(ElementType):
        return TensorParameter(name, ElementType(element), role, dimensions=None)
    return None


def _reference(definition: Callable[..., Any], names: list[str]) -> Way:
    """Inputs are drawn on the host, but `self.device` must be where the call's tensors are."""

    def reference_impl(*arguments: Any) -> None:
        device = next(value.device for value in arguments if hasattr(value, "shape"))
        method = definition(device=str(torch.device(device))).reference_impl
        by_name: Mapping[str, Any] = dict(zip(names, arguments, strict=True))
        if set(inspect.signature(method).parameters) == set(names):
            method(**by_name)
        else:
            method(*arguments)

    return reference_impl
