import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

from iolab.migrate import migrate
from iolab.models import metadata
from iolab_agent.errors import IolabError


def test_the_migrations_match_the_models(db):
    assert compare_metadata(MigrationContext.configure(db.connection()), metadata) == []


def test_a_database_from_a_newer_version_is_left_alone(db):
    head = db.scalar(sa.text("SELECT version_num FROM alembic_version"))
    set_version = sa.text("UPDATE alembic_version SET version_num = :version")
    db.execute(set_version, {"version": "9999"})
    db.commit()
    try:
        with pytest.raises(IolabError, match="newer iolab"):
            migrate()
    finally:
        db.execute(set_version, {"version": head})
        db.commit()
