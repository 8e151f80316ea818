"""The parameters of routers, and of the links between them."""

from dataclasses import dataclass

from .base import Config, ConfigError, parameter


@dataclass(frozen=True, kw_only=True)
class RouterConfig(Config):
    """`router`: one router of a 2D mesh. A class is a message class, with its own virtual channel."""

    data_bytes: int = parameter(64, "Bytes of data in a flit", range(1, 129))
    header_bits: int = parameter(64, "Bits that a flit carries beside its data, for the nodes", range(1, 257))
    classes: int = parameter(2, "Classes, each with its own slots: 0 requests, 1 responses", (1, 2, 4))
    slots: int = parameter(8, "Flits that an input holds in each class", range(1, 33))
    read_ports: int = parameter(2, "Flits that can leave one input in a cycle", (1, 2))
    link_delay: int = parameter(0, "Extra cycles on a link between routers, each way", range(16))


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


@dataclass(frozen=True, kw_only=True)
class LongLinkConfig(Config):
    """A link between dies. A latency and a bandwidth stand in for its SerDes."""

    link_latency: int = parameter(200, "Cycles along a link between dies, each way", range(1, 1025))
    link_bytes_per_cycle: int = parameter(
        50, "Bytes of data that the link carries a cycle, each way", range(1, 129)
    )


@dataclass(frozen=True, kw_only=True)
class LinkBridgeConfig(LongLinkConfig):
    """`link_bridge`: one end of a link between dies. Its flits are those of the router that it joins."""

    data_bytes: int = parameter(64, "Bytes of data in a flit", range(1, 129))
    header_bits: int = parameter(64, "Bits that a flit carries beside its data, for the nodes", range(1, 257))
    classes: int = parameter(2, "Classes, each with its own buffers", (1, 2, 4))
    slots: int = parameter(8, "Flits that a router input holds in each class", range(1, 33))

    @property
    def flits_per_cycle(self) -> float:
        """The link's peak rate, each way."""
        return min(1, self.link_bytes_per_cycle / self.data_bytes)

    @property
    def depth(self) -> int:
        """The flits that it buffers for each class: those sent in a credit's round trip, and a few more."""
        return 2 * (int((self.link_latency + 2) * self.flits_per_cycle) + 2)
