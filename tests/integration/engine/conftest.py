import shutil

import pytest


@pytest.fixture
def fio():
    return shutil.which("fio") or pytest.skip("needs fio")
