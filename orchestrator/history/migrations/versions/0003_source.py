"""Adds where a deploy came from."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    op.add_column("cloudops_history", sa.Column("build", sa.BigInteger))
    op.add_column("cloudops_history", sa.Column("commit", sa.Text))
    op.add_column("cloudops_history", sa.Column("link", sa.Text))
