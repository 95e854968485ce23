import pytest
import torch

from reference import masks
from reference.problem import Attention

ROWS, D = 13, 5
VARIANTS = {
    "none": {},
    "causal": {"mask": masks.causal},
    "key_padding": {"mask": masks.key_padding(7)},
    "window": {"mask": masks.window(4)},
    "sinks": {"mask": masks.window(3, sinks=2)},
    "neighbours": {"mask": masks.neighbours(2)},
    "linear_bias": {"bias": masks.linear_bias(0.25)},
    "distance_bias": {
        "mask": masks.causal,
        "bias": masks.distance_bias(torch.tensor([1.0, -0.5, 2.0], dtype=torch.float64)),
    },
    "scale": {"stated_scale": 0.9},
}


@pytest.fixture
def randn():
    generator = torch.Generator().manual_seed(0)
    return lambda *shape: torch.randn(*shape, dtype=torch.float64, generator=generator)


@pytest.fixture
def plain(randn):
    """Four heads over two KV heads, in float64, with no mask."""
    return Attention(randn(4, ROWS, D), randn(2, ROWS, D), randn(2, ROWS, D))


@pytest.fixture(params=VARIANTS)
def problem(request, plain):
    return Attention(plain.Q, plain.K, plain.V, **VARIANTS[request.param])


@pytest.fixture
def by_hand():
    identity = torch.eye(2, dtype=torch.float64)[None]
    V = torch.tensor([[[1.0, 2.0], [3.0, 4.0]]], dtype=torch.float64)
    return Attention(identity, identity, V, stated_scale=1.0)


@pytest.fixture
def torch_attention():
    """SDPA with its own grouping of heads, and a table filled one pair at a time."""

    def attend(problem):
        table = torch.zeros(problem.M, problem.N, dtype=problem.Q.dtype)
        for i in torch.arange(problem.M):
            for j in torch.arange(problem.N):
                if problem.mask and not problem.mask(i, j):
                    table[i, j] = -torch.inf
                elif problem.bias:
                    table[i, j] = problem.bias(i, j)
        return torch.nn.functional.scaled_dot_product_attention(
            problem.Q, problem.K, problem.V, table, scale=problem.stated_scale, enable_gqa=True
        )

    return attend
