"""The history table, and the migrations that bring a database up to it."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory

# Not Alembic's default, since the database may be shared with another application.
VERSION_TABLE = "cloudops_schema_version"
# Any number that is ours alone, for PostgreSQL's advisory lock.
MIGRATION_LOCK = 0x636C6F75646F7073

HISTORY = sa.Table(
    "cloudops_history",
    sa.MetaData(),
    sa.Column("id", sa.Text, primary_key=True),
    sa.Column("time", sa.DateTime(timezone=True), nullable=False),
    sa.Column("kind", sa.Text, nullable=False),
    sa.Column("service", sa.Text),
    sa.Column("account", sa.Text, nullable=False),
    sa.Column("region", sa.Text),
    sa.Column("operation_type", sa.Text),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("error", sa.Text),
    sa.Column("image_asked", sa.Text),
    sa.Column("image_before", sa.Text),
    sa.Column("image_after", sa.Text),
    sa.Column("size_before", sa.BigInteger),
    sa.Column("size_after", sa.BigInteger),
    sa.Column("actor", sa.Text, nullable=False),
    # The actor as `--by` finds it: in any case, and without the CI job.
    sa.Column("actor_key", sa.Text, nullable=False),
    sa.Column("verified", sa.Boolean, nullable=False),
    sa.Column("approved_by", sa.Text),
    sa.Column("denied_by", sa.Text),
    sa.Column("decision_verified", sa.Boolean),
    sa.Column("decision_submitted_by", sa.Text),
    sa.Column("reason", sa.Text),
    sa.Column("break_glass", sa.Text),
    sa.Column("skipped_stages", sa.JSON, nullable=False),
    sa.Column("left_behind", sa.JSON, nullable=False),
    sa.Column("until", sa.DateTime(timezone=True)),
    sa.Column("operation_id", sa.Text),
    sa.Column("pipeline_id", sa.Text),
    sa.Column("decision_reason", sa.Text),
    sa.Column("build", sa.BigInteger),
    sa.Column("commit", sa.Text),
    sa.Column("link", sa.Text),
    sa.Index("cloudops_history_by_time", "time", "id"),
    sa.Index("cloudops_history_by_service_in_any_case", sa.text("lower(service)"), "time", "id"),
    *(sa.Index(f"cloudops_history_by_{name}", name, "time", "id") for name in ("service", "account", "actor_key")),
)


def migrate(connection: sa.Connection) -> None:
    """Upgrades in the caller's transaction, one worker at a time. A schema from a later release is left alone."""
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
    else:
        # Python's driver would otherwise commit each CREATE by itself.
        connection.exec_driver_sql("BEGIN IMMEDIATE")
    config = Config(attributes={"connection": connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    known = {script.revision for script in ScriptDirectory.from_config(config).walk_revisions()}
    current = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE}).get_current_revision()
    if current is None or current in known:
        command.upgrade(config, "head")
