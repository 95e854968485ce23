"""A ranked Python submission has the share of its time that its own kernels take."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("submissions", sa.Column("own_kernel_share", sa.Double))
