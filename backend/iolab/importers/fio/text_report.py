"""fio's normal output, from 2.x on. Its figures are rounded."""

import re
from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta

from iolab.importers.fio.options import DIRECTIONS, Options
from iolab.importers.fio.report import UNNAMED_HOSTS, Entry, Flow, Latency, Report, cut_off

SIGNATURE = re.compile(r": \(groupid=\d+, jobs=\d+\): err=")
BANNER_SIGNATURE = re.compile(r": \(g=\d+\): rw=\w+, ")

_NUMBER = r"\d{1,18}(?:\.\d{1,9})?"
_BANNER = re.compile(
    r"(?:<(?P<client>[^<>]*)> )?(?P<name>.*): \(g=(?P<group>\d{1,9})\): rw=(?P<rw>\w+), bs=(?P<sizes>.*),"
    r" ioengine=(?P<engine>[^,]+), iodepth=(?P<depth>\d+)"
)
_VERSION = re.compile(r"fio[- ]\d+\.\d+\S*$")
_HEADER = re.compile(
    r"(?P<name>.*): \(groupid=(?P<group>\d{1,9}), jobs=(?P<jobs>\d{1,9})\): err= ?(?P<error>-?\d{1,9})"
    r"(?:.*pid=(?P<pid>\d+)(?:: (?P<time>.*))?)?"
)
_FLOW_START = re.compile(r"(read|write|trim|mixed) ?: (?:IOPS|io)=")
_IOPS = re.compile(rf"iops= *({_NUMBER}) ?([kmg]?)", re.IGNORECASE)
_BANDWIDTH = re.compile(rf"bw= *({_NUMBER}) ?([kmgtp]?)(i?)(bit|b)?", re.IGNORECASE)
_RUNTIME = re.compile(r"(\d{1,15})msec")
_NOTHING_MOVED = re.compile(r"\(0B/|io=0 ?B")
_STATISTICS = re.compile(rf"(c?lat) \(([num]sec)\): min=.*max= *({_NUMBER}) ?([kKM]?) *, avg= *({_NUMBER})")
_TABLE = re.compile(r"(\w+) percentiles \(([num]sec)\)")
_PERCENTILE = re.compile(rf"({_NUMBER})th=\[ *(\d{{1,18}})\]")
_CPU = re.compile(rf"cpu +: usr=({_NUMBER})%, sys=({_NUMBER})%, ctx=(\d{{1,18}})")
_GROUP_STATUS = re.compile(r"Run status group (\d{1,9}) ")
_SIZE_RANGE = re.compile(rf"({_NUMBER}) ?([kKMG]?i?B?)-({_NUMBER}) ?([kKMG]?i?B?)")
_COLOUR = re.compile(r"\x1b\[[0-9;]*[A-Za-z]")
_NANOSECONDS = {"nsec": 1, "usec": 1000, "msec": 1_000_000}
_LONGEST_LINE = 1000


def _scaled(number: str, prefix: str, base: int) -> float:
    return float(float(number) * base ** " kmgtp".index(prefix.lower() or " "))


def _block_size(number: str, unit: str) -> int:
    base = 1000 if unit in ("kB", "MB", "GB") else 1024
    prefix = unit.rstrip("iB")
    size = _scaled(number, prefix, base)
    if "." not in number:
        return int(size)
    # 16.4kB is a rounded 16384.
    sectors = round(size / 512) * 512
    rounding = _scaled("0.5", prefix, base) / 10 ** len(number.partition(".")[2])
    return sectors if abs(sectors - size) <= rounding else round(size)


def _banner_options(banner: re.Match[str]) -> Options:
    options = {"rw": banner["rw"], "ioengine": banner["engine"], "iodepth": banner["depth"]}
    ranges = [(_block_size(*m[:2]), _block_size(*m[2:])) for m in _SIZE_RANGE.findall(banner["sizes"])]
    used = [r for r, way in zip(ranges, DIRECTIONS, strict=False) if way in banner["rw"]] or ranges[:2]
    if any(low != high for low, high in used):
        options["bsrange"] = ",".join(f"{low}-{high}" for low, high in used)
    elif ranges:
        options["bs"] = ",".join(str(low) for low, _ in ranges)
    return options


@dataclass
class _Run:
    version: str | None = None
    banners: defaultdict[int, list[tuple[str, Options]]] = field(default_factory=lambda: defaultdict(list))
    remote: bool = False
    earlier_hosts: int = 0
    started: bool = False
    entries: list[Entry] = field(default_factory=list)
    process_ids: set[str | None] = field(default_factory=set)
    closed_groups: set[int] = field(default_factory=set)

    def report(self, line: int) -> Report:
        if not self.entries or {entry.group for entry in self.entries if entry.flows} - self.closed_groups:
            raise cut_off(line)
        totals = Counter((entry.group, entry.name) for entry in self.entries)
        seen: Counter[tuple[int, str]] = Counter()
        for entry in self.entries:
            key = entry.group, entry.name
            entry.options |= self._options(entry, seen[key], totals[key])
            seen[key] += 1
        return Report(self.version, self.entries, [UNNAMED_HOSTS] if self.earlier_hosts else [])

    def _options(self, entry: Entry, occurrence: int, occurrences: int) -> Options:
        """From its banner; where that may be any of several, only what they agree on."""
        banners = self.banners[entry.group]
        if entry.options["numjobs"] == "1":
            banners = [banner for banner in banners if banner[0] == entry.name]
            if len(banners) == occurrences:
                banners = [banners[occurrence]]
        if not banners:
            return {}
        return {n: value for n, value in banners[0][1].items() if all(b.get(n) == value for _, b in banners)}


class _Reader:
    """Takes a log line by line. It may hold several runs, and interim totals of each."""

    def __init__(self) -> None:
        self.reports: list[Report] = []
        self.run = _Run()
        self._entry: Entry | None = None
        self._flow: Flow | None = None
        self._table: tuple[Latency, int] | None = None

    def take(self, line: str, number: int) -> None:
        if banner := _BANNER.match(line):
            if self.run.entries or (self.run.started and not banner["client"]):
                self._next_run(number)
            self.run.banners[int(banner["group"])].append((banner["name"], _banner_options(banner)))
            self.run.remote = bool(banner["client"])
        elif _VERSION.match(line):
            if self.run.entries:
                self._next_run(number)
            self.run.version = line
        elif line.startswith("Starting "):
            self.run.started = True
        elif header := _HEADER.match(line):
            self._start_entry(header, number)
        elif status := _GROUP_STATUS.match(line):
            self.run.closed_groups.add(int(status[1]))
            self._entry = None
        elif self._entry:
            self._take_figures(self._entry, line, number)

    def _next_run(self, number: int) -> None:
        self.reports.append(self.run.report(number))
        self.run, self._entry = _Run(), None

    def _start_entry(self, header: re.Match[str], number: int) -> None:
        self._entry = self._flow = self._table = None
        if header["name"] == "All clients":
            return
        run = self.run
        if run.closed_groups:
            if run.remote:  # Each host's results end with its own group totals.
                run.earlier_hosts, run.closed_groups = run.earlier_hosts + 1, set()
            elif header["pid"] in run.process_ids:  # A newer total under --status-interval.
                run.entries, run.closed_groups = [], set()
            else:
                self._next_run(number)
        self._entry = Entry(
            header["name"],
            int(header["group"]),
            int(header["error"]),
            f"line {number}",
            options={"numjobs": header["jobs"]},
            client=str(run.earlier_hosts) if run.remote else None,
            stamp=[header["pid"], " ".join((header["time"] or "").split())],
        )
        with suppress(ValueError):
            # fio prints the local time at the end of the run, without a zone.
            ended = datetime.strptime(header["time"] or "", "%a %b %d %H:%M:%S %Y").replace(tzinfo=UTC)
            self._entry.started_at = ended
        self.run.entries.append(self._entry)
        self.run.process_ids.add(header["pid"])

    def _take_figures(self, entry: Entry, line: str, number: int) -> None:
        if start := _FLOW_START.match(line):
            self._flow, self._table = _flow(line, number), None
            if not _NOTHING_MOVED.search(line):
                if entry.started_at and not entry.flows:
                    with suppress(OverflowError):
                        entry.started_at -= timedelta(seconds=self._flow.runtime_s)
                entry.flows[start[1]] = self._flow
        elif cpu := _CPU.match(line):
            runtime_s = max((flow.runtime_s for flow in entry.flows.values()), default=0)
            busy = (float(cpu[1]) + float(cpu[2])) / 100
            entry.cpu_seconds = busy * runtime_s * int(entry.options["numjobs"])
            entry.context_switches = int(cpu[3])
        elif self._flow:
            self._take_latency(self._flow, line)

    def _take_latency(self, flow: Flow, line: str) -> None:
        if line.startswith("|") and self._table:
            latency, scale = self._table
            latency.percentiles |= {float(rank): int(ns) * scale for rank, ns in _PERCENTILE.findall(line)}
            return
        if line:
            self._table = None
        if (table := _TABLE.match(line)) and table[1] in ("clat", "lat"):
            self._table = getattr(flow, table[1]), _NANOSECONDS[table[2]]
        elif statistics := _STATISTICS.match(line):
            latency, scale = getattr(flow, statistics[1]), _NANOSECONDS[statistics[2]]
            latency.max = _scaled(statistics[3], statistics[4], 1000) * scale
            latency.mean = float(statistics[5]) * scale


def _flow(line: str, number: int) -> Flow:
    iops, bandwidth, runtime = _IOPS.search(line), _BANDWIDTH.search(line), _RUNTIME.search(line)
    if not (iops and bandwidth and runtime):
        raise cut_off(number)
    # In the old layout, `io=..., bw=...`, KB is 1024 bytes.
    binary = bandwidth[3] or "IOPS=" not in line
    rate = _scaled(bandwidth[1], bandwidth[2], 1024 if binary else 1000)
    in_bits = bandwidth[4] in ("bit", "b")
    return Flow(_scaled(iops[1], iops[2], 1000), rate / 8 if in_bits else rate, int(runtime[1]) / 1000)


def read_reports(text: str) -> list[Report]:
    reader = _Reader()
    lines = _COLOUR.sub("", text).rstrip().split("\n")
    for number, line in enumerate(lines, start=1):
        reader.take(line[:_LONGEST_LINE].strip(), number)
    return [*reader.reports, reader.run.report(len(lines))]
