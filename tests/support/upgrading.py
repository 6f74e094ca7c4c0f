"""A played host whose new kernel ships with other defaults. Its results are synthetic."""

import random

from iolab_agent.boots.cmdline import build_cmdline
from iolab_agent.wire.boot import BootProfile
from iolab_agent.wire.metrics import known_metrics
from tests.support.enrolled_agent import EnrolledAgent
from tests.support.played_agent import BOOTS, PlayedAgent

OLD, NEW = BOOTS["kernels"]
# One round a boot, for as many boots as the host allows.
UPGRADE = {
    "preset": "upgrade",
    "kernels": ["6.1", "6.12"],
    "budget_s": 4800,
    "cases": {"engine": "libaio"},
    "runtime_s": 170,
}


class Upgrading:
    """Goes before a played agent among a class's bases."""

    def __init__(
        self,
        *arguments,
        seed=0,
        shipped_iommu="off",
        new_config=None,
        iommu_cost=0,
        kernel_cost=0,
        noise=0.002,
        panics=False,
        benchmarks=(),
        **played,
    ):
        self.shipped_iommu, self.new_config, self.panics = shipped_iommu, new_config or {}, panics
        self.iommu_cost, self.kernel_cost, self.noise = iommu_cost, kernel_cost, noise
        self.random, self.benchmarks = random.Random(seed), list(benchmarks)
        super().__init__(*arguments, **played)

    def allow(self, **abilities):
        self.boots = self.boots | abilities
        self.report()
        return self

    def post(self, path, body=None):
        return super().post(path, body | {"benchmarks": self.benchmarks} if path == "/report" else body)

    def boot(self, profile=None):
        asked = BootProfile(**profile or {})
        if self.panics and asked.kernel == NEW:
            asked = BootProfile()
        is_new = asked.kernel == NEW
        facts = {f"config.{name}": value if is_new else "n" for name, value in self.new_config.items()}
        facts["cmdline"] = "quiet" if asked.is_default else " ".join(build_cmdline("quiet", asked, x86=True))
        iommu = asked.iommu or (self.shipped_iommu if is_new else "off")
        super().boot(asked.model_dump(), iommu=iommu, facts=facts)

    def measure(self, lease):
        speed = 1 - self.kernel_cost * (self.environment["kernel"] == NEW)
        speed *= 1 - self.iommu_cost * (self.environment["iommu"] == "translated")
        iops, p99, cpu = (self.random.lognormvariate(0, self.noise) for _ in range(3))
        metrics = {name: dict(one) for name, one in known_metrics(cpu_ns_per_op=4000 * cpu / speed).items()}
        return {"iops": 1e5 * speed * iops, "p99_ns": 2e5 * p99 / speed, "metrics": metrics}

    def work(self, measure=None, boots=None):
        """Until there is nothing to do, or so many boots are over. Returns the profiles booted."""
        booted = []
        while True:
            if lease := self.claim_next():
                self.finish(lease, **(measure or self.measure)(lease)).raise_for_status()
            elif len(booted) != boots and (profile := self.heartbeat()["reboot"]) is not None:
                booted.append(profile)
                self.boot(profile)
            else:
                return booted


class UpgradingHost(Upgrading, PlayedAgent):
    pass


class EnrolledUpgradingHost(Upgrading, EnrolledAgent):
    pass
