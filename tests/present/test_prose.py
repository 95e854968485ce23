import numpy as np
import pytest

from judge.challenge.catalogue import load_challenge
from judge.present.evaluation import influence
from judge.present.prose import render_prose
from judge.records.errors import BrokenChallenge

GRID = '{{ grid(influence("Y[i]", "X[j]", N=3), rows="i", columns="j") }}'


def test_both_pictures_are_what_the_reference_does(prefix_sums, tags):
    challenge = prefix_sums(GRID)
    assert " 0 ■ · ·\n 1 ■ ■ ·\n 2 ■ ■ ■" in render_prose(challenge, terminal=True).html
    cells = [a for tag, a in tags(render_prose(challenge, terminal=False).html) if tag == "rect"]
    assert ["fill-opacity" in cell for cell in cells] == [1, 0, 0, 1, 1, 0, 1, 1, 1]


def test_the_letters_choose_the_axes(prefix_sums):
    assert np.array_equal(influence(prefix_sums(), "Y[j]", "X[i]", N=4), np.tri(4).T)


def test_the_sinks_picture_is_the_stated_rule():
    sizes = {"M": 14, "d": 1, "num_sinks": 2, "window_size": 4}
    weights = influence(load_challenge("attention_with_sinks"), "output[i, 0]", "V[j, 0]", **sizes)
    i, j = np.indices((14, 14))
    assert np.array_equal(weights != 0, (j <= i) & ((j < 2) | (j > i - 4)))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("{% if %}", "Expected an expression"),
        ("{{ nothing }}", "'nothing' is undefined"),
        ("{{ 1 / 0 }}", "division by zero"),
        (r"\( \fract{a}{b} \)", "not a known command"),
        (r"\( x", "never closed"),
        ('{% include "gone.html" %}', "no template 'gone.html'"),
        ('{{ grid([1, 2], "i", "j") }}', "takes a matrix"),
        ('{{ influence("Y[i]", "x[j]", N=3) }}', "did you mean 'X'"),
        ('{{ influence("Y[i]", "X[i]", N=3) }}', "the other over j"),
        ('{{ influence("Y[i, 0]", "X[j]", N=3) }}', "Y is 1-dimensional"),
        ('{{ influence("Y[i]", "X[j]") }}', "needs the scalars N"),
        ('{{ influence("Y[i]", "X[j]", N=0) }}', "outside the challenge's limits"),
        ('{{ influence("Y[i]", "X[j]", N=99) }}', "the most is 32"),
        ('{{ influence("Y[i]", "X[j]", {"X": [1]}, N=3) }}', "shape"),
        ('{{ influence("Y[i]", "X[j]", {"X": "noise"}, N=3) }}', "random"),
    ],
)
def test_an_error_gives_its_file_line_and_cause(prefix_sums, line, cause):
    challenge = prefix_sums(f"\\[ a\n+ b \\]\n{line}\n<p>more</p>")
    with pytest.raises(BrokenChallenge, match=rf"prefix_sums/challenge\.html:3: .*{cause}"):
        render_prose(challenge, terminal=False)


def test_an_error_in_a_shared_part_names_that_file(prefix_sums, tmp_path):
    (tmp_path / "_shared").mkdir()
    (tmp_path / "_shared" / "part.html").write_text("\n{{ nothing }}")
    with pytest.raises(BrokenChallenge, match=r"_shared/part\.html:2: "):
        render_prose(prefix_sums('{% include "_shared/part.html" %}'), terminal=False)


def test_a_statement_that_includes_itself_is_an_error(prefix_sums):
    with pytest.raises(BrokenChallenge, match=r"challenge\.html:2: .*recursion"):
        render_prose(prefix_sums('\n{% include "challenge.html" %}'), terminal=False)


def test_a_misnamed_argument_is_an_error(prefix_sums):
    with pytest.raises(BrokenChallenge, match="describes 'x'; did you mean 'X'"):
        render_prose(prefix_sums('{% set arguments = {"x": "terms"} %}'), terminal=False)


def test_values_are_escaped_and_tex_may_hold_jinjas_braces(prefix_sums):
    html = render_prose(prefix_sums(r'{{ "<b>\\(" }} \( {{a}} \)'), terminal=True).html
    assert html == r"&lt;b&gt;\( <var>a</var>"


def test_files_as_windows_saves_them(prefix_sums):
    source = "<p>Сумма</p>\n\\[ a\n+ b \\]\n"
    plain = render_prose(prefix_sums(source), terminal=False)
    assert render_prose(prefix_sums("\ufeff" + source.replace("\n", "\r\n")), False) == plain
    with pytest.raises(BrokenChallenge, match="not UTF-8"):
        render_prose(prefix_sums(source.encode("utf-16")), terminal=False)
    with pytest.raises(BrokenChallenge, match="limit of 1 MiB"):
        render_prose(prefix_sums(b"x" * (2**20 + 1)), terminal=False)
