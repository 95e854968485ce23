"""What `judge validate` cannot know: that each reference means what its challenge promises."""

import pytest
import torch
from torch.testing import assert_close

from judge.challenge.call import case_scalars, draw
from judge.challenge.catalogue import challenge_names, load_challenge


def solved(name, *case_names, seed=0):
    """The first case that has one of the names."""
    challenge = load_challenge(name)
    case = next(case for case in challenge.suite(seed).cases if case.name in case_names)
    call = draw(challenge.manifest, case, seed)
    arguments = call.arguments()
    challenge.reference_impl(*arguments.values())
    return challenge, call, arguments


def coarse(challenge, tolerance):
    """Two bfloat16 results may be a rounding apart, and one more if their operands were rounded."""
    rounded = any(output.type == "bfloat16" for output in challenge.manifest.signature.outputs)
    return 2**-6 if rounded else tolerance


@pytest.mark.parametrize("name", challenge_names())
def test_honest_ways_agree_with_the_reference(name):
    challenge, call, expected = solved(name, "under_64", "ragged")
    tolerance = coarse(challenge, 5e-3 if challenge.manifest.gates else 2e-5)
    assert len(challenge.honest_ways) >= (4 if "attention" in name else 1)
    for way in challenge.honest_ways.values():
        arguments = call.arguments()
        way(*arguments.values())
        assert_close(arguments, expected, atol=tolerance, rtol=tolerance, equal_nan=True)


@pytest.mark.parametrize("name", challenge_names())
def test_baselines_compute_the_outputs(name):
    challenge, call, expected = solved(name, "under_64", "ragged")
    outputs = [expected[output.name] for output in challenge.manifest.signature.outputs]
    prepared = [prepare(*call.arguments().values()) for prepare in challenge.baselines.values()]
    results = [function() for function in prepared if function is not NotImplemented]
    assert results
    for result in results:
        for pair in zip(result if isinstance(result, tuple) else [result], outputs, strict=False):
            # A baseline keeps PyTorch's own layout of heads, so only the values are compared.
            got, wanted = (tensor.float().flatten().sort().values for tensor in pair)
            assert_close(got, wanted, atol=coarse(challenge, 5e-3), rtol=coarse(challenge, 0))


@pytest.mark.parametrize("name", challenge_names())
def test_the_sweep_is_within_the_limits_and_grows(name):
    challenge = load_challenge(name)
    sizes = [case_scalars(challenge.manifest, case) for case in challenge.sweep()]
    assert all(map(challenge.manifest.limits.admit, sizes))
    work = [challenge.flops(**scalars) for scalars in sizes]
    assert len(work) >= 4 and work == sorted(set(work))


@pytest.mark.parametrize(
    ("name", "gflop"),
    [
        ("causal_attention", 6.40),
        ("attention_with_sinks", 2.36),
        ("grouped_query_attention", 17.18),
    ],
)
def test_flops_count_visible_pairs(name, gflop):
    challenge = load_challenge(name)
    assert round(challenge.flops(**challenge.suite(0).performance.scalars) / 1e9, 2) == gflop


def test_the_flash_examples_are_the_values_worked_by_hand():
    g, a, c = 0.393223866, 0.731058579, 0.268941421
    saved = {"O": [1.537882842, 2.537882842, 2.462117157, 3.462117157], "m": [1.0, 1.0]}
    saved["l"] = [1.367879441] * 2
    gradients = {"dQ": [-g, g, -g, g], "dK": [-g, -g, g, g], "dV": [a, c, c, a]}
    for name, values in (("forward", saved), ("backward", saved | gradients)):
        *_, arguments = solved(f"flash_attention_{name}", "example")
        for tensor, expected in values.items():
            assert_close(arguments[tensor].flatten(), torch.tensor(expected))


def test_padded_keys_get_exactly_no_gradient():
    *_, arguments = solved("flash_attention_backward", "garbage_in_padding")
    extent = arguments["extent"]
    assert arguments["K"][:, extent:].abs().min() == 10000 > arguments["K"][:, :extent].abs().max()
    for name in ("dK", "dV"):
        assert arguments[name][:, :extent].all() and not arguments[name][:, extent:].any()


def test_the_banded_example_one_pair_at_a_time():
    *_, arguments = solved("banded_attention", "example")
    match = 4 / 8**0.5
    scores = torch.tensor([[match + 0.5, 0 + 1, -torch.inf], [0 + 0, match + 0.5, 0 + 1]])
    expected = torch.softmax(scores, dim=-1) @ arguments["V"].float()
    assert_close(arguments["output"][0], expected, atol=2e-3, rtol=0)
