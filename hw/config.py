"""Every block's parameters, their legal values, and the presets."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self, TypeVar

T = TypeVar("T")
C = TypeVar("C", bound="Config")


class ConfigError(ValueError):
    """An illegal parameter. The message names it and gives the legal values."""


def parameter(default: T, meaning: str, legal: Sequence[object] = (False, True)) -> T:
    """Declares a field of a `Config`. For a tuple, `legal` holds the values of one element."""
    return field(default=default, metadata={"meaning": meaning, "legal": legal})


def spell(value: object) -> str:
    """A parameter's value as `--set` takes it."""
    if isinstance(value, tuple | list):
        return ",".join(map(spell, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def spell_legal(default: object, legal: Sequence[object]) -> str:
    """A parameter's legal values in words."""
    if isinstance(legal, range):
        words = f"{legal[0]} to {legal[-1]}"
    else:
        words = ", ".join(map(spell, legal[:-1])) + f" or {spell(legal[-1])}"
    return f"a list of {words}" if isinstance(default, tuple) else words


@dataclass(frozen=True, kw_only=True)
class Config:
    """Parameters that are checked as they are made, so that an illegal configuration never exists."""

    def __post_init__(self) -> None:
        for entry in fields(self):
            value, legal = getattr(self, entry.name), entry.metadata["legal"]
            if not self.takes(entry.name, value):
                given = repr(value) if isinstance(value, str) else spell(value)
                raise ConfigError(f"{entry.name} must be {spell_legal(entry.default, legal)}, not {given}")
        self.check()

    @classmethod
    def takes(cls, name: str, value: object) -> bool:
        """Whether that value of a parameter is legal alone."""
        entry = next(entry for entry in fields(cls) if entry.name == name)
        legal, items = entry.metadata["legal"], value if isinstance(value, tuple) else (value,)
        return type(value) is type(entry.default) and all(
            type(item) is type(legal[0]) and item in legal for item in items
        )

    def check(self) -> None:
        """Refuses combinations of values that are each legal alone."""

    def sample(self) -> Self:
        """What its depth is measured on: itself, or a corner of an array that is too large to flatten."""
        return self

    def part(self, kind: type[C], **changes: Any) -> C:
        """A part's configuration: the parameters that it shares with this by name, and then `changes`."""
        shared = {entry.name for entry in fields(kind)} & {entry.name for entry in fields(self)}
        return kind(**{name: getattr(self, name) for name in shared} | changes)


@dataclass(frozen=True, kw_only=True)
class ConvertConfig(Config):
    lanes: int = parameter(16, "Values converted a cycle", range(1, 65))


@dataclass(frozen=True, kw_only=True)
class MatmulConfig(Config):
    units: int = parameter(4, "8×8×4 units, arranged 1×1, 1×2 or 2×2", (1, 2, 4))
    rows_per_cycle: int = parameter(2, "Rows of its 8×8 result that a unit computes a cycle", (1, 2, 4, 8))
    sets: int = parameter(4, "Accumulator sets in a unit", range(2, 9))
    gated: bool = parameter(False, "Give the lanes' registers an enable, so that they rest between products")

    @property
    def macs_per_cycle(self) -> int:
        return self.units * self.rows_per_cycle * 8 * 4


LINE_BYTES = 64
"""The width of an SRAM bank, and of its wide ports."""
SRAM_SIZES = range(128, 16 * 1024 * 1024 + 1)
BANKS = (1, 2, 4, 8, 16, 32)


def _check_stripes(name: str, size: int, banks: int) -> None:
    stripe = banks * LINE_BYTES
    if size % stripe or size < 2 * stripe:
        raise ConfigError(
            f"{name} must be a multiple of {stripe} and at least {2 * stripe} with {banks} banks, not {size}"
        )


@dataclass(frozen=True, kw_only=True)
class SramConfig(Config):
    size: int = parameter(1280 * 1024, "Capacity in bytes", SRAM_SIZES)
    banks: int = parameter(16, "Single-ported banks, each 64 bytes wide", BANKS)
    ports: tuple[int, ...] = parameter((64, 64, 64, 64, 64, 8, 8, 64), "Each port's width in bytes", (8, 64))
    ecc: bool = parameter(False, "Correct one flipped bit and detect two in every 8 bytes")

    def check(self) -> None:
        _check_stripes("size", self.size, self.banks)
        if not 1 <= len(self.ports) <= 12:
            raise ConfigError(f"ports must list 1 to 12 widths, not {len(self.ports)}")

    @property
    def rows(self) -> int:
        """Lines in one bank."""
        return self.size // (self.banks * LINE_BYTES)


@dataclass(frozen=True, kw_only=True)
class RouterConfig(Config):
    data_bytes: int = parameter(64, "Bytes of data in a flit", range(1, 129))
    header_bits: int = parameter(64, "Bits that a flit carries beside its data, for the nodes", range(1, 257))
    classes: int = parameter(2, "Classes, each with its own slots: 0 requests, 1 responses", (1, 2, 4))
    slots: int = parameter(8, "Flits that an input holds in each class", range(1, 33))
    read_ports: int = parameter(2, "Flits that can leave one input in a cycle", (1, 2))
    link_delay: int = parameter(0, "Extra cycles on a link between routers, each way", range(16))


@dataclass(frozen=True, kw_only=True)
class MeshConfig(RouterConfig):
    columns: int = parameter(2, "Routers from west to east", range(1, 33))
    rows: int = parameter(2, "Routers from north to south", range(1, 33))

    @property
    def router(self) -> RouterConfig:
        return self.part(RouterConfig)


L1_SIZES = range(2048, 2 * 1024 * 1024 + 1)
HOP_CYCLES = range(1, 17)


@dataclass(frozen=True, kw_only=True)
class CircularBufferConfig(Config):
    buffers: int = parameter(64, "Circular buffers", range(1, 65))
    clients: int = parameter(5, "Clients that use them at once", range(1, 9))
    l1_size: int = parameter(1536 * 1024, "Bytes of L1 that the buffers may lie in", L1_SIZES)
    transfers: int = parameter(16, "Transfers in flight on each of the two NoCs", (1, 2, 4, 8, 16, 32))
    faults: bool = parameter(True, "Check for misuse")


@dataclass(frozen=True, kw_only=True)
class TensixNocConfig(Config):
    l1_size: int = parameter(1536 * 1024, "Bytes of L1", L1_SIZES)
    l1_banks: int = parameter(16, "Banks of L1", BANKS)
    l1_ports: tuple[int, ...] = parameter((64, 8), "The width in bytes of each L1 port for the core", (8, 64))
    clients: int = parameter(2, "Clients, each of which can use either NoC", range(1, 6))
    transfers: int = parameter(16, "Transfers in flight on each NoC", (1, 2, 4, 8, 16, 32))
    hop_cycles: int = parameter(1, "Cycles from one router to the next", HOP_CYCLES)
    faults: bool = parameter(True, "Check for misuse")

    def check(self) -> None:
        _check_stripes("l1_size", self.l1_size, self.l1_banks)
        if not 1 <= len(self.l1_ports) <= 7:
            raise ConfigError(f"l1_ports must list 1 to 7 widths, not {len(self.l1_ports)}")


@dataclass(frozen=True, kw_only=True)
class TensixDramConfig(Config):
    address_bits: int = parameter(32, "The bank holds 2^address_bits bytes", range(12, 37))
    bursts: int = parameter(16, "Read bursts in flight on AXI", (1, 2, 4, 8, 16, 32, 64))
    hop_cycles: int = parameter(1, "Cycles from one router to the next", HOP_CYCLES)


ICACHE_SIZES = tuple(128 << n for n in range(9))
RAM_SIZES = tuple(1024 << n for n in range(7))
QUEUE_DEPTHS = (2, 4, 8, 16)


@dataclass(frozen=True, kw_only=True)
class TensixRiscvConfig(Config):
    icache_size: int = parameter(4096, "Bytes of instruction cache", ICACHE_SIZES)
    ram_size: int = parameter(8192, "Bytes of private RAM", RAM_SIZES)


@dataclass(frozen=True, kw_only=True)
class TensixUnpackConfig(Config):
    queue: int = parameter(2, "Commands that can wait to start", QUEUE_DEPTHS)


@dataclass(frozen=True, kw_only=True)
class TensixMathConfig(Config):
    rows_per_cycle: int = parameter(4, "Rows that each matrix unit computes a cycle", (1, 2, 4))
    queue: int = parameter(4, "Commands that can wait to start", QUEUE_DEPTHS)

    @property
    def matmul(self) -> MatmulConfig:
        """With the accumulators of two tiles."""
        return MatmulConfig(rows_per_cycle=self.rows_per_cycle, sets=8, gated=True)


@dataclass(frozen=True, kw_only=True)
class TensixPackConfig(Config):
    queue: int = parameter(2, "Commands that can wait to start", QUEUE_DEPTHS)


@dataclass(frozen=True, kw_only=True)
class TensixCoreConfig(TensixRiscvConfig):
    l1_size: int = parameter(1536 * 1024, "Bytes of L1", L1_SIZES)
    l1_banks: int = parameter(16, "Banks of L1", BANKS)
    buffers: int = parameter(64, "Circular buffers", range(1, 65))
    transfers: int = parameter(16, "Transfers in flight on each NoC", (1, 2, 4, 8, 16, 32))
    hop_cycles: int = parameter(1, "Cycles from one router to the next", HOP_CYCLES)
    rows_per_cycle: int = parameter(4, "Rows that each matrix unit computes a cycle", (1, 2, 4))

    def check(self) -> None:
        _check_stripes("l1_size", self.l1_size, self.l1_banks)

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
        """L1's ports: two unpackers, the packer, instruction caches, loads and stores, the host."""
        return self.part(TensixNocConfig, l1_ports=(LINE_BYTES,) * 4 + (8, 8))


@dataclass(frozen=True, kw_only=True)
class TensixGridConfig(TensixCoreConfig):
    columns: int = parameter(2, "Tensix cores from west to east", range(1, 15))
    rows: int = parameter(2, "Tensix cores from north to south", range(1, 11))
    dram_banks: int = parameter(4, "DRAM banks", range(1, 9))
    address_bits: int = parameter(32, "A DRAM bank holds 2^address_bits bytes", range(12, 37))
    bursts: int = parameter(16, "Read bursts in flight on each bank's AXI", (1, 2, 4, 8, 16, 32, 64))
    floorplan: str = parameter("compact", "Where the cores and banks stand", ("compact", "blackhole"))

    def sample(self) -> Self:
        """On so small a torus the core is its own neighbour, and the bank's."""
        return replace(self, columns=1, rows=1, dram_banks=1, floorplan="compact")

    @property
    def core(self) -> TensixCoreConfig:
        return self.part(TensixCoreConfig)

    @property
    def dram(self) -> TensixDramConfig:
        return self.part(TensixDramConfig)


@dataclass(frozen=True, kw_only=True)
class ScalarConfig(Config):
    threads: int = parameter(4, "Hardware threads", range(1, 5))
    issue_width: int = parameter(4, "Instructions issued a cycle, in all", range(1, 5))
    thread_width: int = parameter(3, "Instructions issued a cycle from one thread", range(1, 5))
    decode_width: int = parameter(8, "Instructions decoded a cycle, half from each of two threads", (2, 4, 8))
    integer_units: int = parameter(2, "Integer units", (1, 2))
    address_units: int = parameter(2, "Address units, each with a port of the SRAM", (1, 2))
    icache_size: int = parameter(8192, "Bytes of instruction cache", ICACHE_SIZES)
    btb_entries: int = parameter(512, "Branch targets remembered", tuple(16 << n for n in range(7)))
    fpga_registers: bool = parameter(
        False, "Copy the registers for each write port, so that they fit LUT RAM"
    )
    sram_size: int = parameter(1280 * 1024, "Bytes of SRAM", SRAM_SIZES)
    sram_banks: int = parameter(16, "Banks of SRAM", BANKS)
    ecc: bool = parameter(False, "Correct one flipped bit and detect two in every 8 bytes of SRAM")

    def check(self) -> None:
        _check_stripes("sram_size", self.sram_size, self.sram_banks)

    @property
    def memory_ports(self) -> int:
        """The address units that are built. Thread t uses number t % `memory_ports`."""
        return min(self.address_units, self.threads)

    @property
    def sram(self) -> SramConfig:
        """The address units' ports, then the instruction cache's, then the host's."""
        ports = (8,) * self.memory_ports + (LINE_BYTES, LINE_BYTES)
        return SramConfig(size=self.sram_size, banks=self.sram_banks, ports=ports, ecc=self.ecc)


@dataclass(frozen=True, kw_only=True)
class VectorConfig(Config):
    vector_threads: int = parameter(2, "Threads, from 0 up, that have a vector context", range(1, 5))
    rows_per_cycle: int = parameter(2, "Rows that each matrix unit computes a cycle", (1, 2, 4, 8))
    sets: int = parameter(4, "Accumulator sets", range(2, 9))
    sram_size: int = parameter(1280 * 1024, "Bytes of SRAM", SRAM_SIZES)
    sram_banks: int = parameter(16, "Banks of SRAM", BANKS)
    ecc: bool = parameter(False, "Correct one flipped bit and detect two in every 8 bytes of SRAM")

    def check(self) -> None:
        _check_stripes("sram_size", self.sram_size, self.sram_banks)

    @property
    def matmul(self) -> MatmulConfig:
        return MatmulConfig(rows_per_cycle=self.rows_per_cycle, sets=self.sets)

    @property
    def sram(self) -> SramConfig:
        """The two load ports, the store port, then the host's."""
        return SramConfig(size=self.sram_size, banks=self.sram_banks, ports=(LINE_BYTES,) * 4, ecc=self.ecc)


HEADER_BITS = 112
"""What a D1 node's flit carries beside its line."""


@dataclass(frozen=True, kw_only=True)
class NodeConfig(ScalarConfig):
    vector_threads: int = parameter(2, "Threads, from 0 up, that have a vector context", range(1, 5))
    rows_per_cycle: int = parameter(2, "Rows that each matrix unit computes a cycle", (1, 2, 4, 8))
    sets: int = parameter(4, "Accumulator sets", range(2, 9))
    semaphores: int = parameter(64, "Counting semaphores", (32, 64, 128))
    transfers: int = parameter(8, "Transfers and lists that can wait to start", (2, 4, 8, 16, 32))
    slots: int = parameter(8, "Flits that a router input holds in each class", range(1, 33))
    read_ports: int = parameter(2, "Flits that can leave one router input in a cycle", (1, 2))

    @property
    def vector(self) -> VectorConfig:
        return self.part(VectorConfig, vector_threads=min(self.vector_threads, self.threads))

    @property
    def router(self) -> RouterConfig:
        return RouterConfig(header_bits=HEADER_BITS, slots=self.slots, read_ports=self.read_ports)

    @property
    def sram(self) -> SramConfig:
        """The address units' ports; then instruction cache, two loads, store, network read, network write."""
        ports = (8,) * self.memory_ports + (LINE_BYTES,) * 6
        return SramConfig(size=self.sram_size, banks=self.sram_banks, ports=ports, ecc=self.ecc)


OFFSET_BITS = 25
"""Of a host's address within a D1 node: the largest SRAM, and then the control registers."""


@dataclass(frozen=True, kw_only=True)
class BridgeConfig(Config):
    data_bytes: int = parameter(64, "The width of the AXI data bus", (4, 8, 16, 32, 64))
    id_bits: int = parameter(4, "The width of AXI's IDs", range(1, 17))
    column_bits: int = parameter(5, "Bits of the address that give the node's x", range(1, 9))
    row_bits: int = parameter(5, "Bits of the address that give the node's y", range(1, 9))
    beats: int = parameter(
        64, "Beats in flight, of reads and of writes each", tuple(2 << n for n in range(8))
    )
    slots: int = parameter(8, "Flits that a router input holds in each class", range(1, 33))

    @property
    def address_bits(self) -> int:
        return OFFSET_BITS + self.column_bits + self.row_bits


_TINY_ROUTER = {"data_bytes": 4, "header_bits": 8, "slots": 4, "read_ports": 1}
_TINY_SCALAR = {
    "threads": 2,
    "issue_width": 2,
    "thread_width": 1,
    "decode_width": 2,
    "integer_units": 1,
    "address_units": 1,
    "icache_size": 1024,
    "btb_entries": 16,
    "fpga_registers": True,
    "sram_size": 64 * 1024,
    "sram_banks": 2,
}
_TINY_VECTOR = {
    "vector_threads": 1,
    "rows_per_cycle": 1,
    "sets": 2,
    "sram_size": 64 * 1024,
    "sram_banks": 2,
}
_TINY_TENSIX = {
    "icache_size": 512,
    "ram_size": 2048,
    "l1_size": 128 * 1024,
    "l1_banks": 2,
    "buffers": 32,
    "transfers": 2,
    "rows_per_cycle": 1,
}
_TINY_NETWORK = {"semaphores": 32, "transfers": 2, "slots": 4, "read_ports": 1}

PRESETS: Mapping[str, Mapping[type[Config], Mapping[str, Any]]] = {
    "default": {},
    "d1": {
        SramConfig: {"ecc": True},
        ScalarConfig: {"ecc": True},
        VectorConfig: {"ecc": True},
        NodeConfig: {"ecc": True},
    },
    "blackhole": {
        MatmulConfig: {"rows_per_cycle": 4},
        SramConfig: {"size": 1536 * 1024},
        TensixNocConfig: {"hop_cycles": 9},
        TensixDramConfig: {"hop_cycles": 9},
        TensixCoreConfig: {"hop_cycles": 9},
        TensixGridConfig: {
            "hop_cycles": 9,
            "columns": 14,
            "rows": 10,
            "dram_banks": 8,
            "floorplan": "blackhole",
        },
    },
    "tiny": {
        ConvertConfig: {"lanes": 1},
        MatmulConfig: {"units": 1, "rows_per_cycle": 1, "sets": 2},
        SramConfig: {"size": 64 * 1024, "banks": 2, "ports": (64, 8)},
        RouterConfig: _TINY_ROUTER,
        MeshConfig: _TINY_ROUTER,
        CircularBufferConfig: {"buffers": 4, "clients": 2, "l1_size": 64 * 1024, "transfers": 2},
        TensixNocConfig: {"l1_size": 64 * 1024, "l1_banks": 2, "l1_ports": (8,), "transfers": 2},
        TensixDramConfig: {"address_bits": 24, "bursts": 2},
        TensixRiscvConfig: {"icache_size": 512, "ram_size": 2048},
        TensixMathConfig: {"rows_per_cycle": 1, "queue": 2},
        TensixCoreConfig: _TINY_TENSIX,
        TensixGridConfig: _TINY_TENSIX
        | {"columns": 1, "rows": 1, "dram_banks": 1, "address_bits": 24, "bursts": 2},
        ScalarConfig: _TINY_SCALAR,
        VectorConfig: _TINY_VECTOR,
        NodeConfig: _TINY_SCALAR | _TINY_VECTOR | _TINY_NETWORK,
        BridgeConfig: {
            "data_bytes": 4,
            "id_bits": 1,
            "column_bits": 2,
            "row_bits": 2,
            "beats": 4,
            "slots": 4,
        },
    },
}
"""What each preset changes from the defaults, which are the published sizes."""
