"""Consistent: the statement renders."""

from collections.abc import Iterator

from judge.challenge.model import Challenge
from judge.present.statement import statement_html
from judge.records.errors import BrokenChallenge, Skip
from judge.validation.records import Finding, Kind, Record, Skipped


def check_statement(challenge: Challenge) -> Iterator[Record]:
    try:
        statement_html(challenge)
    except Skip as skip:
        yield Skipped("the statement", None, str(skip))
    except BrokenChallenge as error:
        yield Finding(Kind.BAD_STATEMENT, None, str(error))
