"""`iolab-agent inspect` on recorded hosts, and on real stacks of this one."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from iolab_agent.host.inspection import inspect
from iolab_agent.host.stack import storage_of
from iolab_agent.wire.environment import Inspection
from tests.support.loops import MIB, add_partition, loop_device, mounted, tool
from tests.support.shared import SHARED, shared


def agent(*arguments):
    command = [Path(sys.executable).with_name("iolab-agent"), *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=False)


@pytest.mark.parametrize("name", sorted(path.name for path in SHARED.glob("hosts/[0-9]*.json")))
def test_a_recorded_host_is_tagged_as_its_boot_log_says(tmp_path, name):
    snapshot = shared(f"hosts/{name}")
    subprocess.run([sys.executable, shared("hosts/unpack.py"), snapshot, tmp_path], check=True)
    truth = json.loads(snapshot.read_text())["truth"]

    seen = Inspection.model_validate_json(
        agent("inspect", "--root", tmp_path, "--target", "/dev/nvme0n1", "--json").stdout
    )

    assert {
        "kernel": seen.kernel,
        "iommu": seen.iommu,
        "iommu_strict": json.loads(seen.settings.get("iommu_strict", "null")),
        "poll_queues_requested": int(seen.facts["poll_queues_requested"]),
        "poll_queues_effective": seen.poll_queues,
    } == truth
    assert "distribution" not in seen.facts  # The recordings have no /etc; this machine has.
    can_poll = storage_of(Path("/dev/nvme0n1"), tmp_path).why_cannot_poll() is None
    assert can_poll == (truth["poll_queues_effective"] > 0)


def test_this_boot_is_identified():
    seen, uname = inspect(), os.uname()
    assert seen.boot_id == Path("/proc/sys/kernel/random/boot_id").read_text().strip()
    assert (seen.hostname, seen.kernel, seen.kernel_build) == (uname.nodename, uname.release, uname.version)


def test_this_machine_is_described_in_words(tmp_path):
    assert os.uname().release in agent("inspect", "--target", tmp_path).stdout


@pytest.mark.parametrize("command", ["inspect", "doctor"])
@pytest.mark.parametrize("target", ["/no/such/place", "/dev/null", "/dev/nvme99n9"])
def test_a_wrong_target_gets_one_sentence(command, target):
    result = agent(command, "--target", target, "--json")
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (2, "", 1)
    assert target in result.stderr


def test_a_file_on_a_partition_of_a_loop_device_is_traced_down(tmp_path):
    with loop_device(tmp_path / "image", "--partscan", "--sector-size=4096") as device:
        partition = add_partition(device, 1, MIB, 16 * MIB)
        tool("mkfs.ext4", "-q", "-b4096", partition)
        with mounted(partition, tmp_path / "a b", "-o", "noatime,nodelalloc") as point:
            seen = inspect(point / "not-yet-made")
    beneath = inspect(tmp_path)
    assert seen.facts["device"] == partition.name
    assert seen.facts["serial"] == f"loop:{tmp_path.resolve()}/image"
    assert seen.settings["layers"].startswith(f"loop > {beneath.settings['filesystem']}")
    assert (seen.settings["filesystem"], seen.settings["logical_block_size"]) == ("ext4", "4096")
    assert {"noatime", "nodelalloc"} <= set(seen.settings["mount_options"].split(","))
    assert (seen.iommu, seen.poll_queues) == (beneath.iommu, beneath.poll_queues)


def test_a_mount_point_need_not_be_text(tmp_path):
    with mounted("odd", tmp_path / os.fsdecode(b"\xff"), "-t", "tmpfs") as point:
        assert storage_of(point).in_memory


def test_a_mount_that_is_hidden_by_a_later_one_does_not_count(tmp_path):
    outer = tmp_path / "outer"
    outer.mkdir()
    with mounted("hidden", outer / "inner", "-t", "ramfs"), mounted("over", outer, "-t", "tmpfs"):
        (outer / "inner").mkdir()
        assert storage_of(outer / "inner").filesystem == "tmpfs"
