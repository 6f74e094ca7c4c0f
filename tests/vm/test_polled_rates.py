"""A rate on an emulated NVMe drive with poll queues, which no other test machine has."""

import json

import pytest

pytestmark = pytest.mark.timeout(0)  # Every wait has a limit of its own.

BENCH = "/opt/iolab-agent/bin/iolab-agent bench --json --size 1M --iodepth 4 --runtime 1s"


@pytest.fixture
def polled_drive(lab):
    """Reloading the driver saves two reboots."""

    def reload(options):
        lab.guest.run(f"rmmod nvme && modprobe nvme {options}")
        lab.guest.run("until [ -b /dev/nvme0n1 -a -b /dev/nvme1n1 ]; do sleep 1; done")

    lab.guest.wait_for_shell()
    reload("poll_queues=2")
    yield "/dev/" + lab.guest.run("grep -l IOLAB1 /sys/block/nvme*/device/serial | cut -d/ -f4")
    reload("")


def test_polling_engines_issue_what_is_offered_without_interrupts(lab, polled_drive):
    for engine in ("io_uring+iopoll", "io_uring+sqpoll+iopoll", "io_uring+sqpoll+iopoll -o cpus=1"):
        printed = lab.guest.run(f"{BENCH} --target {polled_drive} -o rate=200 --engine {engine}")
        (run,) = json.loads(printed[printed.index("[") :])
        assert run["status"] == "ok", run["reason"]
        assert sum(count for _, count in run["histogram"]) == 200
        assert run["metrics"]["interrupts_per_op"]["value"] < 0.1
