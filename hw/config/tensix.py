"""The parameters of Tensix's blocks."""

from dataclasses import dataclass, replace
from typing import Self

from .base import Config, ConfigError, parameter
from .common import (
    BANKS,
    DATA_PORT,
    ICACHE_PORT,
    ICACHE_SIZES,
    LINE_BYTES,
    SramPort,
    check_stripes,
)

L1_SIZES = range(2048, 2 * 1024 * 1024 + 1)
"""In bytes, up to 2 MiB."""
HOP_CYCLES = range(1, 17)
"""The legal latencies of one hop of the NoC."""


@dataclass(frozen=True, kw_only=True)
class CircularBufferConfig(Config):
    """`circular_buffer`: the circular buffers in L1, through which a core's kernels pass pages."""

    buffers: int = parameter(64, "Circular buffers", range(1, 65))
    clients: int = parameter(5, "Clients that use them at once", range(1, 9))
    l1_size: int = parameter(1536 * 1024, "Bytes of L1 that the buffers may lie in", L1_SIZES)
    transfers: int = parameter(16, "Transfers in flight on each of the two NoCs", (1, 2, 4, 8, 16, 32))
    faults: bool = parameter(True, "Check for misuse")


@dataclass(frozen=True, kw_only=True)
class RingConfig(Config):
    """The links of the tori, on which every node must agree."""

    hop_cycles: int = parameter(1, "Cycles from one router to the next", HOP_CYCLES)
    pooled_links: bool = parameter(True, "A link's virtual channels share one buffer")

    @property
    def ring(self) -> "RingConfig":
        """These parameters alone."""
        return self.part(RingConfig)


@dataclass(frozen=True, kw_only=True)
class _NocTiming(RingConfig):
    """The latencies of a node's own interfaces. The defaults add nothing, and `blackhole` has a card's."""

    endpoint_cycles: int = parameter(0, "Extra cycles for a request to leave, and to complete", range(49))
    read_interval: int = parameter(1, "Least cycles from a client's read to its next", range(1, 49))
    write_interval: int = parameter(1, "The same for its writes and atomics", range(1, 49))
    reserve_cycles: int = parameter(0, "Cycles a hop for a multicast to reserve its path", range(33))


@dataclass(frozen=True, kw_only=True)
class TensixNocConfig(_NocTiming):
    """`tensix_noc`: a core's L1, with its interfaces and routers on the two NoCs."""

    l1_size: int = parameter(1536 * 1024, "Bytes of L1", L1_SIZES)
    l1_banks: int = parameter(16, "Banks of L1", BANKS)
    l1_ports: tuple[int, ...] = parameter((64, 8), "The width in bytes of each L1 port for the core", (8, 64))
    clients: int = parameter(2, "Clients, each of which can use either NoC", range(1, 6))
    transfers: int = parameter(16, "Transfers in flight on each NoC", (1, 2, 4, 8, 16, 32))
    faults: bool = parameter(True, "Check for misuse")

    def check(self) -> None:
        check_stripes("l1_size", self.l1_size, self.l1_banks)
        if not 1 <= len(self.l1_ports) <= 7:
            raise ConfigError(f"l1_ports must list 1 to 7 widths, not {len(self.l1_ports)}")

    @property
    def core_ports(self) -> tuple[SramPort, ...]:
        """The `l1_ports`. For a client that is not known, each can do everything."""
        return tuple(map(SramPort, self.l1_ports))


_CORE_L1_PORTS = (
    *[SramPort(LINE_BYTES, "read", buffered=False)] * 2,  # The unpackers'.
    *(SramPort(LINE_BYTES, access, buffered=False) for access in ("write", "read")),  # The packer's.
    ICACHE_PORT,
    DATA_PORT,
    SramPort(8),  # The host's.
)


@dataclass(frozen=True, kw_only=True)
class CoreNocConfig(TensixNocConfig):
    """The NoC inside a core, whose ports of L1 do only what their clients need."""

    @property
    def core_ports(self) -> tuple[SramPort, ...]:
        return _CORE_L1_PORTS


@dataclass(frozen=True, kw_only=True)
class TensixDramConfig(RingConfig):
    """`tensix_dram`: a DRAM bank's node on the NoCs, with an AXI4 master."""

    address_bits: int = parameter(32, "The bank holds 2^address_bits bytes", range(12, 37))
    bursts: int = parameter(16, "Read bursts in flight on AXI", (1, 2, 4, 8, 16, 32, 64))


RAM_SIZES = tuple(1024 << n for n in range(7))
"""Of a RISC-V core's private RAM, in bytes: 1 KiB to 64 KiB."""
QUEUE_DEPTHS = (2, 4, 8, 16)
"""Of the unpacker's, the math unit's and the packer's command queues."""


@dataclass(frozen=True, kw_only=True)
class TensixRiscvConfig(Config):
    """`tensix_riscv`: one of a Tensix core's five RV32 processors."""

    icache_size: int = parameter(4096, "Bytes of instruction cache", ICACHE_SIZES)
    ram_size: int = parameter(8192, "Bytes of private RAM", RAM_SIZES)
    load_cycles: int = parameter(0, "Extra cycles for a load or an atomic in L1", range(9))


@dataclass(frozen=True, kw_only=True)
class TensixUnpackConfig(Config):
    """`tensix_unpack`: the unpacker, which reads tiles from L1 for the math unit."""

    queue: int = parameter(2, "Commands that can wait to start", QUEUE_DEPTHS)


@dataclass(frozen=True, kw_only=True)
class TensixMathConfig(Config):
    """`tensix_math`: the matrix and vector units, with their registers."""

    rows_per_cycle: int = parameter(4, "Rows of a tile that the matrix unit writes in a cycle", (1, 2, 4))
    queue: int = parameter(4, "Commands that can wait to start", QUEUE_DEPTHS)

    @property
    def multipliers(self) -> int:
        """The matrix unit has 16 for each of the 32 elements in a row. Each does one fidelity phase."""
        return 16 * 32 * self.rows_per_cycle


@dataclass(frozen=True, kw_only=True)
class TensixSfpuConfig(Config):
    """`tensix_sfpu`: the vector unit."""

    mad_cycles: int = parameter(3, "Cycles from a multiply-add to a use of its result", (3, 4))
    queue: int = parameter(1, "Instructions of each thread that can wait to start", (1, 2, 4))


@dataclass(frozen=True, kw_only=True)
class TensixPackConfig(Config):
    """`tensix_pack`: the packer, which writes the math unit's results to L1 as tiles."""

    queue: int = parameter(2, "Commands that can wait to start", QUEUE_DEPTHS)


@dataclass(frozen=True, kw_only=True)
class TensixCoreConfig(_NocTiming, TensixRiscvConfig):
    """`tensix_core`: a whole core. The properties give its sub-blocks' configurations."""

    l1_size: int = parameter(1536 * 1024, "Bytes of L1", L1_SIZES)
    l1_banks: int = parameter(16, "Banks of L1", BANKS)
    buffers: int = parameter(64, "Circular buffers", range(1, 65))
    transfers: int = parameter(16, "Transfers in flight on each NoC", (1, 2, 4, 8, 16, 32))
    rows_per_cycle: int = parameter(4, "Rows of a tile that the matrix unit writes in a cycle", (1, 2, 4))

    def check(self) -> None:
        check_stripes("l1_size", self.l1_size, self.l1_banks)

    @property
    def riscv(self) -> TensixRiscvConfig:
        return self.part(TensixRiscvConfig)

    @property
    def math(self) -> TensixMathConfig:
        return self.part(TensixMathConfig)

    @property
    def circular_buffer(self) -> CircularBufferConfig:
        return self.part(CircularBufferConfig)

    @property
    def noc(self) -> TensixNocConfig:
        return self.part(CoreNocConfig, l1_ports=tuple(port.width for port in _CORE_L1_PORTS))


@dataclass(frozen=True, kw_only=True)
class TensixGridConfig(TensixCoreConfig):
    """`tensix_grid`: cores and DRAM banks on a torus."""

    columns: int = parameter(2, "Tensix cores from west to east", range(1, 15))
    rows: int = parameter(2, "Tensix cores from north to south", range(1, 11))
    dram_banks: int = parameter(4, "DRAM banks", range(1, 9))
    address_bits: int = parameter(32, "A DRAM bank holds 2^address_bits bytes", range(12, 37))
    bursts: int = parameter(16, "Read bursts in flight on each bank's AXI", (1, 2, 4, 8, 16, 32, 64))
    floorplan: str = parameter("compact", "Where the cores and banks stand", ("compact", "blackhole"))

    def sample(self) -> Self:
        """One core and one bank. On so small a torus the core is its own neighbour, and the bank's."""
        return replace(self, columns=1, rows=1, dram_banks=1, floorplan="compact")

    @property
    def core(self) -> TensixCoreConfig:
        """Each core's configuration."""
        return self.part(TensixCoreConfig)

    @property
    def dram(self) -> TensixDramConfig:
        """Each DRAM bank's configuration."""
        return self.part(TensixDramConfig)
