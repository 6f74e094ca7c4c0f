"""The CPUs: which there are, and how their speed is governed."""

import re
from collections.abc import Iterable
from pathlib import PurePosixPath

from iolab_agent.host.tree import Tree

CPU = PurePosixPath("/sys/devices/system/cpu")


def parse_cpus(text: str | None) -> frozenset[int]:
    """The CPUs in a list such as `0-3,8`."""
    spans = re.findall(r"(\d{1,5})(?:-(\d{1,5}))?", text or "")
    return frozenset(cpu for first, last in spans for cpu in range(int(first), int(last or first) + 1))


def format_cpus(cpus: Iterable[int]) -> str:
    return ",".join(map(str, sorted(cpus)))


def online_cpus(tree: Tree) -> frozenset[int]:
    return parse_cpus(tree.text(CPU / "online"))


def node_cpus(tree: Tree, node: int | None) -> frozenset[int]:
    """The online CPUs of a NUMA node; all of them if the node is unknown or has none."""
    online = online_cpus(tree)
    return online & parse_cpus(tree.text(f"/sys/devices/system/node/node{node}/cpulist")) or online


def governor_files(tree: Tree) -> list[PurePosixPath]:
    files = (CPU / f"cpu{cpu}/cpufreq/scaling_governor" for cpu in sorted(online_cpus(tree)))
    return [file for file in files if tree.exists(file)]


def governors(tree: Tree) -> list[str]:
    """The governors in use; none where the kernel does not control CPU frequency."""
    return sorted({name for file in governor_files(tree) if (name := tree.text(file))})


def cpu_settings(tree: Tree) -> dict[str, str | None]:
    switch = {1: "on", 0: "off", None: None}
    clock = tree.text("/sys/devices/system/clocksource/clocksource0/current_clocksource") or ""
    no_turbo = tree.number(CPU / "intel_pstate/no_turbo")
    turbo = tree.number(CPU / "cpufreq/boost") if no_turbo is None else int(not no_turbo)
    return {
        "governor": ", ".join(governors(tree)),
        "turbo": switch.get(turbo),
        "smt": switch.get(tree.number(CPU / "smt/active")),
        "clocksource": clock.removesuffix("-early"),  # Its name in the first seconds of a boot.
    }


def cpu_facts(tree: Tree) -> dict[str, str | None]:
    info: dict[str, str] = {}
    processors = 0
    for line in tree.lines("/proc/cpuinfo"):
        name, _, value = (part.strip() for part in line.partition(":"))
        processors += name == "processor"
        info.setdefault(name, value)
    # Arm gives numbers where x86 gives a name; POWER calls it `cpu`.
    arm = f"Arm {info.get('CPU implementer')} part {info['CPU part']}" if "CPU part" in info else None
    return {
        "cpu_model": arm or info.get("model name") or info.get("cpu"),
        "cpu_count": str(len(online_cpus(tree)) or processors or ""),
        "microcode": info.get("microcode"),
        **{
            f"mitigation.{name}": tree.text(CPU / "vulnerabilities" / name)
            for name in tree.names(CPU / "vulnerabilities")
        },
    }
