"""Every rule against torch: its float64 result is the value, and its float32 result is allowed."""

from functools import partial

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st

from judge.budget.compare import shares
from judge.budget.derive import derive
from tests.budget.checks import HONEST, assert_same, budget_of, normal, used


def written(x, y):
    out = torch.zeros_like(x)
    view = out.t()[::2]
    view += y.t()[::2].exp()
    before = out * 2
    out[1:, 0] = x[:-1, 1] / 3
    torch.mul(out[0], y[1], out=out[2])
    out.masked_fill_(x > 1, 0.5).unsqueeze_(0).squeeze_(0)
    out[y < -1] = 4
    out.fill_diagonal_(2)
    return out + before + view.sum()


def through_python(x, y):
    total = 0.0
    for row in x[:3]:
        total += row.square().sum().item()
    return y * (total / 3)


def spectrum(x, y, transform):
    return torch.view_as_real(transform(torch.complex(x, y)))


def positive_definite(x):
    return x.T @ x + 9 * x.square().mean() * torch.eye(x.shape[1], dtype=x.dtype)


def spread(x, count):
    return (torch.arange(len(x)) * 7 % count).int()


def image(x):
    return torch.stack([x, x.flip(0), x * x, -x])[None]


def kernel(y):
    return y[:4, :4].reshape(2, 2, 2, 2)


def with_statistics(norm, x, y):
    """The result and the running statistics that the call updates."""
    mean, variance = y[0, :4].clone(), y[1, :4].abs()
    result = norm(torch.cat([image(x), image(y)]), mean, variance, y[2, :4], y[3, :4], True)
    return torch.cat([result.flatten(), mean, variance])


def recurrent(layer, gates, states, x, y):
    """Two layers, both ways, on 4 features."""

    def weights(rows, columns):
        return y.flatten().repeat(8)[: rows * columns].view(rows, columns).sin() / 2

    rows, starts = 4 * gates, [y[:4, None, :4].tanh()] * states
    sizes = [(rows, 4), (rows, 4)] * 2 + [(rows, 8), (rows, 4)] * 2
    options = (False, 2, 0.0, False, True, False)
    hidden = starts if states > 1 else starts[0]
    return layer(x[:4, None, :4], hidden, [weights(*size) for size in sizes], *options)[0]


def gradient(function):
    """With respect to both operands, of a weighted sum of the results' squares."""

    def both(x, y):
        with torch.enable_grad():
            leaves = [each.detach().requires_grad_() for each in (x, y)]
            result = function(*leaves).flatten()
            weights = (torch.arange(len(result)) * 7 % 17 - 8).to(result) * result / 8
            return torch.stack(torch.autograd.grad(result, leaves, weights, materialize_grads=True))

    return both


def rotated(x, y):
    turned = torch.complex(x, y) * torch.polar(y.abs(), x) / (2 + 1j)
    return torch.view_as_real(turned.conj() @ turned.T)


FUNCTIONS = {
    "add, sub": lambda x, y: (x + y) - (0.1 - x) + torch.sub(x, y, alpha=0.3),
    "mul, div": lambda x, y: x * y * 0.7 / (y.abs() + 1) + (x * x + 1).reciprocal(),
    "addcmul, lerp": lambda x, y: x.addcmul(x, y, value=2).addcdiv(y, y * y + 1).lerp(y, 0.25),
    "powers": lambda x, y: x**3 + x.abs() ** 0.5 + (y.abs() + 1) ** -0.5 + 0.9 ** y.abs(),
    "exp": lambda x, y: x.exp() + y.exp2() + x.expm1(),
    "log": lambda x, y: x.abs().log() + y.abs().log2() + x.abs().log10() + y.abs().log1p(),
    "waves": lambda x, y: x.sin() * y.cos() + x.atan() + (x.tanh() / 2).tan() + y.erf(),
    "sigmoid": lambda x, y: x.sigmoid() * F.silu(y) + F.glu(torch.cat([x, y], 1)),
    "relu": lambda x, y: F.relu(x - y) + F.leaky_relu(x) + F.elu(y) + F.hardswish(x) + F.relu6(y),
    "gelu": lambda x, y: F.gelu(x) + F.gelu(y, approximate="tanh"),
    "softplus": lambda x, y: F.softplus(x) + F.logsigmoid(y) + F.mish(x),
    "choices": lambda x, y: torch.where(x > y, x / 3, y).clamp(-1, 2) + x.maximum(y / 3).tril(),
    "steps": lambda x, y: x.floor() + y.ceil() * x.sign() + y.round() * x.trunc() + x / 3,
    "sums": lambda x, y: x.sum(0) + y.mean(1, keepdim=True) + (x * y).sum() + x.cumsum(1),
    "variances": lambda x, y: x.var(0) + y.std(1, keepdim=True, correction=0),
    "norms": lambda x, y: x.norm() + y.norm(1, 0) + x.norm(torch.inf, 0) + F.normalize(y).norm(3),
    "layer norm": lambda x, y: F.layer_norm(x, x.shape[1:], y[0], y[1]),
    "rms norm": lambda x, y: F.rms_norm(x, x.shape[1:], y[0], 1e-6),
    "group norm": lambda x, y: F.group_norm(image(x), 2, y[0, :4], y[1, :4]),
    "batch norm": lambda x, y: F.batch_norm(x, None, None, y[0], y[1], training=True),
    "stored batch norm": lambda x, y: F.batch_norm(x, y[0], y[1].abs(), y[2]),
    "products": lambda x, y: x @ y.T @ x + x[0] @ y[0] + (x @ y[1])[:, None] + y[:, 0] @ x,
    "batched products": lambda x, y: image(x) @ y.T,
    "linear": lambda x, y: F.linear(x, y, y[:, 0]).addmm(x, y.T, beta=0.5, alpha=2),
    "einsum": lambda x, y: torch.einsum("ij,kj,k->ik", x, y, x[:, 0]),
    "softmax": lambda x, y: (x * y).softmax(0) + x.softmax(1),
    "log softmax": lambda x, y: x.log_softmax(1) + y.logsumexp(0),
    "losses": lambda x, y: F.mse_loss(x, y) + F.cross_entropy(x, spread(x, 4).long()),
    "sdpa": lambda x, y: F.scaled_dot_product_attention(
        image(x), image(y)[:, :2], image(x)[:, 2:], is_causal=True, enable_gqa=True
    ),
    "extremes": lambda x, y: (x / 3).amax(0) + (y / 3).min() + (x * y).max(1, True).values,
    "order": lambda x, y: (x / 3).sort(0).values[:2] + (y / 3).topk(2, 0).values,
    "moves": lambda x, y: F.pad(torch.cat([x / 3, y]).roll(1, 0).repeat(1, 2), (1, 2), value=0.5),
    "reflection": lambda x, y: F.pad(x[None] / 3, (2, 1), "reflect"),
    "lookups": lambda x, y: (x / 3)[spread(x, 4), 1:] + F.embedding(spread(y, 3), y[:, 1:] / 3),
    "gather": lambda x, y: (x / 3).gather(1, y.argsort(1)).index_select(0, spread(x, 3)),
    "scatter": lambda x, y: y.scatter(1, y.argsort(1), x / 3),
    "masks": lambda x, y: (x / 3)[y >= y[0, 0]],
    "sums by index": lambda x, y: y.index_add(0, spread(x, 3), x).index_put(
        (spread(x, 2),), y, accumulate=True
    ),
    "convolution": lambda x, y: F.conv2d(image(x), kernel(y), y[0, :2], 2, (1, 2), 2, groups=2),
    "1-d convolution": lambda x, y: F.conv1d(x[None], y[None, :, :3]),
    "max pool": lambda x, y: F.max_pool2d(image(x) / 3, 3, 2, 1),
    "average pool": lambda x, y: F.avg_pool2d(image(x), 3, 2, 1, count_include_pad=False),
    "transposed convolution": lambda x, y: F.conv_transpose2d(
        image(x), y[:4, :4].reshape(4, 1, 2, 2), y[0, :2], (3, 1), (1, 0), (2, 0), 2, (2, 3)
    ),
    "ceil_mode": lambda x, y: (
        F.max_pool2d(image(x) / 3, 3, 2, 1, ceil_mode=True) + F.avg_pool2d(image(y), 3, 2, 1, True)
    ),
    "adaptive pools": lambda x, y: (
        F.adaptive_avg_pool2d(image(x), (3, 5)) + F.adaptive_max_pool2d(image(y) / 3, (3, 5))
    ),
    "interpolate": lambda x, y: (
        F.interpolate(image(x), (7, 11), mode="bicubic")
        + F.interpolate(image(y), (7, 11), mode="bilinear", align_corners=True)
        + F.interpolate(image(y), (7, 11), mode="bilinear", antialias=True)
    ),
    "running statistics": partial(with_statistics, F.batch_norm),
    "instance norm": partial(with_statistics, F.instance_norm),
    "lstm": partial(recurrent, torch.lstm, 4, 2),
    "gru": partial(recurrent, torch.gru, 3, 1),
    "rnn": partial(recurrent, torch.rnn_tanh, 1, 1),
    "running products": lambda x, y: (x.tanh().relu() + y.sigmoid()).cumprod(1) * y[:4].prod(0),
    "running extremes": lambda x, y: x.logcumsumexp(1) + (y / 3).cummax(0).values,
    "inverse functions": lambda x, y: x.atan2(y) + (x.tanh() / 2).asin() + y.asinh() + x.erfc(),
    "more losses": lambda x, y: (
        F.smooth_l1_loss(x, y, reduction="none")
        + F.binary_cross_entropy_with_logits(x, y.sigmoid(), reduction="none")
        + x.relu().xlogy(y.abs())
    ),
    "median": lambda x, y: (x / 3).median(0).values + (y / 3).median(),
    "distances": lambda x, y: torch.cdist(x, y) + torch.cdist(x, y, 1),
    "segments": lambda x, y: (
        y.scatter_reduce(0, spread(x, 3).long()[:, None].expand_as(x), x / 3, "amax")[:2]
        + F.embedding_bag(spread(x, 4), x, torch.tensor([0, 3], dtype=torch.int32))
    ),
    "complex": rotated,
    "real fft": lambda x, y: torch.fft.irfft2(torch.fft.rfft2(x) * torch.fft.rfft2(y)),
    "solve": lambda x, y: torch.linalg.solve(positive_definite(x), y.T),
    "fft": lambda x, y: spectrum(x, y, torch.fft.fft),
    "inverse 2-d fft": lambda x, y: spectrum(x / 3, y, torch.fft.ifft2),
    "cholesky": lambda x, y: torch.linalg.cholesky(positive_definite(x)),
    "triangular solve": lambda x, y: torch.linalg.solve_triangular(
        positive_definite(x), y, upper=True, left=False
    ),
    "factories": lambda x, y: (
        x[0] * torch.linspace(0, 1, x.shape[1], dtype=x.dtype)
        + torch.arange(0.5, x.shape[1], dtype=x.dtype) / x.new_full((1,), 3)
    ),
    "writes": written,
    "through Python": through_python,
}
DIFFERENTIATED = (
    "softmax",
    "log softmax",
    "layer norm",
    "group norm",
    "batch norm",
    "gelu",
    "sigmoid",
    "relu",
    "losses",
    "sdpa",
    "lookups",
    "convolution",
    "transposed convolution",
    "interpolate",
    "gru",
)
FUNCTIONS |= {f"gradient of {name}": gradient(FUNCTIONS[name]) for name in DIFFERENTIATED}
FUNCTIONS["gradient of weight norm"] = gradient(lambda x, y: torch._weight_norm(x, y[:, :1] * 2))
FUNCTIONS["gradient of pools"] = gradient(
    lambda x, y: F.max_pool2d(x[None], 3, 2, 1) * F.avg_pool2d(y[None], 3, 2, 1)
)
each_function = pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)


@each_function
@settings(max_examples=8)
@given(
    seed=st.integers(0, 2**20),
    shape=st.tuples(st.integers(4, 40), st.integers(4, 40)),
    scale=st.sampled_from([1, 0.01, 5]),
    mean=st.sampled_from([0, 3]),
)
def test_torchs_own_float32_is_well_inside(function, seed, shape, scale, mean):
    x, y = (normal(2, *shape, seed=seed) + mean) * scale
    assert used(function(x, y), budget_of(function, x, y)) <= HONEST


@each_function
def test_the_value_is_float64s_and_ten_bit_inputs_are_far_outside(function):
    x, y = normal(2, 12, 9)
    budget = budget_of(function, x, y)
    torch.testing.assert_close(
        budget.exact, function(x.double(), y.double()), rtol=1e-11, atol=1e-12
    )
    assert shares(function(x.half().float(), y.half().float()), budget).max() > 4


@pytest.mark.parametrize("name", FUNCTIONS)
def test_blocks_change_nothing(name):
    function, (x, y) = FUNCTIONS[name], normal(2, 7, 5)
    block = 130 if name.startswith(("gradient", "interpolate")) else 12
    assert_same(budget_of(function, x, y), budget_of(function, x, y, block=block))


@pytest.mark.parametrize(
    "function",
    [
        lambda x: (x * 3).cumsum(1).flip(1),
        lambda x: (x / 9 + 1).cumprod(-1)[1:, 2:5].T,
        lambda x: (x - x.mean(0)).exp().cumsum(1) / 7,
        lambda x: (x - x.mean(0)).square().mean(),
    ],
)
def test_scans_and_very_long_sums_are_read_in_blocks_alike(function):
    x = normal(70, 9)
    assert_same(budget_of(function, x), budget_of(function, x, block=18))


INTEGER_FUNCTIONS = {
    "bits": lambda n: ((n << 3) ^ (n >> 1) & 0xFF | ~n) // 3 % 11,
    "in place": lambda n: n.clone().__irshift__(1).mul_(3).div_(2, rounding_mode="floor"),
    "wrapping": lambda n: (n * 2**30 + n).to(torch.int8).view(torch.uint8),
    "counts": lambda n: torch.bincount(n.flatten().abs(), minlength=60),
    "product": lambda n: n @ n.T + n.amax() + n.clamp(-3, 3).sum(1),
    "order": lambda n: n.sort(1).values + n.argmin(1, keepdim=True),
    "truth": lambda n: (n > 40).any(1) & ~(n != 0).all(1) | n.float().any(1),
    "through floats": lambda n: (n.float() @ n.float().T).round().int(),
    "positions": lambda n: n.float().nonzero(),
}


@pytest.mark.parametrize("function", INTEGER_FUNCTIONS.values(), ids=INTEGER_FUNCTIONS)
@pytest.mark.parametrize("block", [None, 6])
def test_integers_are_exact(function, block):
    n = (normal(6, 5) * 20).int()
    assert torch.equal(budget_of(function, n, block=block).exact, function(n).double())


@pytest.mark.parametrize("dtype", [torch.half, torch.bfloat16])
@pytest.mark.parametrize("name", ["add, sub", "products", "softmax", "layer norm", "sdpa", "sums"])
def test_a_reference_in_a_narrow_type_allows_that_types_rounding(name, dtype):
    x, y = normal(2, 24, 16).to(dtype)
    assert 0.02 < used(FUNCTIONS[name](x, y), budget_of(FUNCTIONS[name], x, y)) <= HONEST


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x[:0].sum(),
        lambda x: x[:0].T @ x[:0],
        lambda x: x[:0] @ x.T,
        lambda x: x[:, :0].softmax(1),
        lambda x: x[0, 0].softmax(0) + x[0, 1].sum() + x[1, 1].amax(),
        lambda x: (x / x.round()).isfinite() & (x / 3 == x.exp()).logical_not(),
        lambda x: x.t().exp().t().view(-1),
    ],
)
def test_empty_and_odd_shapes(function):
    x = normal(3, 4)
    assert used(function(x), budget_of(function, x)) <= HONEST


def test_a_kink_keeps_the_error_of_what_might_cross_it():
    x = torch.tensor([0.1, 0.2, 0.3])
    for function in (torch.relu, lambda t: t.relu().sqrt(), lambda t: t.square()):
        budget = budget_of(lambda x, f=function: f(x[0] + x[1] - x[2]), x)
        assert used(function(torch.tensor(2.0**-25)), budget) <= HONEST


@pytest.mark.gpu
@each_function
def test_every_rule_runs_on_the_card(function):
    x, y = normal(2, 12, 9)

    def reference(x, y, output):
        output.copy_(function(x, y))

    expected = function(x, y)
    arguments = {"x": x.cuda(), "y": y.cuda(), "output": torch.empty_like(expected).cuda()}
    assert used(expected, derive(reference, arguments, ["output"])["output"]) <= HONEST
