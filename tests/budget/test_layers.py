"""Layers and their gradients: the mistakes that kernels make in them fail, however deep the net."""

import copy
from functools import partial

import pytest
import torch
import torch.nn.functional as F
from hypothesis import given, settings
from hypothesis import strategies as st
from torch import nn

from judge.budget.errors import NoRule, Undecidable
from tests.budget.checks import HONEST, assert_same, budget_of, normal, used
from tests.budget.test_intrinsics import fast_tanh

W = normal(4, 4, 3, 3, seed=1)


def gradient(function, x):
    with torch.enable_grad():
        y = function(leaf := x.detach().requires_grad_())
        return torch.autograd.grad(y, leaf, torch.arange(y.numel()).view(y.shape).cos())[0]


def standardised(x, dims, correction=0, eps=1e-5):
    variance, mean = torch.var_mean(x, dims, correction=correction, keepdim=True)
    return (x - mean) / (variance + eps).sqrt()


def batch_norm(x):
    return F.batch_norm(x, None, None, training=True)


def gru(x, reset_first=False):
    x, h, w_ih, w_hh = x[0, 0, :, :4], x[1, 0, :, :4], *W.view(-1, 12, 4)[:2]
    if not reset_first:
        return torch.gru_cell(x, h, w_ih, w_hh)
    reset, keep = (x @ w_ih[:8].T + h @ w_hh[:8].T).sigmoid().chunk(2, 1)
    return torch.lerp((x @ w_ih[8:].T + (reset * h) @ w_hh[8:].T).tanh(), h, keep)


MISTAKES = {
    "a transposed convolution flips its kernel": (
        lambda x: F.conv_transpose2d(x, W, stride=2),
        lambda x: F.conv_transpose2d(x, W.flip(2, 3), stride=2),
    ),
    "a transposed convolution has half weights": (
        lambda x: F.conv_transpose2d(x, W, stride=2),
        lambda x: F.conv_transpose2d(x, W.half().float(), stride=2),
    ),
    "batch norm takes the unbiased variance": (batch_norm, lambda x: standardised(x, (0, 2, 3), 1)),
    "batch norm has another eps": (batch_norm, lambda x: standardised(x, (0, 2, 3), eps=1e-3)),
    "instance norm takes the unbiased variance": (
        F.instance_norm,
        lambda x: standardised(x, (2, 3), 1),
    ),
    "a last window is divided by its full size": (
        lambda x: F.avg_pool2d(x, 2, ceil_mode=True),
        lambda x: F.avg_pool2d(x, 2, ceil_mode=True, divisor_override=4),
    ),
    "corners are aligned": (
        lambda x: F.interpolate(x, 200, mode="bilinear"),
        lambda x: F.interpolate(x, 200, mode="bilinear", align_corners=True),
    ),
    "the nearest is rounded": (
        lambda x: F.interpolate(x, 10),
        lambda x: F.interpolate(x, 10, mode="nearest-exact"),
    ),
    "a GRU resets before its product": (gru, partial(gru, reset_first=True)),
    "a product runs in half": (lambda x: x.cumprod(3), lambda x: x.half().cumprod(3)),
    "the median is the upper one": (lambda x: x.median(1).values, lambda x: -(-x).median(1).values),
    "GELU's gradient is the tanh formula's": (
        partial(gradient, F.gelu),
        partial(gradient, partial(F.gelu, approximate="tanh")),
    ),
    "layer norm's gradient takes the mean as fixed": (
        partial(gradient, lambda x: F.layer_norm(x, [7])),
        partial(gradient, lambda x: F.rms_norm(x - x.mean(3, True).detach(), [7], eps=1e-5)),
    ),
    "softmax's gradient is from half weights": (
        partial(gradient, lambda x: x.softmax(3)),
        partial(gradient, lambda x: x.half().softmax(3).float()),
    ),
}


@pytest.mark.parametrize(("right", "wrong"), MISTAKES.values(), ids=MISTAKES)
def test_a_usual_mistake_is_far_outside(right, wrong):
    x = normal(3, 4, 7, 7)
    budget = budget_of(right, x)
    assert used(right(x), budget) <= HONEST
    assert used(wrong(x), budget) > 10


@pytest.mark.parametrize(
    "layer",
    [
        F.conv2d,
        partial(F.conv_transpose2d, stride=2),
        lambda x, w: torch.nn.grad.conv2d_weight(x[..., :5, :5], w.shape, x[..., :3, :3]),
        lambda x, w: torch.gru_cell(x[0, 0, :, :4], x[1, 0, :, :4].round(), *w.view(-1, 12, 4)[:2]),
    ],
)
def test_a_precision_allows_its_own_operands_and_no_coarser(layer):
    x = normal(3, 4, 7, 7)
    half, brain = (layer(x.to(t).float(), W.to(t).float()) for t in (torch.half, torch.bfloat16))
    allowing = budget_of(layer, x, W, precision="float16")
    assert used(half, allowing) <= HONEST < 1 < used(brain, allowing)
    assert used(half, budget_of(layer, x, W)) > 10


@pytest.mark.parametrize("level", [0.1, 0.7, 1000.3])
def test_blurring_a_flat_image_again_and_again(level):
    """Every window rounds alike, and weights of one sign add those errors up."""

    def blurred(x):
        for _ in range(6):
            x = F.conv2d(x, torch.full((1, 1, 5, 5), 0.04))
        return x

    x = torch.full((1, 1, 28, 28), level)
    assert used(blurred(x), budget_of(blurred, x)) <= HONEST


@settings(max_examples=40)
@given(data=st.data(), rank=st.integers(1, 3), transposed=st.booleans())
def test_any_convolution_and_its_gradients_have_torchs_values(data, rank, transposed):
    def sizes(low, high):
        return data.draw(st.lists(st.integers(low, high), min_size=rank, max_size=rank))

    kernel, stride, dilation, padding = sizes(1, 3), sizes(1, 3), sizes(1, 2), sizes(0, 2)
    extra = [data.draw(st.integers(0, s - 1)) * transposed for s in stride]
    groups = data.draw(st.integers(1, 2))
    x = normal(2, 2 * groups, *sizes(5, 6)).requires_grad_()
    weight = normal(2 * groups, 2, *kernel).requires_grad_()

    def function(x, weight):
        y = torch.convolution(x, weight, None, stride, padding, dilation, transposed, extra, groups)
        return y, *torch.autograd.grad(y, (x, weight), y)

    expected = function(x.double(), weight.double())
    for budget, value in zip(budget_of(function, x, weight), expected, strict=True):
        torch.testing.assert_close(budget.exact, value)


class Residual(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


def lively(layer):
    """Its output is as large as its input, so that a deep net's answer still depends on it."""
    nn.init.kaiming_normal_(layer.weight)
    return layer


BLOCKS = {
    "convolutions": (lambda: [lively(nn.Conv2d(8, 8, 2)), nn.ReLU()], (1, 8, 28, 28)),
    "residual": (
        lambda: [Residual(lively(nn.Conv2d(8, 8, 3, padding=1)), nn.BatchNorm2d(8)), nn.ReLU()],
        (4, 8, 6, 6),
    ),
    "gelu": (lambda: [lively(nn.Linear(64, 64)), nn.LayerNorm(64), nn.GELU()], (32, 64)),
    "silu": (lambda: [lively(nn.Linear(64, 64)), nn.BatchNorm1d(64), nn.SiLU()], (32, 64)),
    "transformer": (lambda: [nn.TransformerEncoderLayer(32, 4, 64, 0.0).eval()], (12, 2, 32)),
}


@pytest.mark.parametrize(("block", "shape"), BLOCKS.values(), ids=BLOCKS)
def test_the_tolerance_keeps_pace_with_the_error_through_24_layers(block, shape):
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        net, x = nn.Sequential(*(nn.Sequential(*block()) for _ in range(24))), torch.rand(shape)
    budget = budget_of(net, x)
    with torch.no_grad():
        assert 0.02 < used(net(x), budget) < 0.4
        assert used(net(x.bfloat16().float()), budget) > 1


def test_a_tolerance_that_runs_away_does_not_come_back_as_zero():
    def chaotic(x):
        for _ in range(60):
            x = 4 * x * (1 - x)
        return x

    x = normal(50).sigmoid()
    assert used(chaotic(x), budget_of(chaotic, x)) <= HONEST


def test_batch_norm_updates_statistics_that_only_the_reference_sees():
    norm, x = nn.BatchNorm2d(4), normal(3, 4, 5, 5) + 2

    def twice(x, norm=norm):
        norm.train()(x)
        return norm.eval()(x), norm.running_var, norm.num_batches_tracked

    expected, before = twice(x, copy.deepcopy(norm)), copy.deepcopy(norm.state_dict())
    assert max(map(used, expected, budget_of(twice, x))) <= HONEST
    torch.testing.assert_close(norm.state_dict(), before, rtol=0, atol=0)


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
@pytest.mark.parametrize(
    "make",
    [
        partial(nn.LSTM, 5, 6, 2, batch_first=True, bidirectional=True, proj_size=3),
        partial(nn.GRU, 5, 6, 2, bias=False),
        partial(nn.RNN, 5, 6, nonlinearity="relu"),
        partial(nn.LSTMCell, 5, 6),
        partial(nn.GRUCell, 5, 6),
    ],
)
@pytest.mark.filterwarnings("ignore:LSTM with projections")
def test_recurrent_modules_wherever_they_are(make, device):
    layer, x = make(), normal(7, 5)

    def first(layer, x):
        if isinstance(layer, nn.RNNBase):
            layer.flatten_parameters()
        result = layer(x)
        return result[0] if isinstance(result, tuple) else result

    there = copy.deepcopy(layer).to(device)
    assert used(first(layer, x), budget_of(partial(first, there), x.to(device))) <= HONEST
    assert all(map(torch.equal, layer.parameters(), there.cpu().parameters()))


def test_what_a_recurrent_layer_cannot_be_given_is_named():
    with pytest.raises(Undecidable, match="random"):
        budget_of(nn.GRU(5, 6, 2, dropout=0.5), normal(7, 5))
    packed = nn.utils.rnn.pack_sequence([normal(3, 5), normal(2, 5)])
    with pytest.raises(NoRule, match="packed"):
        budget_of(partial(nn.GRU(5, 6), packed))


def test_a_scale_on_which_torchs_kernels_disagree_is_refused():
    with pytest.raises(NoRule, match="from 3 to 3"):
        budget_of(partial(F.interpolate, scale_factor=1.1, mode="bilinear"), normal(1, 1, 3, 90))


def test_a_chain_of_large_convolutions_is_not_computed_again_for_each_block():
    def chain(x):
        for _ in range(12):
            x = F.conv2d(x, W / 6, padding=1).relu()
        return x

    x = normal(1, 4, 8, 8)
    assert_same(budget_of(chain, x, block=200), budget_of(chain, x))


def test_a_fast_tanh_errs_alike_at_each_step_of_a_long_memory():
    """As it does once a cell's inputs have settled. Two gates err by the most at once."""
    bias, weights = normal(4, 16), torch.zeros(64, 16)
    bias[1] = 3

    def settled(zeros):
        state = zeros, zeros
        for _ in range(100):
            state = torch.lstm_cell(zeros, state, weights, weights, bias.flatten())
        return state[1]

    keep, cell = 0.5 + 0.5 * fast_tanh(bias[1] / 2, 1), torch.zeros(1, 16)
    for _ in range(100):
        cell = keep * cell + bias[0].sigmoid() * fast_tanh(bias[2], 1)
    assert used(cell, budget_of(settled, torch.zeros(1, 16))) <= HONEST * 2**0.5


def wavering_tanh(x):
    """Its error changes smoothly with the argument, as that of a table's interpolation does."""
    return fast_tanh(x, 0.5 * (47 * x.abs()).sin() + 0.4 * (113 * x.abs() + 1).sin())


def with_a_fast_tanh(layer, x):
    """Each layer's outputs go to the next. Returns the last one's, as the module does."""
    for w_ih, w_hh, b_ih, b_hh in layer.all_weights:
        hidden = cell = torch.zeros(x.shape[1], layer.hidden_size)
        outputs = []
        for fed in F.linear(x, w_ih, b_ih):
            own = F.linear(hidden, w_hh, b_hh)
            gates = (0.5 + 0.5 * wavering_tanh((fed + own) / 2)).split(layer.hidden_size, -1)
            fed, own = (each.split(layer.hidden_size, -1)[2] for each in (fed, own))
            if isinstance(layer, nn.LSTM):
                cell = gates[1] * cell + gates[0] * wavering_tanh(fed + own)
                hidden = gates[3] * wavering_tanh(cell)
            else:
                hidden = wavering_tanh(fed + gates[0] * own).lerp(hidden, gates[1])
            outputs.append(hidden)
        x = torch.stack(outputs)
    return x


@pytest.mark.parametrize("kind", [nn.LSTM, nn.GRU])
def test_a_fast_tanhs_errors_repeat_through_a_stack_of_settled_layers(kind):
    torch.manual_seed(0)
    layer, x = kind(32, 32, 4).requires_grad_(False), torch.rand(24, 8, 32)
    budget = budget_of(lambda x: layer(x)[0], x)
    assert used(with_a_fast_tanh(layer, x), budget) <= HONEST
    assert used(layer(x.half().float())[0].half().float(), budget) > 5


def test_the_tolerance_of_a_stable_recurrent_layer_stops_growing():
    """Strong hidden weights and a long memory, on inputs that let it settle."""
    torch.manual_seed(0)
    layer = nn.GRU(64, 64, 2).requires_grad_(False)
    for w_ih, w_hh, b_ih, _ in layer.all_weights:
        w_ih *= 3
        w_hh *= 3
        b_ih[64:128] += 1
    x = torch.randn(200, 2, 64) / 50 + torch.randn(2, 64)
    tolerance = budget_of(lambda x: layer(x)[0], x).tolerance
    assert tolerance[-1].median() < min(2 * tolerance[100].median(), 0.002)
