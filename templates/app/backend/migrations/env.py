from typing import Any

from alembic import context

from app.db import engine
from app.models import Base


def number_revision(_context: Any, _revision: Any, scripts: list[Any]) -> None:
    """Number revisions 0001, 0002... and write none when nothing changed."""
    scripts[0].rev_id = f"{int(context.script.get_current_head() or 0) + 1:04}"
    if (
        getattr(context.config.cmd_opts, "autogenerate", False)
        and scripts[0].upgrade_ops.is_empty()
    ):
        scripts.clear()
        print("The models have not changed.")


with engine.connect() as connection:
    context.configure(
        connection, target_metadata=Base.metadata, process_revision_directives=number_revision
    )
    with context.begin_transaction():
        context.run_migrations()
