"""Teeth: zeros, a constant, the mean of an input and a copy of one fail the performance test."""

from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass, replace

import torch

from judge.budget.derive import Budget
from judge.challenge.call import Call, draw, rounded_to, torch_type
from judge.challenge.signature import TensorParameter
from judge.records.errors import BrokenChallenge, Skip
from judge.validation.checks.passable import stated_share
from judge.validation.prepared_case import Outputs, PreparedCase, outputs_of, run
from judge.validation.records import Family, Finding, Kind, Record, Trial


@dataclass(frozen=True)
class Guess:
    way: str
    description: str
    values: torch.Tensor


def check_trivial_answers(prepared: PreparedCase, seed: int) -> Iterator[Record]:
    case, stated = prepared.case.name, prepared.challenge.stated_tolerance
    least: dict[str, float] = {}
    for output in prepared.call.signature.outputs:
        within_budget, within_stated = [], []
        for guess in (*_constants(prepared, output, seed), *_of_inputs(prepared.call, output)):
            outputs = {output.name: guess.values}
            share = prepared.share(outputs)
            lenient = stated is not None and stated_share(prepared, outputs) <= 1
            if (share <= 1 or lenient) and _is_the_definition(prepared, output, guess):
                continue
            least[guess.way] = min(share, least.get(guess.way, share))
            if share <= 1 and not prepared.answer.note:
                within_budget.append(guess.description)
            if lenient:
                within_stated.append(guess.description)
        if within_budget:
            advice = "draw inputs whose answer varies by far more than its tolerance"
            message = (
                f"the budget of '{output.name}' lets through {_listed(within_budget)}; {advice}"
            )
            yield Finding(Kind.TRIVIAL_ANSWER, case, message)
        if stated and within_stated:
            message = f"for '{output.name}', {stated} lets through {_listed(within_stated)}"
            yield Finding(Kind.TRIVIAL_ANSWER, case, message)
    for way, share in least.items():
        yield Trial(Family.TRIVIAL, way, case, share)


def _listed(descriptions: list[str]) -> str:
    return ", ".join(dict.fromkeys(descriptions))


def _filling(call: Call, output: TensorParameter, values: torch.Tensor) -> torch.Tensor:
    whole = (
        values
        if output.type.floating or not values.is_floating_point()
        else values.double().round()
    )
    return rounded_to(whole, torch_type(output.type)).expand(call.shapes[output.name])


def _constants(prepared: PreparedCase, output: TensorParameter, seed: int) -> Iterator[Guess]:
    call, budget = prepared.call, prepared.answer.budgets[output.name].whole()
    yield Guess("zeros", "zeros", _filling(call, output, budget.exact.new_zeros(())))
    if budget.exact.numel() > 1:
        stated = prepared.challenge.stated_tolerance
        budgets = [budget, *([stated.around(budget.exact)] if stated else [])]
        values = [_best_constant(budget) for budget in budgets]
    else:
        # A lone number is always a constant. What matters is whether one learnt earlier passes.
        other = draw(prepared.challenge.manifest, prepared.case, seed, call.device, index=1)
        values = [_plain_outputs(prepared, other)[output.name].double().reshape(())]
    for value in values:
        yield Guess("constant", f"the constant {value.item():.4g}", _filling(call, output, value))


def _best_constant(budget: Budget) -> torch.Tensor:
    """Midway between the highest lower bound and the lowest upper one: it passes if any does."""
    return ((budget.exact - budget.tolerance).max() + (budget.exact + budget.tolerance).min()) / 2


def _of_inputs(call: Call, output: TensorParameter) -> Iterator[Guess]:
    shape = call.shapes[output.name]
    for name in (tensor.name for tensor in call.signature.inputs):
        values = call.contents[name]
        if values.numel() == torch.Size(shape).numel():
            yield Guess("copy", f"a copy of {name}", _filling(call, output, values.reshape(shape)))
        wide = values.double()
        yield Guess("mean", f"the mean of {name}", _filling(call, output, wide.mean()))
        for dim in range(values.dim() if values.dim() > 1 else 0):
            for mean in (wide.mean(dim, keepdim=True), wide.mean(dim)):
                if (spread := _spread_over(mean, shape)) is not None:
                    description = f"the mean of {name} along dimension {dim}"
                    yield Guess("mean", description, _filling(call, output, spread))
                    break


def _spread_over(mean: torch.Tensor, shape: tuple[int, ...]) -> torch.Tensor | None:
    """Broadcasts, and repeats each slice where the output has a multiple: heads in groups."""
    if mean.dim() != len(shape) or any(size % n for n, size in zip(mean.shape, shape, strict=True)):
        return None
    for dim, size in enumerate(shape):
        if 1 < mean.shape[dim] < size:
            mean = mean.repeat_interleave(size // mean.shape[dim], dim)
    return mean


def _plain_outputs(prepared: PreparedCase, call: Call) -> Outputs:
    arguments = call.arguments()
    run(prepared.challenge, prepared.challenge.reference_impl, arguments, nullcontext())
    return outputs_of(call, arguments)


def _is_the_definition(prepared: PreparedCase, output: TensorParameter, guess: Guess) -> bool:
    """A challenge may ask for a copy or a mean. Then that is its answer on any inputs at all."""
    call = prepared.call
    if guess.way in ("zeros", "constant") or prepared.plain.arguments is None:
        return not call.signature.inputs
    generator = torch.Generator().manual_seed(0)

    def unrelated(values: torch.Tensor) -> torch.Tensor:
        if not values.is_floating_point():
            return values
        # Of both signs and four decades, so that neither a ReLU nor a clamp is taken for a copy.
        sizes = 10 ** (4 * torch.rand(values.shape, generator=generator) - 1)
        drawn = sizes * torch.randn(values.shape, generator=generator)
        if output.type.narrow:  # Past its range, torch's cast may give NaN.
            largest = torch.finfo(torch_type(output.type)).max
            drawn = drawn.clamp(-largest, largest)
        return rounded_to(drawn, values.dtype).to(values.device)

    probe = replace(call, contents={name: unrelated(v) for name, v in call.contents.items()})
    try:
        answer = _plain_outputs(prepared, probe)[output.name].double()
    except (BrokenChallenge, Skip):
        return False
    again = next(g for g in _of_inputs(probe, output) if g.description == guess.description)
    return bool((again.values.double() - answer).norm() <= 2**-8 * answer.norm())
