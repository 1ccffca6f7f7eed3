"""Creates the history table. A later migration may only add to it, since older workers go on writing."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

OPTIONAL_TEXT = """service region operation_type error image_asked image_before image_after approved_by denied_by
decision_submitted_by reason break_glass operation_id pipeline_id"""


def upgrade() -> None:
    op.create_table(
        "cloudops_history",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("time", sa.DateTime(timezone=True), nullable=False),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("kind", "account", "status", "actor", "actor_key")),
        *(sa.Column(name, sa.Text) for name in OPTIONAL_TEXT.split()),
        sa.Column("size_before", sa.BigInteger),
        sa.Column("size_after", sa.BigInteger),
        sa.Column("verified", sa.Boolean, nullable=False),
        sa.Column("decision_verified", sa.Boolean),
        sa.Column("skipped_stages", sa.JSON, nullable=False),
        sa.Column("left_behind", sa.JSON, nullable=False),
        sa.Column("until", sa.DateTime(timezone=True)),
    )
    op.create_index("cloudops_history_by_time", "cloudops_history", ["time", "id"])
    for column in ("service", "account", "actor_key"):
        op.create_index(f"cloudops_history_by_{column}", "cloudops_history", [column, "time", "id"])
