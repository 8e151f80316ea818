"""The parameters of the D1's blocks."""

from dataclasses import dataclass, replace
from typing import Self

from .base import Config, ConfigError, parameter
from .common import (
    BANKS,
    DATA_PORT,
    HOST_PORT,
    ICACHE_PORT,
    ICACHE_SIZES,
    LINE_BYTES,
    SRAM_SIZES,
    MatmulConfig,
    SramConfig,
    SramPort,
    check_stripes,
)
from .noc import (
    NODE_SHARED_SLOTS,
    SLOTS_MEANING,
    BufferConfig,
    LinkBridgeConfig,
    LongLinkConfig,
    RouterConfig,
    Slots,
    TableConfig,
    TableRouterConfig,
)

_VECTOR_PORTS = (SramPort(LINE_BYTES, "read"), SramPort(LINE_BYTES, "read"), SramPort(LINE_BYTES, "write"))
_NETWORK_PORTS = (SramPort(LINE_BYTES, "read", buffered=False), SramPort(LINE_BYTES, "write", buffered=False))


@dataclass(frozen=True, kw_only=True)
class ScalarConfig(Config):
    """`d1_scalar`: the multithreaded, superscalar RV64 core, with its SRAM."""

    threads: int = parameter(4, "Hardware threads", range(1, 5))
    issue_width: int = parameter(4, "Instructions issued a cycle, in all", range(1, 5))
    thread_width: int = parameter(3, "Instructions issued a cycle from one thread", range(1, 5))
    decode_width: int = parameter(8, "Instructions decoded a cycle, half from each of two threads", (2, 4, 8))
    integer_units: int = parameter(2, "Integer units", (1, 2))
    address_units: int = parameter(2, "Address units, each with a port of the SRAM", (1, 2))
    icache_size: int = parameter(8192, "Bytes of instruction cache", ICACHE_SIZES)
    btb_entries: int = parameter(
        64, "Rows of the branch predictor's tables", tuple(16 << n for n in range(7))
    )
    fpga_registers: bool = parameter(
        False, "Copy the registers for each write port, so that they fit LUT RAM"
    )
    sram_size: int = parameter(1280 * 1024, "Bytes of SRAM", SRAM_SIZES)
    sram_banks: int = parameter(16, "Banks of SRAM", BANKS)
    ecc: bool = parameter(False, "Correct one flipped bit and detect two in every 8 bytes of SRAM")

    def check(self) -> None:
        check_stripes("sram_size", self.sram_size, self.sram_banks)

    @property
    def memory_ports(self) -> int:
        """The address units that are built. Thread t uses number t % `memory_ports`."""
        return min(self.address_units, self.threads)

    @property
    def sram(self) -> SramConfig:
        """The SRAM. It has the address units' ports, then the instruction cache's, then the host's."""
        ports = (*[DATA_PORT] * self.memory_ports, ICACHE_PORT, HOST_PORT)
        return SramConfig.of_ports(ports, size=self.sram_size, banks=self.sram_banks, ecc=self.ecc)


@dataclass(frozen=True, kw_only=True)
class VectorConfig(Config):
    """`d1_vector`: the vector and matrix unit, with its SRAM."""

    vector_threads: int = parameter(2, "Threads, from 0 up, that have a vector context", range(1, 5))
    rows_per_cycle: int = parameter(2, "Rows that each matrix unit computes a cycle", (1, 2, 4, 8))
    sets: int = parameter(4, "Accumulator sets", range(2, 9))
    sram_size: int = parameter(1280 * 1024, "Bytes of SRAM", SRAM_SIZES)
    sram_banks: int = parameter(16, "Banks of SRAM", BANKS)
    ecc: bool = parameter(False, "Correct one flipped bit and detect two in every 8 bytes of SRAM")

    def check(self) -> None:
        check_stripes("sram_size", self.sram_size, self.sram_banks)

    @property
    def matmul(self) -> MatmulConfig:
        """The matrix engine, which always has four units."""
        return MatmulConfig(rows_per_cycle=self.rows_per_cycle, sets=self.sets)

    @property
    def sram(self) -> SramConfig:
        """The SRAM. It has the two load ports, the store port, and then the host's."""
        ports = (*_VECTOR_PORTS, HOST_PORT)
        return SramConfig.of_ports(ports, size=self.sram_size, banks=self.sram_banks, ecc=self.ecc)


HEADER_BITS = 112
"""The width of the header that a D1 node's flit carries beside its line of data."""


@dataclass(frozen=True, kw_only=True)
class NodeConfig(BufferConfig, ScalarConfig):
    """`d1_node`: the scalar core, the vector unit, the DMA and a router, around one SRAM."""

    vector_threads: int = parameter(2, "Threads, from 0 up, that have a vector context", range(1, 5))
    rows_per_cycle: int = parameter(2, "Rows that each matrix unit computes a cycle", (1, 2, 4, 8))
    sets: int = parameter(4, "Accumulator sets", range(2, 9))
    semaphores: int = parameter(64, "Counting semaphores", (32, 64, 128))
    transfers: int = parameter(8, "Transfers and lists that can wait to start", (2, 4, 8, 16, 32))
    slots: int = parameter(0, SLOTS_MEANING, range(33))
    read_ports: int = parameter(2, "Flits that can leave one router input in a cycle", (1, 2))
    trace: bool = parameter(True, "Have the trace ports, which only a simulator or a debugger reads")

    @property
    def traced(self) -> Self:
        """The same node with its trace ports, which a host's checks read. They change no cycle."""
        return replace(self, trace=True)

    @property
    def vector(self) -> VectorConfig:
        """The vector unit. It has no more contexts than the core has threads."""
        return self.part(VectorConfig, vector_threads=min(self.vector_threads, self.threads))

    @property
    def router(self) -> RouterConfig:
        """The router, whose flits carry a line and a D1 header."""
        return self.part(RouterConfig, header_bits=HEADER_BITS)

    @property
    def sram(self) -> SramConfig:
        """The address units' ports; then instruction cache, two loads, store, network read, network write."""
        ports = (*[DATA_PORT] * self.memory_ports, ICACHE_PORT, *_VECTOR_PORTS, *_NETWORK_PORTS)
        return SramConfig.of_ports(ports, size=self.sram_size, banks=self.sram_banks, ecc=self.ecc)


@dataclass(frozen=True, kw_only=True)
class DieNodeConfig(TableConfig, NodeConfig):
    """A node whose router has a table."""

    def check(self) -> None:
        NodeConfig.check(self)
        TableConfig.check(self)

    @property
    def router(self) -> TableRouterConfig:
        return self.part(TableRouterConfig, header_bits=HEADER_BITS)


@dataclass(frozen=True, kw_only=True)
class DieConfig(LongLinkConfig, DieNodeConfig):
    """`d1_die`: a mesh of nodes with table routers, and the links at its edges."""

    spares: int = parameter(6, "Nodes of the last row that route but do not compute", range(32))

    def check(self) -> None:
        super().check()
        if self.spares >= self.die_columns:
            raise ConfigError(f"spares must be under die_columns, {self.die_columns}, not {self.spares}")

    def sample(self) -> Self:
        """A die of one node."""
        return replace(self, die_columns=1, die_rows=1, spares=0)

    @property
    def spare_places(self) -> list[tuple[int, int]]:
        """Each spare's (x, y). They are evenly spaced, so that each one's neighbours can share its work."""
        columns = ((2 * n + 1) * self.die_columns // (2 * self.spares) for n in range(self.spares))
        return [(x, self.die_rows - 1) for x in columns]

    @property
    def node(self) -> DieNodeConfig:
        """Each node's configuration."""
        return self.part(DieNodeConfig)

    @property
    def link(self) -> LinkBridgeConfig:
        """The configuration of a link to another die."""
        return self.part(LinkBridgeConfig, header_bits=HEADER_BITS)


@dataclass(frozen=True, kw_only=True)
class DramConfig(BufferConfig):
    """`d1_dram`: a DRAM port at the east edge of a mesh, with a router and an AXI4 master."""

    address_bits: int = parameter(32, "The port's memory holds 2^address_bits bytes", range(12, 33))
    jobs: int = parameter(
        64, "Pulls and multicasts that can wait or be in flight", (2, 4, 8, 16, 32, 64, 128)
    )
    lines: int = parameter(
        256, "Lines in flight on AXI, of reads and of writes each", tuple(2 << n for n in range(12))
    )
    slots: int = parameter(0, SLOTS_MEANING, range(33))
    read_ports: int = parameter(2, "Flits that can leave one router input in a cycle", (1, 2))

    @property
    def router(self) -> RouterConfig:
        """The router, which is a node's. A place of the ports' column that has no port has one too."""
        return self.part(RouterConfig, header_bits=HEADER_BITS)


NODE_ADDRESS_BITS = 25
"""The bits of a host's address that lie within a node: the largest SRAM, and then the control registers."""


@dataclass(frozen=True, kw_only=True)
class BridgeConfig(Config):
    """`d1_bridge`: lets a host on AXI4 read and write the nodes of a mesh."""

    data_bytes: int = parameter(64, "The width of the AXI data bus", (4, 8, 16, 32, 64))
    id_bits: int = parameter(4, "The width of AXI's IDs", range(1, 17))
    column_bits: int = parameter(5, "Bits of the address that give the node's x", range(1, 9))
    row_bits: int = parameter(5, "Bits of the address that give the node's y", range(1, 9))
    beats: int = parameter(
        64, "Beats in flight, of reads and of writes each", tuple(2 << n for n in range(8))
    )
    slots: int = parameter(
        1 + NODE_SHARED_SLOTS, "Requests that the router input which it feeds can hold", range(1, 33)
    )

    @property
    def link_slots(self) -> Slots:
        """The buffer that it counts on. It sends only requests, so it need not know if that is a pool."""
        return Slots(self.slots)

    @property
    def address_bits(self) -> int:
        """The width of an AXI address, which names a node and an offset within it."""
        return NODE_ADDRESS_BITS + self.column_bits + self.row_bits
