import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from judge.runner.cpu.emulator.tokens import Tokens, Untranslatable
from judge.runner.cpu.emulator.translate import translate

MARKER = '# 1 "submission.cu"\n'
CUDA = [
    *("__global__", "__device__", "__shared__", "__constant__", "__launch_bounds__", "asm"),
    *("extern", "static", "template", "float", "name", "alignas", "<<<", ">>>", '"text"', "'{'"),
    *"(){}[]<>;,=&:\n",
]


@given(st.text())
def test_tokens_render_as_they_came(text):
    assert Tokens(MARKER + text).render() == MARKER + text


@settings(max_examples=1000)
@given(st.lists(st.sampled_from(CUDA), max_size=25))
def test_any_text_keeps_its_lines_or_is_refused(words):
    text = MARKER + " ".join(words)
    try:
        assert translate(text).text.count("\n") == text.count("\n")
    except Untranslatable as gap:
        assert 1 <= gap.line <= text.count("\n")


def test_headers_pass_through_and_lines_follow_the_markers():
    header = '# 1 "/usr/include/string.h" 1 3\nvoid* memcpy() asm("x");\n'
    source = f'{MARKER}{header}# 40 "submission.cu" 2\n\ncub::Sum sum;\n'
    translation = translate(source)
    assert translation.text == source
    assert (translation.library_use.line, translation.library_use.construct) == (41, "CUB")


@pytest.mark.parametrize(
    ("line", "loose"),
    [
        ("sum += own[i];", False),
        ("ready && own[i];", False),
        ("end = &own[n];", True),
        ("end = &(tiles[0].row[n]);", True),
        ("tile[0][i] = 0;", True),
    ],
)
def test_subscripts_that_may_pass_their_bound_are_not_checked(line, loose):
    assert translate(MARKER + line).loose_lines == ((1,) if loose else ())


def test_a_shift_operator_is_not_a_launch():
    source = MARKER + "friend Out& operator<< <T>(Out&, T);"
    assert translate(source).text == source
