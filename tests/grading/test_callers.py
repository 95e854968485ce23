"""`judge.grade` as a guest in someone else's program."""

import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch

import judge
from judge.budget.generators import seeded
from judge.challenge.call import draw
from judge.challenge.catalogue import load_challenge

ROOT = Path(__file__).parents[2]
NAIVE = ROOT / "submissions/causal_attention/accepted/1_naive.cu"
USES_GLOBAL_GENERATORS = """
import random, time, numpy, torch
from random import random as early
torch.manual_seed(5)

def noise(N):
    time.sleep(0.005)
    return torch.rand(N) + torch.randn_like(torch.ones(N)) + numpy.random.rand() + early()

def case(name, N):
    base = noise(N)
    return Case(name, "A size.", {"N": N}, {"x": lambda rng, shape: base + noise(N)})

def generate_performance_test():
    return case("performance", random.randint(50, 99))
"""
FORKS = """
import multiprocessing, sys, torch
device, file, first = sys.argv[1:]

def verdict(_=None):
    import judge
    report = judge.grade("causal_attention", file, device=device, case="example")
    torch.ones(2**20).exp().sum()
    return report.verdict if report.verdict.passed else report.message

torch.set_num_threads(2)
verdict() if first == "grades" else torch.ones(2**20).exp().sum()
with multiprocessing.get_context("fork").Pool(1) as pool:
    print(*pool.map_async(verdict, [0]).get(40))
"""


def one_of_each():
    return random.random(), np.random.rand(), torch.rand(1).item()


def seed_all(seed):
    random.seed(seed)
    np.random.seed(seed)
    torch.manual_seed(seed)


def test_threads_get_a_seeds_inputs_while_the_caller_draws_its_own_numbers(challenge):
    with (challenge / "challenge.py").open("a") as definition:
        definition.write(USES_GLOBAL_GENERATORS)

    def inputs(seed):
        loaded = load_challenge(challenge)
        calls = (draw(loaded.manifest, case, seed) for case in loaded.suite(seed).cases)
        return [call.contents["x"].tolist() for call in calls]

    alone, originals, drawn = inputs(1), (random.random, np.random.rand, torch.manual_seed), []
    seed_all(9)
    with ThreadPoolExecutor(4) as pool:
        futures = [pool.submit(inputs, 1) for _ in range(8)]
        while not all(future.done() for future in futures):
            drawn.append(one_of_each())
    drawn.append(one_of_each())
    assert [future.result() for future in futures] == [alone] * 8 and inputs(2) != alone
    seed_all(9)
    assert drawn == [one_of_each() for _ in drawn]
    assert originals == (random.random, np.random.rand, torch.manual_seed)


def test_a_seed_gives_the_numbers_that_the_global_generators_would():
    def numbers():
        x = torch.full((20,), 0.5)
        tensors = [
            *(torch.randn(3), torch.randint(2, 9, (3,)), torch.randperm(5), torch.rand_like(x)),
            *(x.clone().uniform_(), torch.normal(x, 1), torch.multinomial(x, 3), torch.poisson(x)),
            *(
                torch.bernoulli(x),
                torch.native_dropout(x, 0.5, True)[0],
                torch.nn.Linear(2, 2).bias,
            ),
            torch.rand(2, generator=torch.manual_seed(4)),
            torch.rand(2, out=torch.empty(2)),
        ]
        return [t.tolist() for t in tensors], one_of_each(), random.gauss(), np.random.sample()

    seed_all(3)
    expected, state = numbers(), torch.get_rng_state()
    with seeded(3):
        assert numbers() == expected
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize(
    ("device", "first", "outcome"),
    [
        ("cpu", "grades", "provisional"),
        ("cpu", "computes", "provisional"),
        pytest.param("gpu", "grades", 'get_context("spawn")', marks=pytest.mark.gpu),
    ],
)
def test_a_forked_pool_does_not_hang(device, first, outcome):
    command = [sys.executable, "-c", FORKS, device, NAIVE, first]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert outcome in done.stdout, done.stderr


@pytest.mark.parametrize("seed", [np.int64(3), np.uint8(3), torch.tensor(3)])
def test_any_integer_is_a_seed(seed):
    report = judge.grade("causal_attention", NAIVE, device="cpu", case="example", seed=seed)
    assert type(report.seed) is int and report.seed == 3


@pytest.mark.parametrize("wrong", [["example"], 0.5, object(), np.arange(2)])
@pytest.mark.parametrize(
    "argument", ["challenge", "file", "device", "seed", "case", "dump", "precision"]
)
def test_an_argument_of_the_wrong_type_is_named(argument, wrong):
    with pytest.raises(judge.BadInput, match=argument):
        judge.grade(**{"challenge": "causal_attention", "file": NAIVE, argument: wrong})
