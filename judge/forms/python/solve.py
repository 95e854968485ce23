"""Calls a Python `solve`, which writes its outputs in place."""

import inspect
from collections.abc import Callable
from functools import partial

import torch
from triton.runtime import KernelInterface

from judge.forms.messages import Entry, Fault, RequestFailed
from judge.forms.python.blame import Place, located
from judge.forms.python.hosted import Tensors
from judge.forms.python.module import FILE, run_file
from judge.forms.python.package import Package

_RETURNED = (
    "solve returned a tensor of its own, which the judge does not look at. Write each output in "
    "place, as in output.copy_(result)."
)


class Solve:
    def __init__(self, package: Package, device: str) -> None:
        solve = getattr(run_file(package), "solve", None)
        expected = package.extras["declaration"]
        if not callable(solve):
            raise RequestFailed(Fault.COMPILE, f"{package.name} does not define {expected}")
        if isinstance(solve, KernelInterface) or inspect.iscoroutinefunction(solve):
            cause = "solve must be a plain function, which launches any kernels"
            raise RequestFailed(Fault.COMPILE, f"{cause}; write {expected}")
        self._solve: Callable[..., object] = solve
        names = package.extras["parameters"].split()
        try:
            bound = (signature := inspect.signature(solve)).bind(*names)
        except ValueError:  # An extension's function has no signature to read.
            self._by_address: set[str] = set()
            return
        except TypeError as error:
            code = getattr(inspect.unwrap(solve), "__code__", None)
            at = [Place(code.co_firstlineno, "solve")] if code and code.co_filename == FILE else []
            cause = f"solve cannot take this challenge's arguments ({error}); write {expected}"
            raise located(Fault.COMPILE, cause, package, at) from None
        # LeetGPU's older files take a tensor's address. Solvers rename parameters, but keep `int`.
        self._by_address = {
            name
            for own, name in bound.arguments.items()
            if isinstance(name, str) and signature.parameters[own].annotation in (int, "int")
        }

    def bind(self, entry: Entry, tensors: Tensors) -> Callable[[], object]:
        given = {
            name: t.data_ptr() if name in self._by_address else t for name, t in tensors.items()
        }
        return partial(
            self._solve, *(given[a] if isinstance(a, str) else a.value for a in entry.args)
        )

    def finish(self, result: object, tensors: Tensors) -> str | None:
        if type(result) is torch.Tensor and result.layout is torch.strided:
            lent = {tensor.untyped_storage().data_ptr() for tensor in tensors.values()}
            return None if result.untyped_storage().data_ptr() in lent else _RETURNED
        return None
