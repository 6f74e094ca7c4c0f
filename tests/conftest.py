import pytest

from tests.support.services import throwaway_postgres, throwaway_redis


@pytest.fixture(scope="session")
def postgres_url():
    """A superuser's URL of a cluster that lasts for this test run."""
    with throwaway_postgres() as postgres:
        yield postgres.url


@pytest.fixture(scope="session")
def redis_url():
    """The URL of a Redis that lasts for this test run; its user may run every command."""
    with throwaway_redis() as redis:
        yield redis.url
