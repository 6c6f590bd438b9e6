"""Alembic's entry point for every service. `revisions.py` hands it an open transaction."""

from alembic import context

context.configure(**context.config.attributes)
context.run_migrations()
