"""Add investigations"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0008"
down_revision = "0007"

_JSON = postgresql.JSONB(none_as_null=True)


def upgrade() -> None:
    op.add_column("jobs", sa.Column("errand", _JSON))
    op.add_column("jobs", sa.Column("answer", _JSON))
    op.create_table(
        "investigations",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column(
            "finding_id",
            sa.BigInteger(),
            sa.ForeignKey("findings.id", ondelete="CASCADE"),
            nullable=False,
            index=True,
        ),
        sa.Column("host_id", sa.BigInteger(), sa.ForeignKey("hosts.id", ondelete="CASCADE"), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("automatic", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("state", sa.Text(), server_default="running", nullable=False),
        sa.Column("plan", _JSON, nullable=False),
        sa.Column("question", _JSON, nullable=False),
        sa.Column("recipe", _JSON, nullable=False),
        sa.Column("account", _JSON, nullable=False),
        sa.Column("kernel_sweep_id", sa.BigInteger(), sa.ForeignKey("sweeps.id")),
        sa.Column("commit_sweep_id", sa.BigInteger(), sa.ForeignKey("sweeps.id"), index=True),
        sa.Column("reboots", sa.BigInteger(), server_default="0", nullable=False),
        sa.Column("seconds", sa.Double(), server_default="0", nullable=False),
        sa.Column("traces_due", sa.Boolean(), server_default=sa.false(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.func.now(), nullable=False),
        sa.Column("finished_at", sa.DateTime(timezone=True)),
    )
    op.create_index(
        "investigations_one_running_a_host",
        "investigations",
        ["host_id"],
        unique=True,
        postgresql_where=sa.text("state = 'running'"),
    )
    op.create_table(
        "trials",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column(
            "investigation_id",
            sa.BigInteger(),
            sa.ForeignKey("investigations.id", ondelete="CASCADE"),
            nullable=False,
            index=True,
        ),
        sa.Column("first_job_id", sa.BigInteger(), sa.ForeignKey("jobs.id"), nullable=False),
        sa.Column("request", _JSON, nullable=False),
        sa.Column("reply", _JSON),
    )
