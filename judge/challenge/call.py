"""A case with its inputs drawn: the arguments of one call."""

import hashlib
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch

from judge.challenge.authors_code import authors_code
from judge.challenge.cases import Case
from judge.challenge.expressions import Number, Scalars
from judge.challenge.manifest import Manifest
from judge.challenge.signature import ElementType, Shape, Signature, TensorParameter
from judge.records.errors import BrokenChallenge

POISON = 0xFF
"""Fills every byte of outputs and scratch. As a float of any width it is a NaN, and not the one
that arithmetic yields, so 'never written' can be told from 'computed NaN'."""


@dataclass(frozen=True)
class Call:
    signature: Signature
    scalars: Scalars
    shapes: Mapping[str, Shape]
    """Of every tensor, outputs included."""
    contents: Mapping[str, torch.Tensor]
    """Of every input, and of any output that the case fills. Nothing may write to these."""
    device: str = "cpu"

    def byte_size(self, tensor: TensorParameter) -> int:
        return math.prod(self.shapes[tensor.name]) * tensor.type.size

    def arguments(self) -> dict[str, torch.Tensor | Number]:
        """Fresh copies in the signature's order, with poisoned outputs."""
        values: dict[str, torch.Tensor | Number] = dict(self.scalars)
        for tensor in self.signature.tensors:
            if tensor.name in self.contents:
                values[tensor.name] = self.contents[tensor.name].clone()
            else:
                shape = self.shapes[tensor.name]
                size = (self.byte_size(tensor),)
                raw = torch.full(size, POISON, dtype=torch.uint8, device=self.device)
                values[tensor.name] = raw.view(torch_type(tensor.type)).view(shape)
        return {parameter.name: values[parameter.name] for parameter in self.signature.parameters}


def torch_type(element: ElementType) -> torch.dtype:
    return getattr(torch, element)


def case_scalars(manifest: Manifest, case: Case) -> Scalars:
    """The scalars as a kernel receives them: a float is rounded to its C type."""
    expected = [scalar.name for scalar in manifest.signature.scalars]
    if set(case.scalars) != set(expected):
        raise _broken(manifest, case, f"has the scalars {list(case.scalars)}, not {expected}")
    scalars = {}
    for scalar in manifest.signature.scalars:
        value = case.scalars[scalar.name]
        with authors_code(manifest.directory):
            scalars[scalar.name] = np.dtype(scalar.type.value).type(value).item()
        if not scalar.type.floating and scalars[scalar.name] != value:
            raise _broken(manifest, case, f"gives {value!r} for the integer {scalar.name}")
    return scalars


def case_shapes(manifest: Manifest, case: Case) -> dict[str, Shape]:
    scalars = case_scalars(manifest, case)
    with authors_code(manifest.directory):
        return {
            t.name: t.shape(scalars) if t.dimensions is not None else tuple(case.shapes[t.name])
            for t in manifest.signature.tensors
        }


def case_elements(manifest: Manifest, case: Case) -> int:
    return sum(map(math.prod, case_shapes(manifest, case).values()))


def draw(manifest: Manifest, case: Case, seed: int, device: str = "cpu", index: int = 0) -> Call:
    """Draws on the host, so that a seed gives the same inputs on every device.

    Each case has a stream of its own, and each `index` another independent draw of it.
    """
    name_digest = int.from_bytes(hashlib.sha256(case.name.encode()).digest()[:8])
    rng = np.random.default_rng([seed, name_digest, index])
    shapes = case_shapes(manifest, case)
    contents = {}
    with authors_code(manifest.directory):
        given = case.inputs(rng, shapes) if callable(case.inputs) else case.inputs
        if unknown := [name for name in given if name not in shapes]:
            raise _broken(manifest, case, f"gives '{unknown[0]}', which is not a tensor argument")
        if missing := [t.name for t in manifest.signature.inputs if t.name not in given]:
            raise _broken(manifest, case, f"does not give the input '{missing[0]}'")
        for tensor in (t for t in manifest.signature.tensors if t.name in given):
            source, shape = given[tensor.name], shapes[tensor.name]
            values = np.asarray(source(rng, shape) if callable(source) else source)
            if values.shape != shape:
                problem = f"gives {tensor.name} the shape {values.shape}, not {shape}"
                raise _broken(manifest, case, problem)
            contents[tensor.name] = torch.from_numpy(np.require(values, None, ["C", "W"]))
    return Call(
        manifest.signature,
        case_scalars(manifest, case),
        shapes,
        {
            t.name: contents[t.name].to(torch_type(t.type)).to(device)
            for t in manifest.signature.tensors
            if t.name in contents
        },
        device,
    )


def _broken(manifest: Manifest, case: Case, problem: str) -> BrokenChallenge:
    return BrokenChallenge(f"{manifest.directory / 'challenge.py'}: case '{case.name}' {problem}")
