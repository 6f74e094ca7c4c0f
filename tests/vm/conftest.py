import pytest

from tests.vm.lab import running_lab


@pytest.fixture(scope="session")
def _lab(tmp_path_factory):
    with running_lab(tmp_path_factory.mktemp("vm")) as lab:
        yield lab


@pytest.fixture
def lab(_lab):
    """One server and one enrolled guest for all tests. Each starts with `lab.grant(...)`."""
    seen = len(_lab.guest.console)
    yield _lab
    print(_lab.guest.console[seen:])
