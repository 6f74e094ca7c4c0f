"""Add reboots and schedules"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "reboots",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("host_id", sa.BigInteger(), nullable=False),
        sa.Column("sweep_id", sa.BigInteger(), nullable=True),
        sa.Column("boot_number", sa.BigInteger(), nullable=True),
        sa.Column("profile", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=False),
        sa.Column("state", sa.Text(), server_default="ordered", nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("from_boot_id", sa.Text(), nullable=False),
        sa.Column("to_boot_id", sa.Text(), nullable=True),
        sa.Column("ordered_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.Column("deadline_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("finished_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("power_cycled", sa.Boolean(), server_default=sa.text("false"), nullable=False),
        sa.ForeignKeyConstraint(
            ["host_id"], ["hosts.id"], name=op.f("reboots_host_id_fkey"), ondelete="CASCADE"
        ),
        sa.ForeignKeyConstraint(["sweep_id"], ["sweeps.id"], name=op.f("reboots_sweep_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("reboots_pkey")),
    )
    op.create_index(op.f("reboots_host_id_idx"), "reboots", ["host_id"], unique=False)
    op.create_index(
        "reboots_one_pending_a_host",
        "reboots",
        ["host_id"],
        unique=True,
        postgresql_where=sa.text("state IN ('ordered', 'under_way')"),
    )
    op.create_table(
        "schedules",
        sa.Column("id", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("sweep", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=False),
        sa.Column("cron", sa.Text(), nullable=True),
        sa.Column("time_zone", sa.Text(), nullable=True),
        sa.Column("next_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column(
            "known_kernels", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=False
        ),
        sa.Column("last_sweep_id", sa.BigInteger(), nullable=True),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), server_default=sa.text("now()"), nullable=False),
        sa.ForeignKeyConstraint(["last_sweep_id"], ["sweeps.id"], name=op.f("schedules_last_sweep_id_fkey")),
        sa.PrimaryKeyConstraint("id", name=op.f("schedules_pkey")),
    )
    op.add_column("agents", sa.Column("mode", sa.Text(), server_default="active", nullable=False))
    op.add_column("agents", sa.Column("mode_reason", sa.Text(), nullable=True))
    op.add_column("agents", sa.Column("reserved_by", sa.Text(), nullable=True))
    op.add_column(
        "jobs",
        sa.Column("preparation", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=False),
    )
    op.add_column("jobs", sa.Column("drive", sa.Text(), nullable=True))
    op.add_column("jobs", sa.Column("boot_number", sa.BigInteger(), nullable=True))
    op.add_column(
        "jobs",
        sa.Column("boot_profile", postgresql.JSONB(none_as_null=True, astext_type=sa.Text()), nullable=True),
    )
    op.add_column("jobs", sa.Column("repeat_group", sa.BigInteger(), server_default="0", nullable=False))
    op.add_column("notifications", sa.Column("message", sa.Text(), nullable=True))
    op.alter_column("notifications", "finding_id", existing_type=sa.BIGINT(), nullable=True)
    op.add_column("sweeps", sa.Column("precision", sa.Double(), nullable=True))
