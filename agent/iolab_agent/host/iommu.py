"""A device's effective IOMMU state. The command line and the boot log both mislead about it."""

from typing import NamedTuple

from iolab_agent.host.devices import Device
from iolab_agent.host.kernel import Kernel
from iolab_agent.host.tree import Tree
from iolab_agent.wire.environment import Iommu

_VIRTIO_ACCESS_PLATFORM = 33


class IommuState(NamedTuple):
    mode: Iommu
    strict: bool | None = None


def host_iommu(tree: Tree) -> IommuState:
    """All that can be said without a device: with no IOMMU at work, nothing is translated."""
    return IommuState("off" if tree.listing("/sys/class/iommu") == [] else "unknown")


def device_iommu(port: Device, kernel: Kernel) -> IommuState:
    tree, adapters = port.tree, port.adapters
    groups = (adapter / "iommu_group" for adapter in adapters)
    group = next((group for group in groups if tree.is_link(group) or tree.exists(group)), None)
    if group is None:
        seen = adapters and all(tree.listing(adapter) is not None for adapter in adapters)
        return IommuState("off") if seen else host_iommu(tree)
    domain = tree.text(group / "type")
    if domain == "identity" or _bypasses_iommu(port):
        return IommuState("passthrough")
    if domain == "DMA-FQ":
        return IommuState("translated", strict=False)
    if domain == "DMA":
        # Before DMA-FQ came, together with this option, a lazy domain was called DMA too.
        tells = kernel.is_at_least(5, 15) or "CONFIG_IOMMU_DEFAULT_DMA_LAZY" in (kernel.config or {})
        return IommuState("translated", strict=True if tells else None)
    return IommuState("unknown")


def _bypasses_iommu(port: Device) -> bool:
    """Virtio uses physical addresses, whatever its group says, unless it negotiated otherwise."""
    features = port.text("device/features") if port.kind == "virtio" else None
    return (features or "")[_VIRTIO_ACCESS_PLATFORM:].startswith("0")
