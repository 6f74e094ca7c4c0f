"""Add traces"""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    op.create_table(
        "traces",
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("case_key", sa.Text(), nullable=False),
        sa.Column("environment", postgresql.JSONB(), nullable=False),
        sa.Column("iops", sa.Double(), nullable=False),
        sa.Column("trace", postgresql.JSONB(), nullable=False),
        sa.ForeignKeyConstraint(["job_id"], ["jobs.id"], name=op.f("traces_job_id_fkey")),
        sa.PrimaryKeyConstraint("job_id", name=op.f("traces_pkey")),
    )
    op.create_index(op.f("traces_case_key_idx"), "traces", ["case_key"])
