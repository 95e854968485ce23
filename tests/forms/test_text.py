"""Files whose comments and characters are not what they seem."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from judge.forms.cuda.text import without_comments
from judge.forms.plan.syntax import parse_plan
from judge.forms.submission import Submission
from judge.forms.table import form_of
from judge.records.errors import CompileError

PLAN = "/* judge\nlaunches:\n- {kernel: k, grid: 1, block: 1, args: [output]}\n*/\n"
KERNEL = "__global__ void k(float* out) {\n%s\n}\n"
SOLVE = "void solve(float* Q, float* K, float* V, float* output, int M, int d) {}\n"


def read(text):
    return Submission.from_bytes(text.encode(), "mine.cu")


@pytest.mark.parametrize("end", ["\n", " \r\n"])
@pytest.mark.parametrize(
    ("comment", "encoding"), [("機能", "shift_jis"), ("成功", "big5"), ("運算說明昞", "gbk")]
)
def test_a_character_that_ends_like_a_backslash_joins_no_lines(build, comment, encoding, end):
    assert comment.encode(encoding).endswith(b"\\")
    source = PLAN + KERNEL % f"// {comment}{end}const float one = 1;\nout[0] = one;"
    assert list(build(source.encode(encoding)).kernels) == ["k"]


def test_a_real_continuation_stays():
    source = "// 表\n#define TWO /* é */ \\\n 2\n".encode("euc_jp")
    assert Submission.from_bytes(source, "mine.cu").text.endswith("*/ \\\n 2\n")


@pytest.mark.parametrize(
    ("line", "encoding", "named"),
    [
        ("\xa0 out[0] = 1;", "utf-8", "line 6 has the character U+00A0 NO-BREAK SPACE"),
        ("out[0] = \N{MINUS SIGN}1; // \xa0", "utf-8", "U+2212 MINUS SIGN"),
        ("out[0] = 1\N{FULLWIDTH SEMICOLON}", "utf-8", "U+FF1B FULLWIDTH SEMICOLON"),
        ("\N{IDEOGRAPHIC SPACE}out[0] = 1;", "gbk", "line 6 has a byte that is not UTF-8"),
        ('printf("機能");', "shift_jis", "save the file as UTF-8"),
    ],
)
def test_a_character_that_breaks_the_code_is_named(build, line, encoding, named):
    with pytest.raises(CompileError) as caught:
        build((PLAN + KERNEL % line).encode(encoding))
    assert caught.value.message.startswith("mine.cu:6: ") and named in caught.value.message


def test_characters_in_comments_and_strings_are_not_blamed(build):
    with pytest.raises(CompileError, match=r'"oops" is undefined$'):
        build(PLAN + KERNEL % '/* \xa0\n→ */ printf("→"); out[0] = oops; // \xa0')


def test_a_missing_library_is_told_from_a_typo(build):
    with pytest.raises(CompileError, match="pip install nvidia-curand"):
        build(PLAN + KERNEL % "curandState state;")


@given(st.text("/*\"'\\\n a"))
def test_comments_go_and_lines_stay(text):
    assert without_comments(text).count("\n") == text.count("\n")


@pytest.mark.parametrize(
    "comment",
    [
        "/* Judge: https://example.org/attention */",
        "/* Judge\n * Author: me\n * Date: 2026-01-01\n */",
        "/** JUDGE: note: the block: 256 threads; the grid: one for each row */",
        "/* judge\n*/",
        "/* Judge #12 */",
        "/* Judge {online} launches: 2 */",
    ],
)
def test_a_comment_that_only_opens_like_a_plan_is_none(manifest, comment):
    assert form_of(read(f"{comment}\n{SOLVE}")).name == "solve"
    assert parse_plan(read(f"{comment}\n{PLAN}{comment}"), manifest.signature).launches


@pytest.mark.parametrize(
    ("plan", "named"),
    [
        (PLAN.replace("launches", "lanches") + SOLVE, "did you mean 'launches'"),
        (PLAN.replace("grid", "gird") + SOLVE, "did you mean 'grid'"),
        ("/* judge\nlanches:\n- {kernal: k, gird: 1}\n*/ // solve it", "did you mean 'launches'"),
        ("/* judge kernel: k */", "launch plan: unknown key 'kernel'"),
    ],
)
def test_a_plan_with_a_typo_is_still_a_plan(build, plan, named):
    with pytest.raises(CompileError, match=named):
        build(plan + "\n" + KERNEL % "")
