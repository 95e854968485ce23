"""Opens a Python file in KernelBench's format: `Model`, `get_inputs` and `get_init_inputs`."""

import hashlib
import re
import threading
import types
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from judge.budget.generators import seeded
from judge.challenge.authors_code import authors_code
from judge.challenge.formats.kernelbench_cases import suite_of
from judge.challenge.formats.kernelbench_noise import SeededNoise, untraced
from judge.challenge.formats.kernelbench_outline import Outline, built, outline_of
from judge.challenge.manifest import (
    DEFAULT_DEVICE_MEMORY,
    DEFAULT_HOST_MEMORY,
    Limits,
    Manifest,
    Problem,
)
from judge.challenge.model import Challenge, StatedTolerance
from judge.challenge.sources import source_text

STATED = StatedTolerance(atol=1e-4, rtol=1e-4)
"""KernelBench's for float32."""
TIME_LIMIT = 30.0
"""Seconds a call. The format states none, and a plain kernel on its largest problems takes many."""
ROOM = 8
"""A solution may take this many times the memory of all of Model's tensors, as im2col does."""
_DIFFICULTIES = {"level1": "easy", "level3": "hard", "level4": "hard"}


def load(path: Path, module: types.ModuleType, seed: int) -> Challenge:
    source = source_text(path)
    outline = outline_of(path, source)
    # The solution's process must know this one. It cannot work back from it to the inputs' seed.
    weights_seed = int.from_bytes(hashlib.sha256(f"weights {seed}".encode()).digest()[:4])
    manifest = Manifest(
        name=path.stem,
        directory=path.parent,
        title=" ".join(re.sub(r"^\d+_", "", path.stem).replace("_", " ").split()),
        difficulty=_DIFFICULTIES.get(path.parent.name, "medium"),
        signature=outline.signature,
        limits=Limits(),
        time_limit=TIME_LIMIT,
        device_memory_limit=max(DEFAULT_DEVICE_MEMORY, ROOM * outline.made_bytes),
        host_memory_limit=DEFAULT_HOST_MEMORY + ROOM * outline.weight_bytes,
        problem=Problem(
            path,
            source,
            weights_seed,
            outline.arguments,
            outline.result,
            outline.shapes,
            outline.weight_bytes,
            outline.all_float32,
        ),
    )
    model = _Model(path, module, outline, weights_seed)
    return Challenge(
        manifest,
        model.reference_impl,
        partial(suite_of, module.get_inputs, outline),
        baselines={"eager torch": model.eager},
        stated_tolerance=STATED,
        foreign=True,
        warm_up=model.build,
        draws_noise=outline.draws_noise,
    )


class _Model:
    """One grading's instance of the file's Model. It stays in training mode, as in KernelBench."""

    def __init__(self, path: Path, module: types.ModuleType, outline: Outline, seed: int) -> None:
        self._path, self._module, self._outline, self._seed = path, module, outline, seed
        self._building = threading.Lock()
        self._instance: nn.Module | None = None
        self._device = torch.device("cpu")

    def build(self) -> nn.Module:
        """On the host, whose generator gives ModelNew the same weights."""
        with self._building, authors_code(self._path):
            if self._instance is None:
                self._instance = built(self._module, partial(seeded, self._seed))
        return self._instance

    def eager(self, *tensors: Tensor) -> Callable[[], Any]:
        """Takes the signature's arguments. Its call returns what Model does."""
        if self._instance is None or self._device != tensors[-1].device:
            untraced(partial(self._move, tensors[-1].device))
        assert self._instance is not None
        return partial(self._instance, *self._outline.nested(tensors))

    def _move(self, device: torch.device) -> None:
        self.build().to(device)
        self._device = device

    def reference_impl(self, *tensors: Tensor) -> None:
        outline, forward = self._outline, self.eager(*tensors)
        noise = SeededNoise(self._seed, self._device) if outline.draws_noise else nullcontext()
        with torch.no_grad():
            with noise:
                results = [leaf for leaf in tree_leaves(forward()) if leaf is not None]
            for output, result in zip(tensors[-len(results) :], results, strict=True):
                if result.shape != output.shape:
                    raise ValueError(
                        "the shape of what Model returns depends on its inputs' values"
                    )
                output.copy_(result)
