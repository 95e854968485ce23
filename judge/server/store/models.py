"""The tables. A change here needs a migration; times are seconds since the epoch."""

from enum import StrEnum

from sqlalchemy import Double, Enum, ForeignKey, Index, MetaData, String, false, text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from judge.records.precision import Precision
from judge.records.report import FormName
from judge.records.verdict import Verdict


class Mode(StrEnum):
    RUN = "run"
    """The example alone, untimed."""
    SUBMIT = "submit"


class TokenKind(StrEnum):
    BROWSER = "browser"
    API = "api"


class Outcome(StrEnum):
    GRADED = "graded"
    FAILED = "failed"
    """The worker answered, with `judge_error` or with something unreadable."""
    LOST = "lost"
    DECLINED = "declined"
    """The challenge's version was not the worker's. This one does not count against the cap."""


def _by_value(kind: type[StrEnum]) -> Enum:
    return Enum(kind, native_enum=False, length=20, values_callable=lambda k: [*map(str, k)])


class Base(DeclarativeBase):
    type_annotation_map = {float: Double}  # noqa: RUF012 (only SQLAlchemy 2.1 has it by default)
    # SQLite alters a table by copying it, for which Alembic needs every constraint named.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
        }
    )


class User(Base):
    __tablename__ = "users"

    id: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(String(collation="NOCASE"), unique=True)
    password_hash: Mapped[str]
    created: Mapped[float]
    last_turn: Mapped[int] = mapped_column(default=0)
    """The turn of this user's latest job."""


class Token(Base):
    __tablename__ = "tokens"
    # An id is never used again, so a stale page cannot revoke a newer token.
    __table_args__ = ({"sqlite_autoincrement": True},)

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), index=True)
    kind: Mapped[TokenKind] = mapped_column(_by_value(TokenKind))
    digest: Mapped[str] = mapped_column(unique=True)
    label: Mapped[str]
    created: Mapped[float]


class Entry(Base):
    """A submission, with the figures of its result. It has exactly one, or else a job."""

    __tablename__ = "submissions"
    __table_args__ = (
        Index("ix_submissions_key", "user_id", "request_key", unique=True),
        Index("ix_submissions_history", "user_id", "challenge"),
        Index(
            "ix_submissions_standing",
            *("user_id", "mode", "challenge", "challenge_hash"),
            *("precision", "verdict", "median_ms"),
        ),
        Index(
            "ix_submissions_board",
            *("challenge", "challenge_hash", "precision", "card", "user_id", "median_ms"),
            sqlite_where=text("median_ms IS NOT NULL"),
        ),
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), index=True)
    request_key: Mapped[str | None]
    challenge: Mapped[str]
    mode: Mapped[Mode] = mapped_column(_by_value(Mode))
    file: Mapped[str]
    form: Mapped[FormName] = mapped_column(_by_value(FormName))
    created: Mapped[float]
    finished: Mapped[float | None]
    grading_seconds: Mapped[float | None]
    verdict: Mapped[Verdict | None] = mapped_column(_by_value(Verdict))
    challenge_hash: Mapped[str | None]
    card: Mapped[str | None]
    """The GPU that graded it; None for the CPU."""
    median_ms: Mapped[float | None]
    """Set only where the result belongs on a leaderboard."""
    baseline_ms: Mapped[float | None]
    precision: Mapped[Precision] = mapped_column(
        _by_value(Precision), server_default=Precision.FLOAT32.value
    )
    cancelled: Mapped[bool] = mapped_column(server_default=false())
    """By its owner, before any grading. Its result is then `judge_error`, which says so."""
    own_kernel_share: Mapped[float | None]


class Content(Base):
    """The bulk of a submission, kept apart so that lists and leaderboards read few pages."""

    __tablename__ = "contents"

    submission_id: Mapped[int] = mapped_column(ForeignKey("submissions.id"), primary_key=True)
    source: Mapped[bytes] = mapped_column(deferred=True)
    report: Mapped[bytes | None] = mapped_column(deferred=True)


class Job(Base):
    """A grading that is still owed. The row goes in the transaction that stores the result."""

    __tablename__ = "jobs"
    __table_args__ = (Index("ix_jobs_order", "turn", "submission_id"),)

    submission_id: Mapped[int] = mapped_column(ForeignKey("submissions.id"), primary_key=True)
    user_id: Mapped[int] = mapped_column(ForeignKey("users.id"), index=True)
    challenge: Mapped[str]
    card: Mapped[str | None]
    """The only kind of card that may grade it, if any."""
    turn: Mapped[int]
    attempt_id: Mapped[str | None] = mapped_column(ForeignKey("attempts.id"), unique=True)
    """The one attempt whose result will be taken; None while the job waits."""
    failures: Mapped[int] = mapped_column(default=0)
    failed_on: Mapped[str | None]
    """The worker of the latest failure."""


class Attempt(Base):
    __tablename__ = "attempts"

    id: Mapped[str] = mapped_column(primary_key=True)
    submission_id: Mapped[int] = mapped_column(ForeignKey("submissions.id"), index=True)
    worker: Mapped[str]
    card: Mapped[str | None]
    challenge_hash: Mapped[str]
    turn: Mapped[int] = mapped_column(index=True)
    started: Mapped[float]
    ended: Mapped[float | None]
    outcome: Mapped[Outcome | None] = mapped_column(_by_value(Outcome))
