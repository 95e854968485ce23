"""Runs the migrations inside the transaction that Database has begun."""

from alembic import context

from judge.server.store.models import Base

context.configure(
    connection=context.config.attributes["connection"],
    target_metadata=Base.metadata,
    render_as_batch=True,
)
context.run_migrations()
