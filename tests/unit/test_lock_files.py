"""The locks cover what is declared, and work behind any mirror."""

import json
import re
import tomllib

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.support.shared import PROJECT

PYPROJECT = tomllib.loads((PROJECT / "pyproject.toml").read_text())
TO_RUN = [*PYPROJECT["project"]["dependencies"], *PYPROJECT["dependency-groups"]["build"]]


def locked(name):
    text = (PROJECT / "requirements" / name).read_text()
    assert "://" not in text
    return dict(re.findall(r"^(\S+)==(\S+)[^\n]*\n +--hash=", text, re.MULTILINE))


@pytest.mark.parametrize(
    ("name", "declared"), [("run.txt", TO_RUN), ("dev.txt", TO_RUN + PYPROJECT["dependency-groups"]["dev"])]
)
def test_every_declared_dependency_is_locked(name, declared):
    versions = locked(name)
    for requirement in map(Requirement, declared):
        version = versions.get(canonicalize_name(requirement.name))
        assert version and version in requirement.specifier, f"run `make lock` for {requirement}"


def test_what_runs_is_what_was_tested():
    assert locked("run.txt").items() <= locked("dev.txt").items()


def test_the_whole_product_has_what_the_agent_needs():
    agent = tomllib.loads((PROJECT / "agent/pyproject.toml").read_text())
    assert set(agent["project"]["dependencies"]) <= set(PYPROJECT["project"]["dependencies"])


def test_npms_lock_holds_no_download_addresses():
    packages = json.loads((PROJECT / "frontend/package-lock.json").read_text())["packages"]
    assert [name for name, package in packages.items() if "resolved" in package] == []
