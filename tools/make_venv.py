"""`make_venv.py DIRECTORY LOCK_FILE` makes a virtual environment with pip in it.

Debian and Ubuntu ship Python without ensurepip, and adding it takes root. There the locked release
of pip is fetched from the package index and checked against the lock file's hashes.
"""

import hashlib
import html
import importlib.util
import os
import re
import subprocess
import sys
import tempfile
import venv
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import urlopen


def fetch_pip(lock_file: Path, directory: Path) -> Path:
    locked = re.search(r"^pip==(\S+)((?:[\s\\]+--hash=\S+)+)", lock_file.read_text(), re.MULTILINE)
    assert locked, f"{lock_file} does not list pip"
    wheel = directory / f"pip-{locked[1]}-py3-none-any.whl"
    index = os.environ.get("PIP_INDEX_URL", "https://pypi.org/simple").rstrip("/")
    with urlopen(f"{index}/pip/", timeout=60) as page:
        link = re.search(rf'href="([^"#]*{re.escape(wheel.name)}[^"#]*)', page.read().decode())
    if not link:
        raise OSError(f"the index does not list {wheel.name}")
    with urlopen(urljoin(page.url, html.unescape(link[1])), timeout=60) as download:
        wheel.write_bytes(download.read())
    if hashlib.sha256(wheel.read_bytes()).hexdigest() not in locked[2]:
        raise OSError(f"{wheel.name} does not match its hash in {lock_file}")
    return wheel


def main() -> None:
    directory, lock_file = map(Path, sys.argv[1:])
    has_ensurepip = importlib.util.find_spec("ensurepip") is not None
    venv.create(directory, symlinks=True, with_pip=has_ensurepip)
    if has_ensurepip:
        return
    with tempfile.TemporaryDirectory() as temporary:
        try:
            wheel = fetch_pip(lock_file, Path(temporary))
        except OSError as error:
            sys.exit(
                f"iolab: this Python has no ensurepip and pip could not be fetched ({error}); "
                "install python3-venv, or set PIP_INDEX_URL to a package index that this machine can reach."
            )
        install = [
            str(directory / "bin/python"),
            f"{wheel}/pip",
            "install",
            "--quiet",
            "--no-index",
            str(wheel),
        ]
        sys.exit(subprocess.run(install).returncode)


if __name__ == "__main__":
    main()
