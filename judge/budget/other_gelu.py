"""GELU has two formulas, which differ by about as much as TF32 errs. Kernels often take the other.

That is a wrong answer, but no matter of precision, and the report should say which it is.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any

from torch.nn import functional
from torch.overrides import TorchFunctionMode

_OTHER = {"none": "tanh", "tanh": "none"}
_CAUSES = {
    "none": (
        "it computes GELU by the tanh formula, where the reference has the one with erf. The two "
        "differ by up to 0.0005. Use 0.5 * x * (1 + erf(x / sqrt(2)))."
    ),
    "tanh": (
        "it computes GELU with erf, where the reference has the tanh formula. The two differ by up "
        "to 0.0005. Use 0.5 * x * (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x * x * x)))."
    ),
}


class _Swapping(TorchFunctionMode):
    cause: str | None = None

    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        kwargs = kwargs or {}
        if func is functional.gelu and (asked := kwargs.get("approximate", "none")) in _OTHER:
            self.cause, kwargs = _CAUSES[asked], kwargs | {"approximate": _OTHER[asked]}
        return func(*args, **kwargs)


def other_gelu(operation_names: Collection[str], passes: Callable[[], bool]) -> str | None:
    """The cause of a failure, if it is that. `passes` must derive the reference's budget anew."""
    if "gelu" not in operation_names:
        return None
    with _Swapping() as swapping:
        return swapping.cause if passes() else None
