"""Recurrent layers as their definitions, where torch would pick cuDNN, oneDNN or a fused cell."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from judge.budget.boxes import Box
from judge.budget.errors import NoRule
from judge.budget.estimate import Estimate, add_all
from judge.budget.operand import Memo, Operand
from judge.budget.precision import finite
from judge.budget.rules.functions import TANH_BIAS, TANH_SCATTER
from judge.budget.rules.table import by_rule, instead_of, rule
from judge.budget.step import Step

_TANH_VARIANCE = TANH_BIAS**2 * (1 + TANH_SCATTER**2)
_SETTLED = 0.25
"""A state this far from where its gates would take it repeats no error. A fast tanh's error is
taken to be unrelated between arguments that far apart."""

State = tuple[Tensor, ...]
"""The hidden state, and an LSTM's cell state after it."""

Cell = Callable[[Tensor, Tensor, State], State]
"""The next state, from the projections of the input and of the hidden state."""


@rule("recurring")
def recurring(step: Step, gate: Operand, name: str) -> Operand:
    """A fast tanh errs alike on like arguments, and a gate's arguments change slowly. So its bias,
    the gate's latest shared error, is the same draw at every step, and adds up in the state."""

    def compute(box: Box, memo: Memo) -> Estimate:
        part = gate.read(box, memo)
        return replace(part, shared=(*part.shared[:-1], replace(part.shared[-1], constant=name)))

    return step.produce(gate.shape, gate.dtype, compute, [gate])


@rule("settling")
def settling(step: Step, new: Operand, keep: Operand, old: Operand) -> Operand:
    """`new` is keep·old and more. Once the state has settled, each step makes and inherits the
    very errors that `old` already holds, and not only a gate's bias. The two parts' deviations a
    and b then add, which is 2ab more variance than if they were independent.

    b counts only up to one fast tanh's deviation. If all that comes round through the hidden
    weights counted, the tolerance of a stable layer could grow exponentially with the steps.
    """

    def compute(box: Box, memo: Memo) -> Estimate:
        part, share, before = new.read(box, memo), keep.read(box, memo).value, old.read(box, memo)
        to_go = (part.value - before.value).abs_() / (1 - share)
        kept = before.dense_total() * share * share
        fresh = (part.dense_total() - kept).clamp_(min=0, max=_TANH_VARIANCE)
        common = (kept * fresh).sqrt_() * 2 * (1 - to_go / _SETTLED).clamp_(min=0)
        return replace(part, variance=add_all([part.variance, finite(common)]))

    return step.produce(new.shape, new.dtype, compute, [new, keep, old])


class _Marked(torch.autograd.Function):
    """One of those two rules. A gradient passes through it to `x` unchanged."""

    @staticmethod
    def forward(context: Any, name: str, x: Tensor, *others: Any) -> Tensor:
        context.others = len(others)
        return by_rule(name, x, *others)

    @staticmethod
    def backward(context: Any, *grads: Tensor) -> tuple[Tensor | None, ...]:
        return None, grads[0], *[None] * context.others


_gate, _state = (partial(_Marked.apply, name) for name in ("recurring", "settling"))


def _lstm(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    let_in, forget, candidate, let_out = (from_input + from_hidden).chunk(4, -1)
    new = _gate(let_in.sigmoid(), "let in") * _gate(candidate.tanh(), "candidate")
    keep = _gate(forget.sigmoid(), "keep")
    cell = _state(keep * state[1] + new, keep, state[1])
    return let_out.sigmoid() * cell.tanh(), cell


def _gru(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    (old,), size = state, state[0].shape[-1]
    reset, keep = (from_input[..., :-size] + from_hidden[..., :-size]).sigmoid().chunk(2, -1)
    reset, keep = _gate(reset, "reset"), _gate(keep, "keep")
    candidate = (from_input[..., -size:] + reset * from_hidden[..., -size:]).tanh()
    return (_state((1 - keep) * _gate(candidate, "candidate") + keep * old, keep, old),)


def _plain(activation: Any, from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    return (activation(from_input + from_hidden),)


def _as_state(hidden: Tensor | Sequence[Tensor]) -> State:
    return (hidden,) if isinstance(hidden, Tensor) else tuple(hidden)


def _one_step(
    cell: Cell,
    x: Tensor,
    hidden: Any,
    w_ih: Tensor,
    w_hh: Tensor,
    b_ih: Any = None,
    b_hh: Any = None,
) -> Any:
    state = _as_state(hidden)
    state = cell(F.linear(x, w_ih, b_ih), F.linear(state[0], w_hh, b_hh), state)
    return state if state[1:] else state[0]


def _one_pass(
    cell: Cell, x: Tensor, state: State, weights: Sequence[Tensor], biased: bool
) -> tuple[Tensor, State]:
    w_ih, w_hh, *rest = weights
    b_ih, b_hh, *projection = rest if biased else (None, None, *rest)
    outputs = []
    for from_input in F.linear(x, w_ih, b_ih):
        state = cell(from_input, F.linear(state[0], w_hh, b_hh), state)
        if projection:
            state = F.linear(state[0], *projection), state[1]
        outputs.append(state[0])
    return torch.stack(outputs), state


def _layers(cell: Cell, x: Tensor, hidden: Any, weights: Any, *options: Any) -> State:
    if not isinstance(options[0], bool):
        raise NoRule("a recurrent layer on a packed sequence")
    biased, layers, dropout, training, both_ways, batch_first = options
    starts = list(zip(*_as_state(hidden), strict=True))
    each, ends = len(weights) // len(starts), list[State]()
    x = x.transpose(0, 1) if batch_first else x
    for layer in range(layers):
        x, outputs = F.dropout(x, dropout, training) if layer else x, []
        for backwards in range(1 + both_ways):
            own, start = weights[len(ends) * each :][:each], starts[len(ends)]
            output, end = _one_pass(cell, x.flip(0) if backwards else x, start, own, biased)
            outputs.append(output.flip(0) if backwards else output)
            ends.append(end)
        x = torch.cat(outputs, -1)
    return x.transpose(0, 1) if batch_first else x, *map(torch.stack, zip(*ends, strict=True))


_CELLS: dict[str, Cell] = {
    "lstm": _lstm,
    "gru": _gru,
    "rnn_tanh": partial(_plain, torch.tanh),
    "rnn_relu": partial(_plain, torch.relu),
}
for _name, _cell in _CELLS.items():
    instead_of(getattr(torch, _name))(partial(_layers, _cell))
    instead_of(getattr(torch, f"{_name}_cell"))(partial(_one_step, _cell))


@instead_of(torch._cudnn_rnn_flatten_weight)
def leave_weights_in_place(*args: Any) -> None:
    """`flatten_parameters` moves them for cuDNN, which is not called here."""
