"""Consistent: the statement renders."""

from collections.abc import Iterator

from judge.challenge.definition import Challenge
from judge.errors import BrokenChallenge
from judge.present.statement import statement_html
from judge.validation.records import Finding, Kind, Record, Skipped


def check_statement(challenge: Challenge) -> Iterator[Record]:
    if challenge.stated_tolerance:
        yield Skipped("statement", None, "in LeetGPU's format it is written by hand, not rendered")
        return
    try:
        statement_html(challenge)
    except BrokenChallenge as error:
        yield Finding(Kind.BAD_STATEMENT, None, str(error))
