"""Diagnostic runs of polled NVMe I/O on two real kernels. The finding that asks for them is synthetic."""

import http.server
import re
import shutil
import subprocess
import tarfile
import threading
from functools import partial

import pytest

from iolab_agent.wire.trace import STAGES
from tests.support.tracing import synthetic_drop
from tests.vm.image import SERVER_NAME
from tests.vm.lab import HOST

pytestmark = pytest.mark.timeout(0)  # Every wait has a limit of its own.


def install_perf(guest, directory):
    """This machine's, with its libraries: Debian's package would double the size of every test's image."""
    perf = shutil.which("perf") or pytest.skip("needs perf")
    libraries = re.findall(r"/\S+", subprocess.run(["ldd", perf], capture_output=True, text=True).stdout)
    if not libraries:
        pytest.skip("needs perf to be a program, not a wrapper")
    with tarfile.open(directory / "perf.tar", "w", dereference=True) as archive:
        for file in (perf, *libraries):
            archive.add(file, file.rpartition("/")[2])
    handler = partial(http.server.SimpleHTTPRequestHandler, directory=directory)
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://{SERVER_NAME}:{server.server_port}/perf.tar"
        guest.run(f"mkdir -p /opt/perf && curl -sSf {url} | tar -x -C /opt/perf")
    wrapper = 'exec /opt/perf/ld-linux-x86-64.so.2 --library-path /opt/perf /opt/perf/perf "$@"'
    guest.run(f"printf '#!/bin/sh\\n%s\\n' '{wrapper}' > /usr/bin/perf; chmod +x /usr/bin/perf; sync")


def test_polled_io_is_traced_on_both_kernels(lab, tmp_path):
    install_perf(lab.guest, tmp_path)
    lab.grant('[boots]\nmethod = "grub"\n[targets.traced]\nserial = "IOLAB1"\n')
    case = {"host": HOST, "target": "traced", "engine": "io_uring+iopoll", "iodepth": 4, "poll_queues": 1}
    lab.stack.json("import", synthetic_drop(tmp_path, *lab.kernels, **case))
    [finding] = lab.stack.json("findings", "--target", "traced")
    lab.finish(lab.stack.json("trace", finding["id"], "--runtime", "2s")["id"])

    found = lab.get(f"/findings/{finding['id']}/traces")
    assert found["missing"] == []
    for side in ("before", "after"):
        assert (found[side]["runs"], found[side]["accounted"]) == (3, pytest.approx(1, abs=0.15))
        assert [one["stage"] for one in found["stages"] if one[side]] == list(STAGES)
        frames = lab.get(f"/findings/{finding['id']}/traces/stacks")
        assert any(frame["name"] == "nvme_poll" and frame[side] for frame in frames)
