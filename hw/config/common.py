"""The parameters of the blocks that either chip can use."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from .base import Config, ConfigError, parameter, spell


@dataclass(frozen=True, kw_only=True)
class ConvertConfig(Config):
    """`convert`: lanes of conversion between number formats."""

    lanes: int = parameter(16, "Values converted a cycle", range(1, 65))


@dataclass(frozen=True, kw_only=True)
class MatmulConfig(Config):
    """`matmul`: the matrix engine."""

    units: int = parameter(4, "8×8×4 units, arranged 1×1, 1×2 or 2×2", (1, 2, 4))
    rows_per_cycle: int = parameter(2, "Rows of its 8×8 result that a unit computes a cycle", (1, 2, 4, 8))
    sets: int = parameter(4, "Accumulator sets in a unit", range(2, 9))
    gated: bool = parameter(False, "Give the lanes' registers an enable, so that they rest between products")
    masked_products: bool = parameter(True, "Add a product of only some rows, which skips the others' cycles")

    @property
    def macs_per_cycle(self) -> int:
        """The peak rate. A row of a unit is 8 lanes, and a lane does 4 multiply-adds a cycle."""
        return self.units * self.rows_per_cycle * 8 * 4


@dataclass(frozen=True, kw_only=True)
class MatmulAxiConfig(Config):
    """`matmul_axi`: the matrix engine as a peripheral, which fetches and stores its own matrices."""

    units: int = parameter(4, "8×8×4 units, arranged 1×1, 1×2 or 2×2", (1, 2, 4))
    rows_per_cycle: int = parameter(2, "Rows of its 8×8 result that a unit computes a cycle", (1, 2))
    data_bytes: int = parameter(64, "The width of the AXI4 master's data bus", (4, 8, 16, 32, 64))
    address_bits: int = parameter(32, "The width of its addresses", range(20, 65))
    chunks: int = parameter(4, "Chunks of A and B that are buffered", (2, 4, 8, 16))
    bursts: int = parameter(
        128, "Bursts in flight, of reads and of writes each", tuple(2 << n for n in range(9))
    )

    @property
    def engine(self) -> MatmulConfig:
        """It has a set for each of a block's four tiles."""
        return self.part(MatmulConfig, sets=4, gated=True, masked_products=False)


LINE_BYTES = 64
"""The width of an SRAM bank, and of its wide ports."""
SRAM_SIZES = range(128, 16 * 1024 * 1024 + 1)
"""In bytes. `check_stripes` narrows these to the sizes that fit the banks."""
BANKS = (1, 2, 4, 8, 16, 32)
"""The legal numbers of SRAM banks."""
ICACHE_SIZES = tuple(128 << n for n in range(9))
"""In bytes: 128 to 32 KiB."""


def check_stripes(name: str, size: int, banks: int) -> None:
    """Checks that the parameter `name` is two or more whole stripes. A stripe is one row of every bank."""
    stripe = banks * LINE_BYTES
    if size % stripe or size < 2 * stripe:
        raise ConfigError(
            f"{name} must be a multiple of {stripe} and at least {2 * stripe} with {banks} banks, not {size}"
        )


ACCESSES = ("all", "read_write", "read", "write")
"""What a port of the SRAM may do. Only `all` includes the atomics."""


@dataclass(frozen=True)
class SramPort:
    """What one port of the SRAM is built to do."""

    width: int
    """In bytes."""
    access: str = "all"
    buffered: bool = True

    @property
    def reads(self) -> bool:
        return self.access != "write"

    @property
    def writes(self) -> bool:
        return self.access != "read"

    @property
    def has_atomics(self) -> bool:
        return self.access == "all"


HOST_PORT = SramPort(LINE_BYTES)
ICACHE_PORT = SramPort(LINE_BYTES, "read", buffered=False)
DATA_PORT = SramPort(8, buffered=False)
"""For a processor's loads, stores and atomics."""


@dataclass(frozen=True, kw_only=True)
class SramConfig(Config):
    """`sram`: the banked scratchpad."""

    size: int = parameter(1280 * 1024, "Capacity in bytes", SRAM_SIZES)
    banks: int = parameter(16, "Single-ported banks, each 64 bytes wide", BANKS)
    ports: tuple[int, ...] = parameter((64, 64, 64, 64, 64, 8, 8, 64), "Each port's width in bytes", (8, 64))
    ecc: bool = parameter(False, "Correct one flipped bit and detect two in every 8 bytes")
    access: tuple[str, ...] = parameter(
        ("all",), "What each port may do; the last holds for the rest", ACCESSES
    )
    buffered: tuple[bool, ...] = parameter(
        (True,), "Whether each port's responses can be stalled; the last holds for the rest"
    )
    output_register: bool = parameter(False, "Register each bank's read data, for one more cycle of latency")

    @classmethod
    def of_ports(cls, ports: Sequence[SramPort], *, size: int, banks: int, ecc: bool = False) -> Self:
        return cls(
            size=size,
            banks=banks,
            ecc=ecc,
            ports=tuple(port.width for port in ports),
            access=tuple(port.access for port in ports),
            buffered=tuple(port.buffered for port in ports),
        )

    def check(self) -> None:
        check_stripes("size", self.size, self.banks)
        if not 1 <= len(self.ports) <= 12:
            raise ConfigError(f"ports must list 1 to 12 widths, not {len(self.ports)}")
        for name, values in (("access", self.access), ("buffered", self.buffered)):
            if not 1 <= len(values) <= len(self.ports):
                raise ConfigError(f"{name} must list 1 to {len(self.ports)} values, not {len(values)}")
        if not any(port.reads for port in self.each_port) or not any(port.writes for port in self.each_port):
            raise ConfigError(f"access must let some port read and some port write, not {spell(self.access)}")

    @property
    def each_port(self) -> list[SramPort]:
        return [
            SramPort(width, self.access[: number + 1][-1], self.buffered[: number + 1][-1])
            for number, width in enumerate(self.ports)
        ]

    @property
    def latency(self) -> int:
        """Cycles from a request's handshake to its response."""
        return 2 if self.output_register else 1

    @property
    def rows(self) -> int:
        """Lines in one bank."""
        return self.size // (self.banks * LINE_BYTES)
