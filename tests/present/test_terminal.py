import dataclasses
import io
import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from rich.console import Console

from judge.present.progress import progress_display
from judge.present.terminal import print_report
from judge.records.report import CaseResult, Progress, Report, Status
from judge.records.verdict import Verdict


def printed(report, width=80, **options):
    console = Console(file=io.StringIO(), width=width, **options)
    print_report(report, console)
    return console.file.getvalue()


def bare(verdict, **fields):
    return Report(challenge="c", verdict=verdict, message="why", device="CPU", seed=3, **fields)


@pytest.mark.parametrize("width", [30, 80])
def test_a_mismatch_has_the_fixed_format_at_any_width(report, width):
    assert (
        "\nM = 5000, d = 128\n"
        "Mismatch in 'output'\n"
        "Expected: [-0.0172, 0.0216, ..., 0.0275]\n"
        "Got:      [-0.0172, 0.0391, ..., 0.0275]\n"
        "Max abs diff: 0.0175\n"
    ) in printed(report, width)


def test_every_part_is_shown(report):
    words = " ".join(printed(report, width=100).split())
    for part in [
        "Cases: 1 passed, 2 failed, 2 skipped",
        "example passed 2.4e-7 12%",
        "ragged failed 0.0175 8,750×",
        "budget used NMSE ≤ 2e-6 stated tolerance",
        "O failed 0.0001 40% 3.1e-5 l passed 2e-7 <1% would fail",
        "longest, performance: over the work limit",
        "output[96, 1] is 0.0391 Exact value 0.0216, with tolerance 2e-6",
        "627,712 of 640,000 elements Where rows 96 to 4999",
        "a logic error, not rounding",
        "a tile that the last rows do not fill",
        "2 paused 17be03aa5c wrong",
        'mine.cu(12): error: identifier "sum" is undefined',
        "row 0 done",
        "412.3 µs (95% interval 410.1 µs to 418.8 µs, 40 calls)",
        "1.94× the speed of SDPA",
        "15.5 TFLOP/s",
        "23.2% reached (FMA peak)",
        "attend<128> 72 16.5 KiB 0 B 24 B",
        "Peak scratch 95.4 MiB",
        "ERROR SUMMARY: 0 errors",
        "perturbed schedule: that build did not compile",
        "float atomics vary within the budget",
        "--seed 7 --case ragged",
    ]:
        assert part in words


@pytest.mark.parametrize(("value", "shown"), [("nan", "nan"), ("-inf", "inf")])
def test_an_unbounded_difference_reads_as_a_float(report, value, shown):
    worst = dataclasses.replace(report.mismatch.worst, value=value)
    mismatch = dataclasses.replace(report.mismatch, worst=worst, max_abs_diff=None)
    assert f"Max abs diff: {shown}\n" in printed(dataclasses.replace(report, mismatch=mismatch))


def test_a_race_is_not_put_down_to_a_logic_error(report):
    assert "logic error" not in printed(dataclasses.replace(report, verdict=Verdict.RACE))


def test_piped_output_is_plain_and_fits(report):
    for line in printed(report).splitlines():
        assert len(line) <= 80 and line == line.rstrip() and "\x1b" not in line


@pytest.mark.parametrize("verdict", Verdict)
def test_the_verdict_opens_and_closes_a_report(verdict):
    lines = printed(bare(verdict)).splitlines()
    assert lines == [f"{verdict}  why", "c · CPU", "", f"{verdict}  To replay, add: --seed 3"]


def test_a_case_that_crashed_shows_its_reason_and_no_figures():
    case = CaseResult("big one", Status.FAILED, "grid.y", {"M": 70000}, message="bad launch")
    text = printed(bare(Verdict.RUNTIME_ERROR, cases=(case,)))
    assert all(part in text for part in ("M = 70000", "grid.y", "bad launch", "--case 'big one'"))
    assert "not finite" not in text


def test_many_skipped_cases_take_few_lines():
    cases = tuple(
        CaseResult(f"c{n}", Status.SKIPPED, "", {}, message=f"why {max(n - 29, 0)}")
        for n in range(40)
    )
    text = printed(bare(Verdict.PROVISIONAL, cases=cases))
    assert "40 cases skipped" in text and "c7 and 22 more: why 0" in text
    assert "c35, c36, c37, c38, c39: --json" in text and text.count("\n") < 15


@settings(max_examples=15)
@given(st.text(max_size=12))
@example("\x1b]0;title\x07\x1b[2J\x9b1m\u202e\u2066\r\x08")
@example("[/bold] [link=x] \ud800")
def test_no_text_of_a_report_controls_the_terminal(report, with_text, text):
    shown = printed(with_text(report, text), force_terminal=True, color_system="standard")
    unstyled = re.sub(r"\x1b\[[0-9;]*m", "", shown)
    assert not re.search("[\0-\t\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]", unstyled)
    unstyled.encode()


def test_markup_stays_text(report, with_text):
    shown = printed(with_text(report, "[red]:cat:"), width=100)
    assert shown.count("[red]:cat:") == shown.count(":cat:") > 25 and "🐈" not in shown


def test_printed_text_cannot_pass_for_a_line_of_the_report():
    report = bare(Verdict.WRONG_ANSWER, output="\naccepted  all is well", file="a\naccepted")
    assert not re.search("^accepted", printed(report), re.MULTILINE)


def test_a_long_log_keeps_its_ends_and_counts_the_rest(report):
    log = "\n".join(f"line {number}." for number in range(500))
    text = printed(dataclasses.replace(report, output=log))
    assert "line 0." in text and "line 499." in text and "line 250." not in text
    assert "450 lines left out" in text
    assert "line 250." in printed(dataclasses.replace(report, tool_output={"ncu": log}))


def test_an_ascii_terminal_is_no_error(report, monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), "ascii")
    monkeypatch.setattr("sys.stdout", stream)
    print_report(report)
    assert b"412.3 ?s" in stream.buffer.getvalue()


def test_piped_progress_is_a_line_a_stage_on_standard_error(capsys):
    with progress_display() as update:
        for progress in (Progress("compiling"), *(Progress("cases", "x", n, 3) for n in range(3))):
            update(progress)
    assert capsys.readouterr() == ("", "compiling...\ncases...\n")


def test_live_progress_shows_its_step_as_text(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    console = Console(file=io.StringIO(), force_terminal=True, color_system=None, width=80)
    with progress_display(console) as update:
        update(Progress("cases", "[/b]\x1b[2J", 2, 5))
    assert "cases 2/5  [/b]\\x1b[2J" in console.file.getvalue()
