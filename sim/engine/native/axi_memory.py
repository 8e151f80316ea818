"""Describes a memory that the engine puts behind a node's AXI4 master. axi_memory.h is the memory."""

from dataclasses import dataclass
from numbers import Integral

from ....hw.common.axi import PAGE_BYTES
from ...tools.errors import UsageError
from ...verilog.emit import Design
from ...verilog.ports import Port

RATE_UNIT = 1024
"""The C++ model takes its bandwidth in fixed point, as bytes a cycle times this."""
LONGEST_LATENCY = 1_000_000
BUS_BYTES = (1, 2, 4, 8, 16, 32, 64, 128)

_ADDRESS = ("valid", "ready", "id", "addr", "len", "size", "burst")
PORTS = (
    *(channel + field for channel in ("aw", "ar") for field in _ADDRESS),
    *("wvalid", "wready", "wdata", "wstrb"),
    *("bvalid", "bready", "bid", "bresp"),
    *("rvalid", "rready", "rid", "rdata", "rresp", "rlast"),
)
"""The master's ports, in the order in which axi_memory.h takes them."""


@dataclass(frozen=True, kw_only=True)
class AxiMemory:
    """A sparse memory of `size` bytes, zero at first, with a fixed latency and a bandwidth limit.

    Only the pages that are written take room. An access beyond `size` gets DECERR.
    """

    size: int
    latency: int
    """Cycles from a read's address to its first beat, or from a write's last beat to its response."""
    bytes_per_cycle: float
    """Reads and writes share it, and a beat costs the bus's whole width."""
    write_latency: int | None = None
    """That of a write, if it is not `latency`."""

    def __post_init__(self) -> None:
        if not (isinstance(self.size, Integral) and 0 < self.size <= 1 << 63 and self.size % PAGE_BYTES == 0):
            raise UsageError(f"size must be a positive multiple of {PAGE_BYTES} up to 2^63, not {self.size}")
        for name, cycles in zip(("latency", "write_latency"), self.latencies, strict=True):
            if not (isinstance(cycles, Integral) and 1 <= cycles <= LONGEST_LATENCY):
                raise UsageError(f"{name} must be 1 to {LONGEST_LATENCY} cycles, not {cycles}")
        if not 1 <= self.bytes_per_cycle <= BUS_BYTES[-1]:
            raise UsageError(f"bytes_per_cycle must be 1 to {BUS_BYTES[-1]}, not {self.bytes_per_cycle}")

    @property
    def latencies(self) -> tuple[int, int]:
        """Of a read, and of a write."""
        return self.latency, self.latency if self.write_latency is None else self.write_latency

    def check_span(self, address: int, count: int) -> None:
        if not 0 <= address <= address + count <= self.size:
            raise UsageError(f"{count} bytes at {address:#x} are not in a memory of {self.size:#x}")


def master_ports(design: Design, prefix: str) -> list[Port]:
    """The design's ports for each of `PORTS`, if they make a master that the memory can serve."""
    by_name = {port.name: port for port in design.top.ports}
    ports = {}
    for name in PORTS:
        # The master drives the AW, AR and W channels, and every `ready` runs against its channel.
        port = by_name.get(f"{prefix}_{name}")
        from_master = (name[0] in "aw") != name.endswith("ready")
        if not port or port.output != from_master:
            way = "output" if from_master else "input"
            raise UsageError(
                f"{design.top.name} has no AXI4 master {prefix}: it lacks the {way} {prefix}_{name}"
            )
        if port.width > 64 and not name.endswith(("data", "strb")):
            raise UsageError(f"{port.name} must have at most 64 bits, not {port.width}")
        ports[name] = port
    lanes = ports["wstrb"].width
    if lanes not in BUS_BYTES or not ports["wdata"].width == ports["rdata"].width == 8 * lanes:
        raise UsageError(f"{prefix} must read and write the same power of two bytes, at most {BUS_BYTES[-1]}")
    return list(ports.values())
