import math
import subprocess
import sys
import threading

import pytest
import torch

from judge.budget.derive import derive
from judge.budget.errors import NoRule, TooMuchWork, Undecidable
from judge.budget.precision import FLOOR
from tests.budget.checks import assert_same, budget_of, normal, used

U = 2.0**-24


def test_a_sum_of_two_worked_by_hand():
    budget = budget_of(torch.add, torch.tensor([1.0]), torch.tensor([2.0**-30]))
    assert budget.exact.item() == 1 + 2.0**-30
    assert budget.tolerance.item() == pytest.approx(8 * U / math.sqrt(3))


def test_a_matrix_product_worked_by_hand():
    budget = budget_of(torch.mv, torch.tensor([[1.0, 0.0, 2.0]]), torch.tensor([3.0, 9.0, 4.0]))
    squares, drift = 3**2 + 8**2, 2 / 16 + 2 * 3 / 32
    variance = ((2 + 4) / 3 + drift**2) * (11**2 + squares / 2) + 24 / 3 * squares
    assert budget.exact.item() == 11
    assert budget.tolerance.item() == pytest.approx(8 * U * math.sqrt(variance))


def test_a_cast_to_half_adds_its_rounding_and_keeps_the_value():
    x = torch.tensor([0.1, 1e-6, 1e-9, 0.0])
    budget = budget_of(lambda x: x.half().float(), x)
    subnormal = 2.0**-24 / math.sqrt(12)
    deviations = [0.1 * 2**-11 / math.sqrt(3), subnormal, 1e-9, 0]
    assert torch.equal(budget.exact, x.double())
    assert (budget.tolerance / 8).tolist() == pytest.approx(deviations, rel=1e-3, abs=1e-20)
    assert used(x.half().float(), budget) < 0.25
    assert used(x.bfloat16().float(), budget_of(lambda x: x.bfloat16().float(), x)) < 0.25


def test_a_copy_must_be_exact_but_for_the_floor():
    budget = budget_of(lambda x: x.t().flip(0).triu(), normal(4, 5))
    assert (budget.tolerance == FLOOR).all()


def test_the_reference_sees_its_own_types_and_the_arguments_stay_untouched():
    def reference(x, h, n, out):
        assert (x.dtype, h.dtype, (x * h).dtype, (h * 2).dtype) == (torch.float32, torch.half) * 2
        assert x.device == out.device == torch.device("cpu")
        assert isinstance(x, torch.Tensor)
        assert n == 3
        x += 1
        x[0] = 7
        out.copy_(x)

    arguments = {"x": torch.ones(3), "h": torch.ones(3).half(), "n": 3, "out": torch.zeros(3)}
    budgets = derive(reference, arguments, ["x", "out"])
    assert budgets["out"].exact.tolist() == budgets["x"].exact.tolist() == [7, 2, 2]
    assert (arguments["x"].tolist(), arguments["out"].tolist()) == ([1, 1, 1], [0, 0, 0])


def test_what_is_not_written_keeps_its_contents():
    def reference(out):
        out[1:2] = 5

    exact = derive(reference, {"out": torch.tensor([0, 0, math.nan])}, ["out"])["out"].exact
    assert exact[:2].tolist() == [0, 5]
    assert exact[2].isnan()


def test_integers_have_no_tolerance():
    budget = budget_of(lambda x: (x * x % 7).cumsum(0), torch.arange(9, dtype=torch.int32))
    assert budget.exact.tolist() == [0, 1, 5, 7, 9, 13, 14, 14, 15]
    assert not budget.tolerance.any()


def test_a_result_past_its_type_is_infinite():
    budget = budget_of(lambda x: x * x * x, torch.tensor([1e20, -1e20, 2.0]))
    assert budget.exact.tolist() == [math.inf, -math.inf, 8]


@pytest.mark.parametrize(
    ("function", "name"),
    [
        (torch.lgamma, "lgamma"),
        (lambda x: x.lgamma_(), "lgamma"),
        (torch.mode, "mode"),
        (lambda x: x.round(decimals=1), "round.decimals with these arguments"),
        (lambda x: x.view(torch.int32).zero_(), "a write through view(dtype)"),
        (lambda x: x * float(x.exp().sum()), "float() of a rounded value"),
        (lambda x: torch.from_numpy(x.numpy()), "numpy"),
    ],
)
def test_an_operation_without_a_rule_is_named(function, name):
    with pytest.raises(NoRule) as raised:
        budget_of(function, normal(3))
    assert raised.value.operation == name
    assert name in str(raised.value)


NEAR_TIE = torch.tensor([0.1, 0.2, 0.3])


def test_a_near_tie_between_floats_allows_both_choices():
    budget = budget_of(lambda x: torch.where(x[0] + x[1] > x, 5.0, 6.0), NEAR_TIE)
    assert max(used([5.0, 5.0, last], budget) for last in (5.0, 6.0)) <= 0.5
    assert used([5.0, 5.001, 5.0], budget) > 1


def test_positions_held_as_floats_compare_exactly():
    def window(x):
        i = torch.arange(len(x), dtype=torch.float32)
        return ((i[:, None] - i).abs() <= 2).sum(1)

    assert budget_of(window, normal(5)).exact.tolist() == [3, 4, 5, 4, 3]


@pytest.mark.parametrize("draw", [torch.rand_like, lambda x: x.abs().multinomial(1)])
def test_random_numbers_are_undecidable(draw):
    with pytest.raises(Undecidable, match="random"):
        budget_of(draw, normal(3))


def test_the_work_limit_counts_a_product_before_doing_it():
    def reference(a, out):
        out.copy_((a @ a.T).sum())

    with pytest.raises(TooMuchWork):
        derive(reference, {"a": torch.ones(10**6, 1), "out": torch.ones(())}, ["out"], 10**11)
    small = {"a": normal(100, 50), "out": torch.ones(())}
    with pytest.raises(TooMuchWork):
        derive(reference, small, ["out"], 2 * 100 * 100 * 50 - 1)
    assert derive(reference, small, ["out"], 2 * 100 * 100 * 55)["out"].exact > 0


def test_the_work_limit_ends_an_endless_loop():
    def reference(out):
        while True:
            out[0] += 1

    with pytest.raises(TooMuchWork):
        derive(reference, {"out": torch.zeros(1)}, ["out"], 10**5)


def test_other_threads_are_not_traced():
    seen = []

    def function(x):
        other = threading.Thread(target=lambda: seen.append(budget_of(torch.exp, torch.ones(2))))
        other.start()
        other.join()
        return x + torch.ones(2)

    assert budget_of(function, torch.ones(2)).exact.tolist() == [2, 2]
    assert_same(*seen, budget_of(torch.exp, torch.ones(2)))


def test_inference_mode_changes_nothing():
    x = normal(5, 4)
    with torch.inference_mode():
        inside = budget_of(lambda x: (x @ x.T).softmax(1), x.clone())
    assert_same(inside, budget_of(lambda x: (x @ x.T).softmax(1), x))


def test_no_slow_module_is_imported():
    script = """
import sys
from judge.budget.derive import derive
from judge.budget.ties import EXACTLY, Ties
from judge.challenge.call import draw
from judge.challenge.catalogue import DATA_ROOT, load_challenge
for path in (DATA_ROOT / "challenges").glob("*/challenge.yaml"):
    challenge = load_challenge(path.parent)
    arguments = draw(challenge.manifest, challenge.suite(0).example, 0).arguments()
    outputs = [output.name for output in challenge.manifest.signature.outputs]
    print(len(derive(challenge.reference_impl, arguments, outputs, block=4, ties=Ties(EXACTLY))))
print([name for name in ("torch._dynamo", "sympy") if name in sys.modules])
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    *derived, imported = result.stdout.splitlines()
    assert derived, result.stderr
    assert imported == "[]", result.stderr
