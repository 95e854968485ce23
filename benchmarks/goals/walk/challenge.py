from torch import Tensor

from judge import Case, uniform


def reference_impl(x: Tensor, y: Tensor, N: int) -> None:
    y.copy_(-x)


def _case(name: str, N: int) -> Case:
    return Case(name, "A size.", {"N": N}, {"x": uniform(-1, 1)})


def generate_example_test() -> Case:
    return _case("example", 3)


def generate_functional_test() -> list[Case]:
    return [_case("ragged", 1001)]


def generate_performance_test() -> Case:
    return _case("performance", 5_000_000)
