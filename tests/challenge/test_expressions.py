import math
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge.challenge.document import DocumentError, read_document
from judge.challenge.expressions import Expression, ExpressionError

SCOPE = {"M": 100, "d": 7}
OPERATORS = ["+", "-", "*", "//", "%", "<", "==", ">=", "and", "or"]
expressions = st.recursive(
    st.sampled_from(["M", "d", "0", "1", "3", "2.5"]),
    lambda inner: (
        st.builds("({} {} {})".format, inner, st.sampled_from(OPERATORS), inner)
        | st.builds("({} if {} else {})".format, inner, inner, inner)
        | st.builds("max({}, -{})".format, inner, inner)
        | st.builds("({} < {} <= {})".format, inner, inner, inner)
    ),
    max_leaves=8,
)


def value(text):
    return Expression.parse(text, SCOPE).value(SCOPE)


@given(expressions)
def test_it_means_what_python_means(text):
    try:
        expected = eval(text, dict(SCOPE))
    except ZeroDivisionError:
        with pytest.raises(ExpressionError, match="divides by zero"):
            value(text)
    else:
        assert value(text) == expected


@given(st.integers(0, 10**9), st.integers(1, 10**6))
def test_cdiv_rounds_up(a, b):
    assert value(f"cdiv({a}, {b})") == math.ceil(a / b)


@pytest.mark.parametrize(
    "text",
    [
        *("9**9**9", "1 << 10**9", "2**64 * 2**64", "1e999", "(-1)**0.5", "sqrt(-1)", "1.5 & 1"),
        *("M.real", "[1]", "'a'", "min", "M(1)", "cdiv(1)", "max(*M)", "lambda: 1", "(x := 1)"),
        *("", "M ? 1 : 2", "-" * 400 + "1", "(" * 240 + "1" + ")" * 240, "1+" * 400 + "1"),
    ],
)
def test_what_is_refused(text):
    with pytest.raises(ExpressionError):
        value(text)


@given(st.text("ab1 :-[]{},()&*!|>'\"#?\n\t\0é", max_size=30))
def test_any_text_is_a_document_or_a_located_error(text):
    with suppress(DocumentError):
        assert read_document(text, first_line=5).line >= 5


def test_deep_nesting_is_refused():
    with pytest.raises(DocumentError, match="nested"):
        read_document("[" * 30000)
