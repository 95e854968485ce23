"""Builds a solution's ModelNew as KernelBench does, calls it, and hands on what it returns."""

import random
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from types import ModuleType

import numpy as np
import torch
from torch import nn

from judge.challenge.manifest import STOCK_SETTINGS, filled_in
from judge.forms.messages import Entry, Fault, RequestFailed
from judge.forms.model.results import hand_over, kind_of
from judge.forms.python.blame import blame
from judge.forms.python.hosted import Tensors
from judge.forms.python.module import run_file
from judge.forms.python.package import Package


class ModelNew:
    def __init__(self, package: Package, device: str) -> None:
        self._package, self._seed = package, int(package.extras["seed"])
        problem = sys.modules["problem"] = ModuleType("problem")
        problem.__file__ = "problem.py"
        _seed_all(0)  # As when the judge ran it: the file may draw numbers at its top level.
        exec(compile(package.extras["problem"], "problem.py", "exec"), vars(problem))
        _seed_all(self._seed)
        arguments = problem.get_init_inputs()
        if not callable(build := getattr(run_file(package, vars(problem)), "ModelNew", None)):
            raise RequestFailed(Fault.COMPILE, f"{package.name} does not define ModelNew")
        torch.set_grad_enabled(False)
        try:
            _seed_all(self._seed)
            if not isinstance(model := build(*arguments), nn.Module):
                raise TypeError(f"ModelNew must be a torch.nn.Module, not {kind_of(model)}")
            model.to(device, getattr(torch, package.extras["weights"], None))
        except Exception as error:  # The file has been imported, so this is no compile error.
            raise blame(error, package) from None
        self._model = model
        self._own_tf32: bool | None = None
        """What cuDNN's switch was, while torch's default stands in for it."""

    def bind(self, entry: Entry, tensors: Tensors) -> Callable[[], object]:
        cudnn = torch.backends.cudnn
        if self._own_tf32 is not None:
            cudnn.allow_tf32, self._own_tf32 = self._own_tf32, None
        if entry.symbol == STOCK_SETTINGS:
            with suppress(RuntimeError):  # The solution has set the newer switches, which stand.
                self._own_tf32, cudnn.allow_tf32 = cudnn.allow_tf32, True
        self._names = filled_in(self._package.extras["result"], {name: name for name in tensors})
        torch.manual_seed(self._seed)
        return partial(self._model, *filled_in(self._package.extras["arguments"], tensors))

    def finish(self, result: object, tensors: Tensors) -> None:
        hand_over(self._names, result, tensors)


def _seed_all(seed: int) -> None:
    torch.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed)
