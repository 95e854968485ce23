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
from judge.budget.estimate import Estimate
from judge.budget.operand import Memo, Operand
from judge.budget.rules.table import by_rule, instead_of, rule
from judge.budget.step import Step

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


class _Gate(torch.autograd.Function):
    """`recurring`, which a gradient passes through unchanged."""

    @staticmethod
    def forward(context: Any, gate: Tensor, name: str) -> Tensor:
        return by_rule("recurring", gate, name)

    @staticmethod
    def backward(context: Any, *grads: Tensor) -> tuple[Tensor, None]:
        return grads[0], None


def _lstm(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    let_in, keep, candidate, let_out = (from_input + from_hidden).chunk(4, -1)
    new = _Gate.apply(let_in.sigmoid(), "let in") * _Gate.apply(candidate.tanh(), "candidate")
    cell = _Gate.apply(keep.sigmoid(), "keep") * state[1] + new
    return let_out.sigmoid() * cell.tanh(), cell


def _gru(from_input: Tensor, from_hidden: Tensor, state: State) -> State:
    size = state[0].shape[-1]
    reset, keep = (from_input[..., :-size] + from_hidden[..., :-size]).sigmoid().chunk(2, -1)
    reset, keep = _Gate.apply(reset, "reset"), _Gate.apply(keep, "keep")
    candidate = (from_input[..., -size:] + reset * from_hidden[..., -size:]).tanh()
    return ((1 - keep) * _Gate.apply(candidate, "candidate") + keep * state[0],)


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
