"""Calls a ModelNew on a card."""

from collections.abc import Callable

import torch

from judge.forms.messages import Invoke
from judge.forms.model.results import hand_over
from judge.forms.python.gpu.loader import PythonLoader
from judge.forms.python.hosted import Tensors


class ModelLoader(PythonLoader):
    def rehearsed_finish(self, request: Invoke, tensors: Tensors) -> Callable[[object], None]:
        """Copying the result out lies within the judge's clock, and is no part of the call."""
        names = [name for name in request.entries[0].args if isinstance(name, str)]
        results = [torch.empty_like(tensors[name]) for name in names]
        return lambda _: hand_over(names, results, tensors)
