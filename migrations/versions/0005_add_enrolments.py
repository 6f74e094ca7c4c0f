"""Add enrolments"""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "enrolments",
        sa.Column("host", sa.Text(), nullable=False),
        sa.Column("token_hash", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("host", name=op.f("enrolments_pkey")),
        sa.UniqueConstraint("token_hash", name=op.f("enrolments_token_hash_key")),
    )
    op.create_table(
        "certificates",
        sa.Column("host_name", sa.Text(), nullable=False),
        sa.Column("certificate", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("host_name", name=op.f("certificates_pkey")),
    )
