"""The parameters of routers, and of the links between them."""

from dataclasses import dataclass
from typing import NamedTuple

from .base import Config, ConfigError, parameter


class Slots(NamedTuple):
    """The buffer at the end of a link, for which its sender counts credits.

    A virtual channel may send while it has fewer than `reserved` flits there, or while the flits that all
    the channels have beyond that are fewer than `shared`. So no channel ever waits for another's flits.
    """

    reserved: int
    """Slots that are kept for each virtual channel."""
    shared: int = 0
    """Further slots, which any channel may take."""

    @property
    def most(self) -> int:
        """The flits that one channel can have there."""
        return self.reserved + self.shared

    def total(self, channels: int) -> int:
        """The flits that it can hold in all."""
        return channels * self.reserved + self.shared


SLOTS_MEANING = "Flits that a router input holds in each class, or 0 for a pool that the classes share"
NODE_SHARED_SLOTS = 3
"""The default `shared_slots`. One class can then keep a link busy, even into a `table_router`."""


@dataclass(frozen=True, kw_only=True)
class BufferConfig(Config):
    """The buffer at each end of a link between routers. Both ends must agree on it."""

    slots: int = parameter(8, SLOTS_MEANING, range(33))
    shared_slots: int = parameter(
        NODE_SHARED_SLOTS, "With slots=0: the pool's slots, beyond one reserved for each class", range(1, 32)
    )

    @property
    def link_slots(self) -> Slots:
        """The buffer of a link between routers."""
        return Slots(self.slots) if self.slots else Slots(1, self.shared_slots)


@dataclass(frozen=True, kw_only=True)
class RouterConfig(BufferConfig):
    """`router`: one router of a 2D mesh. A class is a message class, with its own virtual channel."""

    data_bytes: int = parameter(64, "Bytes of data in a flit", range(1, 129))
    header_bits: int = parameter(64, "Bits that a flit carries beside its data, for the nodes", range(1, 257))
    classes: int = parameter(2, "Classes, each a virtual channel: 0 requests, 1 responses", (1, 2, 4))
    read_ports: int = parameter(2, "Flits that can leave one input in a cycle", (1, 2))
    link_delay: int = parameter(0, "Extra cycles on a link between routers, each way", range(16))

    _INJECTION_ROUND_TRIP = 6
    """The cycles until a D1's DMA can spend a credit again. It spends one three cycles before it sends."""
    _EJECTION_SLOTS = 6
    """Three keep the link busy. The rest ride out the cycles in which a D1's DMA loses its bank."""

    @property
    def injection_slots(self) -> Slots:
        """The buffer of `local_in`. A pool there is just enough for a flit a cycle."""
        return Slots(self.slots) if self.slots else Slots(1, self._INJECTION_ROUND_TRIP - 1)

    @property
    def ejection_slots(self) -> Slots:
        """The node's buffer, at the end of `local_out`. Its classes never share slots."""
        return Slots(self.slots or self._EJECTION_SLOTS)


@dataclass(frozen=True, kw_only=True)
class MeshConfig(RouterConfig):
    """`mesh`: a rectangle of routers."""

    columns: int = parameter(2, "Routers from west to east", range(1, 33))
    rows: int = parameter(2, "Routers from north to south", range(1, 33))

    @property
    def router(self) -> RouterConfig:
        """Each router's configuration."""
        return self.part(RouterConfig)


WIDEST_SYSTEM, TALLEST_SYSTEM = 255, 254
"""The largest system, in nodes. A coordinate is a byte, and a host takes one more row."""


@dataclass(frozen=True, kw_only=True)
class TableConfig(Config):
    """The size of a routing table: the nodes of one die, and the dies of a system."""

    die_columns: int = parameter(18, "Nodes of a die from west to east", range(1, 33))
    die_rows: int = parameter(20, "Nodes of a die from north to south", range(1, 33))
    dies_across: int = parameter(5, "Dies that a routing table can name, from west to east", range(1, 17))
    dies_down: int = parameter(5, "Dies that a routing table can name, from north to south", range(1, 17))

    def check(self) -> None:
        for names, nodes, most in (
            ("die_columns × dies_across", self.die_columns * self.dies_across, WIDEST_SYSTEM),
            ("die_rows × dies_down", self.die_rows * self.dies_down, TALLEST_SYSTEM),
        ):
            if nodes > most:
                raise ConfigError(f"{names} must be at most {most}, not {nodes}")


@dataclass(frozen=True, kw_only=True)
class TableRouterConfig(TableConfig, RouterConfig):
    """`table_router`: a router that takes its routes from a table."""

    _INJECTION_ROUND_TRIP = 7


@dataclass(frozen=True, kw_only=True)
class LongLinkConfig(Config):
    """A link between dies. A latency and a bandwidth stand in for its SerDes."""

    link_latency: int = parameter(200, "Cycles along a link between dies, each way", range(1, 1025))
    link_bytes_per_cycle: int = parameter(
        50, "Bytes of data that the link carries a cycle, each way", range(1, 129)
    )


@dataclass(frozen=True, kw_only=True)
class LinkBridgeConfig(LongLinkConfig, BufferConfig):
    """`link_bridge`: one end of a link between dies. Its flits are those of the router that it joins."""

    data_bytes: int = parameter(64, "Bytes of data in a flit", range(1, 129))
    header_bits: int = parameter(64, "Bits that a flit carries beside its data, for the nodes", range(1, 257))
    classes: int = parameter(2, "Classes, each with its own buffers", (1, 2, 4))

    @property
    def flits_per_cycle(self) -> float:
        """The link's peak rate, each way."""
        return min(1, self.link_bytes_per_cycle / self.data_bytes)

    @property
    def depth(self) -> int:
        """The flits that it buffers for each class: those sent in a credit's round trip, and a few more."""
        return 2 * (int((self.link_latency + 2) * self.flits_per_cycle) + 2)
