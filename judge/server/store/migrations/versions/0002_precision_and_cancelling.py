"""A submission has a precision, and can be cancelled. Those before were graded at float32."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column(
        "submissions",
        sa.Column("precision", sa.String(20), nullable=False, server_default="float32"),
    )
    op.add_column(
        "submissions", sa.Column("cancelled", sa.Boolean, nullable=False, server_default=sa.false())
    )
    op.drop_index("ix_submissions_standing")
    op.create_index(
        "ix_submissions_standing",
        "submissions",
        ["user_id", "mode", "challenge", "challenge_hash", "precision", "verdict", "median_ms"],
    )
    op.drop_index("ix_submissions_board")
    op.create_index(
        "ix_submissions_board",
        "submissions",
        ["challenge", "challenge_hash", "precision", "card", "user_id", "median_ms"],
        sqlite_where=sa.text("median_ms IS NOT NULL"),
    )
