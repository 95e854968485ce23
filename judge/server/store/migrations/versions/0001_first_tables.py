"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "users",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.String(collation="NOCASE"), nullable=False, unique=True),
        sa.Column("password_hash", sa.String, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("last_turn", sa.Integer, nullable=False),
    )
    op.create_table(
        "tokens",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("user_id", sa.Integer, sa.ForeignKey("users.id"), nullable=False, index=True),
        sa.Column("kind", sa.String(20), nullable=False),
        sa.Column("digest", sa.String, nullable=False, unique=True),
        sa.Column("label", sa.String, nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "submissions",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("user_id", sa.Integer, sa.ForeignKey("users.id"), nullable=False, index=True),
        sa.Column("request_key", sa.String),
        sa.Column("challenge", sa.String, nullable=False),
        sa.Column("mode", sa.String(20), nullable=False),
        sa.Column("file", sa.String, nullable=False),
        sa.Column("form", sa.String(20), nullable=False),
        sa.Column("created", sa.Double, nullable=False),
        sa.Column("finished", sa.Double),
        sa.Column("grading_seconds", sa.Double),
        sa.Column("verdict", sa.String(20)),
        sa.Column("challenge_hash", sa.String),
        sa.Column("card", sa.String),
        sa.Column("median_ms", sa.Double),
        sa.Column("baseline_ms", sa.Double),
        sa.Index("ix_submissions_key", "user_id", "request_key", unique=True),
        sa.Index("ix_submissions_history", "user_id", "challenge"),
        sa.Index(
            "ix_submissions_standing",
            *("user_id", "mode", "challenge", "challenge_hash", "verdict", "median_ms"),
        ),
        sa.Index(
            "ix_submissions_board",
            *("challenge", "challenge_hash", "card", "user_id", "median_ms"),
            sqlite_where=sa.text("median_ms IS NOT NULL"),
        ),
    )
    op.create_table(
        "contents",
        sa.Column("submission_id", sa.Integer, sa.ForeignKey("submissions.id"), primary_key=True),
        sa.Column("source", sa.LargeBinary, nullable=False),
        sa.Column("report", sa.LargeBinary),
    )
    op.create_table(
        "attempts",
        sa.Column("id", sa.String, primary_key=True),
        sa.Column(
            "submission_id", sa.Integer, sa.ForeignKey("submissions.id"), nullable=False, index=True
        ),
        sa.Column("worker", sa.String, nullable=False),
        sa.Column("card", sa.String),
        sa.Column("challenge_hash", sa.String, nullable=False),
        sa.Column("turn", sa.Integer, nullable=False, index=True),
        sa.Column("started", sa.Double, nullable=False),
        sa.Column("ended", sa.Double),
        sa.Column("outcome", sa.String(20)),
    )
    op.create_table(
        "jobs",
        sa.Column("submission_id", sa.Integer, sa.ForeignKey("submissions.id"), primary_key=True),
        sa.Column("user_id", sa.Integer, sa.ForeignKey("users.id"), nullable=False, index=True),
        sa.Column("challenge", sa.String, nullable=False),
        sa.Column("card", sa.String),
        sa.Column("turn", sa.Integer, nullable=False),
        sa.Column("attempt_id", sa.String, sa.ForeignKey("attempts.id"), unique=True),
        sa.Column("failures", sa.Integer, nullable=False),
        sa.Column("failed_on", sa.String),
        sa.Index("ix_jobs_order", "turn", "submission_id"),
    )
