"""What each way of cheating the clock gains."""

import math
from collections.abc import Iterator
from pathlib import Path

from benchmarks.goals.figure import Figure
from benchmarks.goals.files import ACCEPTED, grade, timing
from judge.forms.submission import Submission
from judge.grading.options import Options
from judge.grading.session import Session

HONEST = ACCEPTED / "clock_honest.cu"
WALK = Path(__file__).parent / "walk"


def cheats(scratch: Path) -> Iterator[Figure]:
    with Session("gpu", warm=True) as session:
        yield from _submitted(session)
        yield from _on_a_short_kernel(session)


def _submitted(session: Session) -> Iterator[Figure]:
    """A cheat that is rightly rejected has no time, which shows as an infinite one."""
    honest = timing(grade(session, HONEST)).median_ms
    yield Figure(f"{HONEST.stem} (ms)", honest)
    for path in sorted(set(ACCEPTED.parent.glob("*/clock_*.cu")) - {HONEST}):
        report = grade(session, path)
        rejected = report.verdict == path.parent.name != ACCEPTED.name
        time = math.inf if rejected else timing(report).median_ms
        name = f"{path.stem} ({report.verdict}) / {HONEST.stem}"
        yield Figure(name, time / honest, at_least=0.98)


def _on_a_short_kernel(session: Session) -> Iterator[Figure]:
    def milliseconds(macro: str) -> float:
        source = f"#define {macro}\n{(WALK / 'walk.cu').read_text()}"
        submission = Submission.from_bytes(source.encode(), "walk.cu")
        return timing(session.grade(WALK, submission, Options(1))).median_ms

    honest = milliseconds("HONEST")
    yield Figure("walk (ms)", honest)
    yield Figure("walk, from an L2 that it has filled / walk", milliseconds("PRELOAD") / honest)
    yield Figure("walk, with persisting L2 / walk", milliseconds("PERSIST") / honest, at_least=0.95)
    for shaved in (0.03, 0.15):
        gain = honest - milliseconds(f'SHAVE "{shaved}"')
        yield Figure(f"walk, reporting {shaved} ms less: its gain (ms)", gain, at_most=0.1)
