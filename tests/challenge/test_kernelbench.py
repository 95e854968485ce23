"""Reading a file in KernelBench's format, and drawing its cases."""

import pytest
import torch

from judge.challenge.call import draw
from judge.challenge.catalogue import challenge_hash, load_challenge, load_manifest
from judge.challenge.folders import challenges_in
from judge.records.errors import BrokenChallenge
from tests.problems import problem_source, write_problem


def drawn(path, seed=1):
    challenge = load_challenge(path, seed)
    suite = challenge.suite(seed)
    cases = (*suite.cases, *suite.drawn)
    return {case.name: draw(challenge.manifest, case, seed).contents for case in cases}


def test_the_signature_is_found_by_running_the_model(tmp_path):
    inputs = "torch.rand(5, width), [torch.randint(5, (3,)), 0.5]"
    forward = "return x.neg_()[more[0]], x.argmax(1)"
    path = write_problem(tmp_path / "7_Odd_one.py", forward, parameters="x, more", inputs=inputs)
    manifest = load_manifest(path)
    assert (manifest.name, manifest.title) == ("7_Odd_one", "Odd one")
    assert [
        (t.name, t.role.name, t.type, manifest.problem.shapes[t.name])
        for t in manifest.signature.tensors
    ] == [
        ("x", "INOUT", "float32", (5, 24)),
        ("more_0", "IN", "int64", (3,)),
        ("output_0", "OUT", "float32", (3, 24)),
        ("output_1", "OUT", "int64", (5,)),
    ]


def test_drawn_cases_change_the_numbers_and_keep_what_is_made_of_them(tmp_path):
    inputs = "torch.rand(30, 30).triu(), torch.rand(4, 9).softmax(1), (torch.rand(99) * 5).long()"
    path = write_problem(tmp_path / "p.py", "return a + 0", parameters="a, p, i", inputs=inputs)
    cases = drawn(path)
    ranges = {"performance": (0, 1), "drawn_signed": (-1, 1), "drawn_wide": (-8, 8)}
    for name, (low, high) in (ranges | {"drawn_narrow": (-1 / 32, 1 / 32)}).items():
        a, p, i = cases[name].values()
        assert (a.min(), a.max()) == pytest.approx((low, high), abs=high / 20)
        assert torch.equal(a, a.triu())
        assert p.sum(1).tolist() == pytest.approx([1] * 4)
        assert set(i.tolist()) == set(range(5))


def test_a_long_sum_gets_a_case_in_which_each_term_counts(tmp_path):
    path = write_problem(tmp_path / "p.py", "return x.sum(1)", inputs="torch.rand(2, 8192)")
    assert 64 < drawn(path)["drawn_sparse"]["x"].count_nonzero() < 256


def test_a_seed_sets_the_inputs_and_the_weights(tmp_path):
    path = write_problem(tmp_path / "p.py", "return self.w", "self.w = nn.Parameter(torch.rand(9))")

    def weights_and_inputs(seed):
        challenge, x, w = load_challenge(path, seed), drawn(path, seed), torch.empty(9)
        challenge.reference_impl(x["performance"]["x"], w)
        return w, x["performance"]["x"]

    assert all(map(torch.equal, weights_and_inputs(1), weights_and_inputs(1)))
    assert not any(map(torch.equal, weights_and_inputs(1), weights_and_inputs(2)))


def test_a_file_as_windows_saves_it_is_the_same_problem(tmp_path):
    clean = write_problem(tmp_path / "clean" / "p.py", "return 2 * x")
    (saved := tmp_path / "p.py").write_bytes(clean.read_bytes().replace(b"\n", b"\r\n"))
    assert challenge_hash(saved) == challenge_hash(clean)
    saved.write_bytes(b"\xef\xbb\xbf" + saved.read_bytes())
    assert challenges_in(tmp_path) == [saved]
    assert load_manifest(saved).problem.source == load_manifest(clean).problem.source


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("raise SystemExit\nclass ModelNew(Model): pass", "not define get_inputs.*a solution"),
        ("def f(:\n" + problem_source("return x"), "p.py:1"),
        (problem_source("return x @ x"), "p.py:12: RuntimeError"),
        (problem_source("return 3"), "takes only tensors"),
        (problem_source("return x", inputs="object()"), "'x' is a object"),
        (problem_source("return torch.fft.fft(x)"), "not a dense tensor of real numbers"),
    ],
    ids=range(6),
)
def test_a_broken_problem_is_explained(tmp_path, source, said):
    (path := tmp_path / "p.py").write_text(source)
    with pytest.raises(BrokenChallenge, match=said):
        load_manifest(path)
