import dataclasses
import io
import json

import pytest
import torch
from click.testing import CliRunner
from rich.console import Console

from judge.challenge.catalogue import load_challenge
from judge.challenge.model import StatedTolerance
from judge.present import measure
from judge.present.console import print_trimmed
from judge.present.html_text import html_renderable
from judge.present.statement import statement_html
from judge.records.errors import BrokenChallenge


def laid_out(fragment):
    console = Console(file=io.StringIO(), width=80)
    print_trimmed(console, html_renderable(fragment))
    return console.file.getvalue()


def words(challenge):
    return " ".join(laid_out(statement_html(challenge, terminal=True)).split())


def test_a_challenge_with_no_prose_gets_every_generated_part(prefix_sums):
    text = words(prefix_sums())
    for part in [
        "Prefix <sums>",
        'extern "C" void solve(const float* X, float* Y, int N);',
        "X in float[N] Y out float[N] N scalar int",
        "Given N = 3 X = [ 1, 2, 4.5] the answer, rounded for display, is Y = [ 1, 3, 7.5]",
        "1 ≤ N ≤ 1000000",
        "Every element of X is from -2.5 to 1000.",
        "One call may take 0.5 s",
        "512 MiB of device memory",
        "NMSE of Y",
        "at most 2e-6",
        "On one draw of the performance test (N = 100)",
        "short less than <b>a warp N = 5",
        "until all streams of the device are idle",
        "judge start prefix_sums",
    ]:
        assert part in text


def test_an_example_is_exact_where_the_reference_allows_half(prefix_sums):
    def thirds(X, Y, N):
        Y.copy_((X / 3).half())

    challenge = dataclasses.replace(prefix_sums(), reference_impl=thirds)
    assert "Y = [0.33333, 0.66667, 1.5]" in words(challenge)


def test_a_reference_with_no_budget_still_has_its_example(prefix_sums):
    def bessel(X, Y, N):
        Y.copy_(torch.special.bessel_j0(0 * X) * torch.arange(N))

    text = words(dataclasses.replace(prefix_sums(), reference_impl=bessel))
    assert "Y = [0, 1, 2]" in text and "No tolerances could be derived" in text


def test_a_leetgpu_page_is_not_taken_for_a_template(prefix_sums):
    challenge = prefix_sums("{{ <script>theirs</script>")
    text = words(
        dataclasses.replace(challenge, stated_tolerance=StatedTolerance(1e-5, 1e-4), foreign=True)
    )
    assert "theirs" not in text and "atol = 1e-05, rtol = 0.0001" in text


def test_figures_of_a_stand_in_say_so_until_real_ones_are_stored(prefix_sums, monkeypatch):
    monkeypatch.setattr("judge.present.tolerances.MAX_ELEMENTS", 150)
    challenge = prefix_sums()
    assert "the performance test, scaled down (N = 50), since" in words(challenge)

    directory = challenge.manifest.directory
    assert CliRunner().invoke(measure.command, [str(directory)]).exit_code == 0
    (stored,) = json.loads((directory / "tolerances.json").read_text())["outputs"]
    assert 1e-7 < stored["median"] < stored["largest"] < 1e-3 < stored["deviation"]
    assert "On one draw of the performance test (N = 100)" in words(challenge)

    assert "has not been measured for this version" in words(prefix_sums(timed=101))
    (directory / "tolerances.json").write_text("[")
    with pytest.raises(BrokenChallenge, match=r"tolerances\.json: cannot be read"):
        statement_html(challenge)


def test_the_example_stands_in_where_inputs_cannot_be_scaled_down(prefix_sums, monkeypatch):
    monkeypatch.setattr("judge.present.tolerances.MAX_ELEMENTS", 150)
    challenge = prefix_sums()
    suite = challenge.suite(0)
    fixed = dataclasses.replace(suite.performance, inputs={"X": [1.0] * 100})
    suite = dataclasses.replace(suite, performance=fixed)
    assert "of the example (N = 3)" in words(dataclasses.replace(challenge, generate=lambda: suite))


def test_html_as_people_write_it_is_laid_out():
    text = laid_out(
        "<P>One &amp;\n  <b>two</b><p>x<sub>i</sub><br>[bold]\x1b<script>no</script>"
        "<ol><li>first<li>second</ol></i><table><tr><th>a<th>b<tr><td>1<td>2</table>"
    )
    assert text == ("One & two\n\nx_i\n[bold]\\x1b\n\n1. first\n2. second\n\n  a  b\n  1  2\n")


def test_deep_nesting_is_no_error():
    assert "core" in laid_out("<div>" * 5000 + "core")


def test_stored_figures_outlive_an_edit_unless_it_changes_the_tolerances(prefix_sums, monkeypatch):
    monkeypatch.setattr("judge.present.tolerances.MAX_ELEMENTS", 150)
    directory = prefix_sums().manifest.directory
    assert CliRunner().invoke(measure.command, [str(directory)]).exit_code == 0
    for addition, current in [
        ("UNRELATED = 1", True),
        ("reference_impl = lambda X, Y, N: Y.copy_(3 * X)", False),
    ]:
        with (directory / "challenge.py").open("a") as definition:
            definition.write(f"\n{addition}\n")
        text = words(load_challenge(directory))
        assert ("On one draw of the performance test (N = 100)" in text) == current
