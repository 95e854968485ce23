"""A case with its inputs drawn: the arguments of one call."""

import hashlib
import inspect
import math
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import ArrayLike

from judge.budget.generators import seeded
from judge.challenge.authors_code import authors_code
from judge.challenge.cases import Case
from judge.challenge.expressions import Number, Scalars
from judge.challenge.manifest import Manifest
from judge.challenge.patterns import varying
from judge.challenge.signature import POISON as POISON
from judge.challenge.signature import ElementType, Role, Shape, Signature, TensorParameter
from judge.challenge.sources import code_file
from judge.records.errors import BrokenChallenge

COMPARED_AT_ONCE = 2**27
"""Bytes."""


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

    def output(self, tensor: TensorParameter, raw: torch.Tensor) -> torch.Tensor:
        """From the bytes that a submission left. Bools stay bytes: torch would read 2 as true."""
        typed = raw if tensor.type is ElementType.BOOL else raw.view(torch_type(tensor.type))
        return typed.view(self.shapes[tensor.name])

    def arguments(self, copy_inputs: bool = True) -> dict[str, torch.Tensor | Number]:
        """Fresh copies in the signature's order, with poisoned outputs."""
        values: dict[str, torch.Tensor | Number] = dict(self.scalars)
        for tensor in self.signature.tensors:
            if tensor.name in self.contents:
                held, copy = self.contents[tensor.name], copy_inputs or tensor.role is not Role.IN
                values[tensor.name] = held.clone() if copy else held
            else:
                shape = self.shapes[tensor.name]
                size = (self.byte_size(tensor),)
                raw = torch.full(size, POISON, dtype=torch.uint8, device=self.device)
                values[tensor.name] = raw.view(torch_type(tensor.type)).view(shape)
        return {parameter.name: values[parameter.name] for parameter in self.signature.parameters}


def torch_type(element: ElementType) -> torch.dtype:
    return getattr(torch, element)


def bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    # Not `reshape`, which keeps any stride for a single element.
    return tensor.contiguous().as_strided([tensor.numel()], [1]).view(torch.uint8)


def same_bytes(one: torch.Tensor, other: torch.Tensor) -> bool:
    """Of two tensors of one size. On a card, one comparison would take as much memory again."""
    return all(map(torch.equal, *(bytes_of(t).split(COMPARED_AT_ONCE) for t in (one, other))))


def holds(tensor: torch.Tensor, byte: int = POISON) -> torch.Tensor:
    """For each element in turn, whether all its bytes are this one."""
    return (bytes_of(tensor).view(-1, tensor.element_size()) == byte).all(1)


def rounded_to(values: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """A finite value saturates in fp8, as in a card's conversion. In torch's it may become NaN."""
    if dtype.is_floating_point and dtype.itemsize == 1 and values.dtype != dtype:
        values, largest = values.float(), torch.finfo(dtype).max
        keep = values.isinf() & (dtype == torch.float8_e5m2)  # The other has no infinity.
        values = torch.where(keep, values, values.clamp(-largest, largest))
    return values.to(dtype)


def case_scalars(manifest: Manifest, case: Case) -> Scalars:
    """The scalars as a kernel receives them: a float is rounded to its C type."""
    expected = [scalar.name for scalar in manifest.signature.scalars]
    if set(case.scalars) != set(expected):
        raise _broken(manifest, case, f"has the scalars {list(case.scalars)}, not {expected}")
    with authors_code(manifest.location):
        scalars = {
            scalar.name: np.dtype(scalar.type.value).type(case.scalars[scalar.name]).item()
            for scalar in manifest.signature.scalars
        }
    for scalar in manifest.signature.scalars:
        value = case.scalars[scalar.name]
        if not scalar.type.floating and scalars[scalar.name] != value:
            kind = "bool" if scalar.type is ElementType.BOOL else "integer"
            raise _broken(manifest, case, f"gives {value!r} for the {kind} {scalar.name}")
    return scalars


def case_shapes(manifest: Manifest, case: Case) -> dict[str, Shape]:
    scalars = case_scalars(manifest, case)
    with authors_code(manifest.location):
        return {
            t.name: t.shape(scalars) if t.dimensions is not None else tuple(case.shapes[t.name])
            for t in manifest.signature.tensors
        }


def case_elements(manifest: Manifest, case: Case) -> int:
    return sum(map(math.prod, case_shapes(manifest, case).values()))


def draw(manifest: Manifest, case: Case, seed: int, device: str = "cpu", index: int = 0) -> Call:
    """Draws on the host, so that a seed gives the same inputs on every device, unless it is bulky.

    Each case has a stream of its own, and each `index` another independent draw of it.
    """
    name_digest = int.from_bytes(hashlib.sha256(case.name.encode()).digest()[:8])
    rng = np.random.default_rng([seed, name_digest, index])
    shapes = case_shapes(manifest, case)
    contents = {}
    scalars, pattern = case_scalars(manifest, case), getattr(case, "pattern", None)
    # For an author who draws from a global generator. It must take nothing from `rng`'s stream.
    global_seed = int(np.random.SeedSequence([seed, name_digest, index, 1]).generate_state(1)[0])
    varied = varying(rng, pattern, largest=max(4 * sum(map(math.prod, shapes.values())), 2**16))
    with authors_code(manifest.location), seeded(global_seed), varied as rng:
        if callable(given := case.inputs):
            offered = {"scalars": scalars, "device": device if case.bulky else "cpu"}
            asked = offered.keys() & inspect.signature(given).parameters
            given = given(rng, shapes, **{name: offered[name] for name in asked})
        if unknown := [name for name in given if name not in shapes]:
            raise _broken(manifest, case, f"gives '{unknown[0]}', which is not a tensor argument")
        if missing := [t.name for t in manifest.signature.inputs if t.name not in given]:
            raise _broken(manifest, case, f"does not give the input '{missing[0]}'")
        for tensor in (t for t in manifest.signature.tensors if t.name in given):
            source, shape = given[tensor.name], shapes[tensor.name]
            values = _as_tensor(source(rng, shape) if callable(source) else source)
            if problem := _misfit(values, tensor, shape):
                raise _broken(manifest, case, problem)
            contents[tensor.name] = rounded_to(values, torch_type(tensor.type))
    on_device = {name: values.to(device) for name, values in contents.items()}
    return Call(manifest.signature, scalars, shapes, on_device, device)


def _as_tensor(values: ArrayLike | torch.Tensor) -> torch.Tensor:
    if isinstance(values, torch.Tensor):  # numpy has neither bfloat16 nor fp8.
        return values.detach().contiguous()
    return torch.from_numpy(np.require(values, None, ["C", "W"]))


def _misfit(values: torch.Tensor, tensor: TensorParameter, shape: Shape) -> str:
    if values.shape != shape:
        return f"gives {tensor.name} the shape {tuple(values.shape)}, not {shape}"
    if tensor.type is ElementType.BOOL and not torch.equal(values.bool().to(values.dtype), values):
        # Nearly every number is true, so a draw such as uniform(0, 1) would test nothing.
        advice = "draw it as in rng.random(shape) < 0.5"
        return f"gives the bool {tensor.name} values other than 0 and 1; {advice}"
    return ""


def _broken(manifest: Manifest, case: Case, problem: str) -> BrokenChallenge:
    return BrokenChallenge(f"{code_file(manifest.location)}: case '{case.name}' {problem}")
