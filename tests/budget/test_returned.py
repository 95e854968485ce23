"""Budgets of what a function or a module returns, and what becomes of the caller's state."""

import copy
import functools
from collections import namedtuple

import pytest
import torch
from torch import nn

from judge.budget.errors import NoRule
from tests.budget.checks import HONEST, assert_same, budget_of, normal, used


def test_the_budgets_come_back_in_the_results_own_structure():
    Pair = namedtuple("Pair", "low high")

    def function(given, scale):
        x = given["x"][0]
        return {"pair": Pair(x.min(), x.max(0)), "rest": [x * scale, None, len(x), x.sum().item()]}

    budgets = budget_of(function, {"x": [torch.tensor([1.0, 3.0, 2.0])]}, 2)
    assert (budgets["pair"].low.exact, budgets["pair"].high.indices.exact) == (1, 1)
    doubled, nothing, length, total = budgets["rest"]
    assert (doubled.exact.tolist(), nothing, length.exact, total.exact) == ([2, 6, 4], None, 3, 6)


def test_parameters_and_captured_tensors_are_as_exact_as_inputs():
    layer, x = nn.Linear(6, 4), normal(5, 6)
    given = budget_of(nn.functional.linear, x, layer.weight, layer.bias)
    assert_same(budget_of(layer, x), given)
    assert_same(budget_of(lambda: layer(x)), given)


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("steps", torch.zeros(()))
        self.register_buffer("mean", torch.zeros(3))
        self.hidden, self.seen = torch.ones(2, 3), []

    def forward(self, x):
        self.steps += 1
        self.mean = self.mean + x.mean(0)
        self.hidden[0].copy_(x[0] * 2)
        self.seen.append(x)
        self.last = x
        torch.manual_seed(5)
        return self.hidden * self.steps + self.mean + sum(self.hidden[0].tolist())


@pytest.mark.parametrize("wrap", [lambda m: m, lambda m: m.forward, lambda m: lambda x: m(x)])
def test_a_module_sees_its_own_writes_and_is_left_as_it_was(wrap):
    module, x = Stateful(), normal(4, 3)
    expected, mean = copy.deepcopy(module)(x), module.mean
    torch.manual_seed(6)
    generator = torch.get_rng_state()
    assert used(expected, budget_of(wrap(module), x)) <= HONEST
    assert (module.steps, module.steps._version, module.seen) == (0, 0, [])
    assert module.mean is mean
    assert module.hidden.eq(1).all()
    assert not hasattr(module, "last")
    assert torch.equal(torch.get_rng_state(), generator)


def test_a_reference_that_fails_leaves_the_module_as_it_was():
    module = Stateful()
    with pytest.raises(NoRule):
        budget_of(lambda x: module(x).numpy(), normal(4, 3))
    assert (module.steps, module.seen) == (0, [])


def test_what_the_reference_sets_and_puts_back_itself_stays_put_back():
    layer, x = nn.Linear(3, 3), normal(4, 3)
    bias, other = layer.bias, {"bias": torch.ones(3)}

    def function(x):
        y = torch.func.functional_call(layer.eval(), other, (x,))
        return layer.train()(y)

    assert used(function(x), budget_of(function, x)) <= HONEST
    assert layer.bias is bias
    assert layer.training


CAPTURED = torch.ones(4, 3)


def with_new_data(x):
    own = x.clone()
    own.data = x[:2] * 2
    CAPTURED.data = CAPTURED.data + 1
    result = own + CAPTURED[:2]
    CAPTURED.data = CAPTURED.data - 1
    return result


def stepped(x):
    weight = nn.Parameter(x.clone())
    weight.grad = x.cos()
    torch.optim.AdamW([weight], lr=0.1).step()
    return weight.detach()


@pytest.mark.parametrize(
    "function",
    [
        with_new_data,
        stepped,
        lambda x: torch.tensor([[x.sum().item(), 2.0], [x[0, 0].item(), x.mean().item()]]),
        lambda x: copy.deepcopy(x) * copy.deepcopy(CAPTURED),
        lambda x: last(f"{x.sum().item():.3f}", x / 3),
        lambda x: x.flatten()[((x / 3).abs().floor() + 1).long()],
        lambda x: torch.vmap(torch.func.grad(lambda row: row.tanh().sum()))(x),
        lambda x: torch.stft(
            x.flatten(), 8, window=torch.hann_window(8), return_complex=True
        ).abs(),
    ],
)
def test_pythons_and_torchs_ways_around_plain_operations(function):
    x = normal(4, 3)
    budget = budget_of(function, x)
    assert used(function(x), budget) <= HONEST
    assert used(function(x) * 1.001, budget) > 1


def test_inputs_that_share_memory_see_each_others_writes():
    memory = torch.arange(6.0)
    budget = budget_of(lambda a, b: (a.add_(10), b + memory[:3])[1], memory[:4], memory[3:])
    assert budget.exact.tolist() == [23, 15, 17]
    assert memory.tolist() == [0, 1, 2, 3, 4, 5]


def test_a_table_that_the_reference_caches_still_serves_its_caller():
    table = functools.cache(lambda n: torch.arange(n) / 3)

    def function(x):
        return x * table(len(x))

    first = budget_of(function, normal(5))
    assert used(function(normal(5)), first) <= HONEST
    assert_same(budget_of(function, normal(5)), first)


@pytest.mark.parametrize("mode", [torch.enable_grad, torch.no_grad, torch.inference_mode])
def test_gradients_by_grad_and_by_backward(mode):
    layer, x = nn.Linear(6, 4), normal(5, 6)

    def by_grad(x):
        loss = layer(x.requires_grad_()).square().sum()
        return torch.autograd.grad(loss, (x, layer.weight))

    def by_backward(x):
        layer.zero_grad()
        layer(x.requires_grad_()).square().sum().backward()
        return x.grad, layer.weight.grad

    expected = by_grad(x.clone())
    layer.weight.grad = before = torch.ones(4, 6)
    for function in (by_grad, by_backward):
        with mode():
            budgets = budget_of(function, x)
        assert max(map(used, expected, budgets)) <= HONEST
        assert min(used(e * 1.0001, b) for e, b in zip(expected, budgets, strict=True)) > 1
    assert (x.requires_grad, layer.bias.grad) == (False, None)
    assert layer.weight.grad is before
    assert before.eq(1).all()


def test_the_callers_autocast_and_default_type_change_nothing():
    def function(x):
        return x @ x.T + torch.arange(4) / 3 + torch.full((4,), 0.1)

    x = normal(4, 5)
    plain = budget_of(function, x)
    torch.set_default_dtype(torch.half)
    try:
        with torch.autocast("cpu"):
            assert_same(budget_of(function, x), plain)
            assert torch.is_autocast_enabled("cpu")
        assert torch.get_default_dtype() == torch.half
    finally:
        torch.set_default_dtype(torch.float32)


def last(*values):
    return values[-1]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x.T * 2).as_strided((3, 3), (8, 1)),
        lambda x: x.T.as_strided((3, 3), (8, 1)),
        lambda x: last(z := x.T * 2, z.contiguous().add_(1), z),
        lambda x: last(z := x.T * 2, z.T.reshape(-1).add_(1), z),
        lambda x: last(z := torch.zeros_like(x.T), z.flatten().add_(1), z),
        lambda x: last(z := x.T.relu(), z.mul_(2), z.T.view(-1)[::3].zero_(), z),
        lambda x: nn.functional.max_pool2d(x.view(1, 4, 4, 3).movedim(3, 1), 2).as_strided(
            [12], [1]
        ),
        lambda x: (x[:, :1].T + x.T.clone()).as_strided((48,), (1,)),
        lambda x: last(
            z := x.view(1, 2, 3, 8).contiguous(memory_format=torch.channels_last), z + 1
        ).as_strided((48,), (1,)),
    ],
)
@pytest.mark.parametrize("block", [None, 6])
def test_results_have_torchs_strides(function, block):
    x = normal(6, 8)
    assert torch.equal(budget_of(function, x, block=block).exact, function(x.double()))
