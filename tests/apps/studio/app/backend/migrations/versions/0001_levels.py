"""levels, with their clips and recordings"""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "levels",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("name", sa.String, nullable=False, unique=True),
        sa.Column("tempo", sa.Integer, nullable=False),
        sa.Column("tiles", sa.String, nullable=False),
    )
    op.create_table(
        "clips",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("level_id", sa.Integer, sa.ForeignKey("levels.id"), nullable=False, index=True),
        sa.Column("note", sa.String, nullable=False),
        sa.Column("beat", sa.Integer, nullable=False),
    )
    op.create_table(
        "recordings",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("level_id", sa.Integer, sa.ForeignKey("levels.id"), nullable=False, index=True),
        sa.Column("seconds", sa.Double, nullable=False),
        sa.Column("audio", sa.LargeBinary, nullable=False),
    )


def downgrade() -> None:
    for table in ("recordings", "clips", "levels"):
        op.drop_table(table)
