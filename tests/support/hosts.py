"""Synthetic /proc and /sys trees, laid out as the kernel does, for hardware that a test machine lacks."""

import os
from itertools import count
from pathlib import PurePosixPath

from iolab_agent.host.tree import Tree

IDLE_STAT = " ".join(["0"] * 17)


class SyntheticHost:
    def __init__(self, root, release="6.12.0", cpus=4):
        self.root = root
        self.tree = Tree(root.resolve())
        self.cpus = cpus
        self._numbers = count(1)
        self.write("/proc/sys/kernel/osrelease", release)
        self.write("/proc/sys/kernel/random/boot_id", "first-boot")
        self.write("/proc/interrupts", "  ".join(f"CPU{cpu}" for cpu in range(cpus)))
        self.write("/proc/self/mountinfo", "1 1 0:2 / / rw - rootfs rootfs rw")
        self.write("/proc/swaps", "Filename\tType\tSize\tUsed\tPriority")
        self.write("/sys/devices/system/cpu/online", f"0-{cpus - 1}")
        self.file("/sys/class/iommu").mkdir()

    def file(self, path):
        file = self.root / str(path).lstrip("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        return file

    def write(self, path, text):
        self.file(path).write_text(f"{text}\n")

    def append(self, path, line):
        with self.file(path).open("a") as stream:
            stream.write(f"{line}\n")

    def fill(self, directory, files):
        for name, text in files.items():
            self.write(f"{directory}/{name}", text)

    def link(self, path, target):
        self.file(path).symlink_to(os.path.relpath(target, PurePosixPath(path).parent))

    def path_of(self, name):
        return self.tree.resolve(f"/sys/class/block/{name}")

    def adapter(self, domain=None, node=-1, under="/sys/devices/pci0000:00", segment="0000"):
        """A PCI function; `domain` is the type of its IOMMU group, if it has one."""
        number = next(self._numbers)
        path = f"{under}/{segment}:00:{number:02x}.0"
        self.write(f"{path}/numa_node", node)
        if domain:
            self.write(f"/sys/kernel/iommu_groups/{number}/type", domain)
            self.link(f"{path}/iommu_group", f"/sys/kernel/iommu_groups/{number}")
            self.file("/sys/class/iommu/ivhd0").mkdir(exist_ok=True)
        return path

    def block(self, path, files=(), whole=True):
        name, number = PurePosixPath(path).name, f"259:{next(self._numbers)}"
        self.fill(path, {"dev": number, "size": 2048, "ro": 0, "stat": IDLE_STAT, **dict(files)})
        self.file(f"{path}/holders").mkdir()
        for place in (f"class/block/{name}", f"dev/block/{number}", *[f"block/{name}"] * whole):
            self.link(f"/sys/{place}", path)

    def interrupt(self, handler, cpus=None, total=0):
        irq = next(self._numbers)
        counts = " ".join(map(str, [total] + [0] * (self.cpus - 1)))
        self.append("/proc/interrupts", f" {irq}: {counts}  PCI-MSI 0-edge  {handler}")
        self.write(f"/proc/irq/{irq}/smp_affinity_list", f"0-{self.cpus - 1}" if cpus is None else cpus)
        return irq

    def nvme(self, number=0, *, disk=None, poll=0, queues=4, serial=None, adapter=None, **placement):
        """A controller with one namespace. `queues` is how many I/O queues have an interrupt."""
        adapter = adapter or self.adapter(**placement)
        controller, disk = f"{adapter}/nvme/nvme{number}", disk or f"nvme{number}n1"
        identity = {"model": "Test Drive  ", "firmware_rev": "1.0 ", "serial": serial or f"SERIAL{number} "}
        self.fill(controller, {"queue_count": 1 + queues + poll, "transport": "pcie", **identity})
        self.link(f"/sys/class/nvme/nvme{number}", controller)
        self.interrupt(f"nvme{number}q0")
        for queue in range(queues):
            self.interrupt(f"nvme{number}q{queue + 1}", cpus=queue % self.cpus)
        self.namespace(controller, disk, poll)
        return controller

    def namespace(self, parent, disk, poll=0):
        queue = {
            "io_poll": int(poll > 0),
            "scheduler": "[none] mq-deadline",
            "nr_requests": 1023,
            "rq_affinity": 1,
            "logical_block_size": 512,
        }
        files = {f"queue/{name}": value for name, value in queue.items()}
        self.block(f"{parent}/{disk}", {**files, "wwid": f"eui.{disk}", "hidden": int("c" in disk)})
        self.link(f"{parent}/{disk}/device", parent)

    def multipath(self, number, controllers, poll=0):
        subsystem = f"/sys/devices/virtual/nvme-subsystem/nvme-subsys{number}"
        self.write(f"{subsystem}/serial", f"SHARED{number}")
        for controller in controllers:
            self.link(f"{subsystem}/{PurePosixPath(controller).name}", controller)
        self.namespace(subsystem, f"nvme{number}n1", poll)

    def virtio(self, name="vda", interrupts=1, **placement):
        adapter = self.adapter(**placement)
        self.block(f"{adapter}/virtio1/block/{name}", {"queue/io_poll": 0, "serial": name.upper()})
        self.link(f"{adapter}/virtio1/block/{name}/device", f"{adapter}/virtio1")
        irqs = [self.interrupt(f"virtio1-req.{queue}") for queue in range(interrupts)]
        self.fill(f"{adapter}/msi_irqs", dict.fromkeys(irqs, "msix"))
        return irqs

    def partition(self, disk, number):
        self.block(f"{self.path_of(disk)}/{disk}p{number}", {"partition": number}, whole=False)

    def layer(self, name, members, files):
        path = f"/sys/devices/virtual/block/{name}"
        self.block(path, files)
        for member in members:
            self.link(f"{path}/slaves/{member}", self.path_of(member))
            self.link(f"{self.path_of(member)}/holders/{name}", path)

    def mount(self, point, filesystem, device=None, options="rw"):
        own_number = device and filesystem != "btrfs"
        number = self.tree.text(self.path_of(device) / "dev") if own_number else "0:77"
        source = f"/dev/{device}" if device else filesystem
        point = point.replace(" ", "\\040")
        line = f"{next(self._numbers)} 1 {number} / {point} rw shared:1 - {filesystem} {source} {options}"
        self.append("/proc/self/mountinfo", line)

    def governors(self, name):
        for cpu in range(self.cpus):
            files = {"scaling_governor": name, "scaling_available_governors": "performance powersave"}
            self.fill(f"/sys/devices/system/cpu/cpu{cpu}/cpufreq", files)
