import shutil
import sys
import types
from pathlib import Path

import pytest
import torch

from judge.challenge.call import draw
from judge.challenge.catalogue import load_challenge
from judge.records.errors import BadInput, BrokenChallenge

CHECKOUT = Path(__file__).parent / "leetgpu_checkout"
KEEP, RAMP = "easy/1_keep_positive", "easy/2_half_ramp"


@pytest.fixture
def checkout(tmp_path):
    return shutil.copytree(CHECKOUT, tmp_path / "other", ignore=shutil.ignore_patterns("__py*"))


def edit(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def drawn(name, case="performance", seed=0, **how):
    challenge = load_challenge(CHECKOUT / name)
    found = next(c for c in challenge.suite(seed).cases if c.name == case)
    return challenge, draw(challenge.manifest, found, seed, **how)


def test_the_manifest_comes_from_the_class():
    challenge = load_challenge(CHECKOUT / RAMP)
    manifest = challenge.manifest
    assert (manifest.name, manifest.title, manifest.difficulty) == (
        "2_half_ramp",
        "Add a ramp",
        "easy",
    )
    assert manifest.signature.declaration == (
        'extern "C" void solve(const half* x, const float* y, const int* steps, '
        "const float* offset, float* out, float scale)"
    )
    assert (challenge.stated_tolerance.atol, challenge.stated_tolerance.rtol) == (1e-2, 1e-2)
    assert [c.name for c in challenge.suite(0).cases] == ["example", "functional_1", "performance"]


def test_specs_stay_lazy_and_draw_what_they_say():
    assert all(map(callable, load_challenge(CHECKOUT / RAMP).suite(0).performance.inputs.values()))
    inputs = drawn(RAMP)[1].contents
    assert set(inputs) == {"x", "y", "steps", "offset"}
    assert inputs["x"].dtype == torch.float16
    assert 2 <= inputs["x"].min() < inputs["x"].max() <= 3
    assert abs(inputs["y"].mean() - 100) < 1
    assert inputs["steps"].unique().tolist() == [4, 5]
    assert inputs["offset"].unique().tolist() == [1.5]


def test_a_supplied_output_keeps_its_contents_and_an_empty_one_is_poisoned():
    _, call = drawn(KEEP)
    assert not call.arguments()["kept"].any()
    assert "count" not in call.contents


def test_the_reference_gets_its_arguments_by_name():
    challenge, call = drawn(KEEP)
    arguments = call.arguments()
    challenge.reference_impl(*arguments.values())
    assert arguments["count"].item() == (arguments["x"] > 0).sum()


@pytest.mark.parametrize("case", ["functional_1", "performance"])
def test_the_seed_decides_what_the_global_generator_draws(case):
    state = torch.get_rng_state()
    first, same, other = (drawn(KEEP, case, seed)[1].contents["x"] for seed in (1, 1, 2))
    assert torch.equal(first, same)
    assert not torch.equal(first, other)
    assert torch.equal(state, torch.get_rng_state())


def test_each_timed_call_gets_fresh_inputs():
    first, second = (drawn(KEEP, index=index)[1].contents["x"] for index in (0, 1))
    assert not torch.equal(first, second)


@pytest.mark.parametrize("device", ["meta", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_self_device_follows_the_tensors(device):
    challenge, call = drawn(RAMP, device=device)
    arguments = call.arguments()
    challenge.reference_impl(*arguments.values())
    assert arguments["out"].device.type == device


def test_an_argument_that_cuda_cannot_take_loads_and_is_named_on_use():
    challenge = load_challenge(CHECKOUT / "hard/7_model")
    with pytest.raises(BadInput, match="its argument 'model' is a Tanh"):
        challenge.suite(0)


def test_two_checkouts_share_no_core_and_leave_the_process_its_own(checkout, monkeypatch):
    mine = types.ModuleType("core")
    monkeypatch.setitem(sys.modules, "core", mine)
    edit(checkout / "core/challenge_base.py", "rtol = 1e-5", "rtol = 0.5")
    stated = [load_challenge(root / KEEP).stated_tolerance.atol for root in (CHECKOUT, checkout)]
    assert stated == [1e-5, 0.5]
    assert sys.modules["core"] is mine
    assert "core.challenge_base" not in sys.modules


def test_nothing_is_written_into_the_checkout(checkout):
    before = sorted(checkout.rglob("*"))
    load_challenge(checkout / KEEP).suite(0)
    assert sorted(checkout.rglob("*")) == before


def test_a_directory_copied_out_of_its_checkout_says_what_it_lacks(checkout):
    shutil.rmtree(checkout / "core")
    with pytest.raises(
        BrokenChallenge, match=r"no directory above it holds core/challenge_base\.py"
    ):
        load_challenge(checkout / KEEP)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"N": n,', '"N": n // 0,', r"challenge\.py:29: ZeroDivisionError"),
        ('"N": n,', "", "the test 'example' does not give 'N'"),
        ("class Challenge(", "class Other(", "does not define the class Challenge"),
    ],
)
def test_a_broken_directory_is_explained(checkout, old, new, message):
    edit(checkout / KEEP / "challenge.py", old, new)
    with pytest.raises(BrokenChallenge, match=message):
        load_challenge(checkout / KEEP).suite(0)


def test_narrow_types_and_bools(checkout):
    path = checkout / RAMP / "challenge.py"
    edit(path, '"float16"', '"bfloat16"')
    edit(path, "base.RandnTensor((n,), 100, 1)", "torch.ones(n).to(torch.float8_e5m2)")
    edit(path, "base.RandIntTensor((n,), 4, 6)", 'base.RandIntTensor((n,), 0, 2, "bool")')
    edit(path, "base.OutTensor((n,))", "torch.empty(n, dtype=torch.bool)")
    edit(path, "ctypes.c_float", "ctypes.c_bool")
    edit(path, '"scale": 0.1', '"scale": True')
    challenge, call = drawn(checkout / RAMP)
    assert challenge.manifest.signature.declaration == (
        'extern "C" void solve(const __nv_bfloat16* x, const __nv_fp8_e5m2* y, const bool* steps, '
        "const float* offset, bool* out, bool scale)"
    )
    types = [tensor.dtype for tensor in call.contents.values()]
    assert types == [torch.bfloat16, torch.float8_e5m2, torch.bool, torch.float32]
