"""The `d1_die` block: nodes in rows and columns, with a link bridge at every link that leaves the die."""

from collections.abc import Iterator
from itertools import pairwise, product
from typing import Any

from amaranth import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..common.shared import shared
from ..config import DieConfig, DieNodeConfig
from ..noc.link.bridge import LinkBridge
from ..noc.link.flit import COORDINATE
from .node import Node
from .node_ports import node_members


def edges(config: DieConfig) -> Iterator[str]:
    """The names of the links that leave a die, such as `east_3`, which is in row 3."""
    for side in ("east", "west", "south", "north"):
        count = config.die_rows if side in ("east", "west") else config.die_columns
        yield from (f"{side}_{number}" for number in range(count))


def _members(config: DieNodeConfig, links: list[str], nodes: int) -> dict[str, wiring.Member]:
    """What a die and a row of it both have."""
    node = node_members(config)
    return {
        **{name: node[name] for name in ("x", "y", "columns", "rows", "table")},
        "table_for": In(COORDINATE),
        "cores_off": In(nodes),
        **{f"{link}_{end}": node[f"east_{end}"] for link in links for end in ("in", "out")},
        "idle": Out(1),
    }


def _end(part: Any, link: str) -> tuple[Any, Any]:
    return getattr(part, f"{link}_in"), getattr(part, f"{link}_out")


def _join(m: Module, one: tuple[Any, Any], other: tuple[Any, Any]) -> None:
    wiring.connect(m, one[1], other[0])
    wiring.connect(m, other[1], one[0])


def _show(m: Module, outer: tuple[Any, Any], inner: tuple[Any, Any]) -> None:
    for ours, theirs in zip(outer, inner, strict=True):
        wiring.connect(m, wiring.flipped(ours), theirs)


class Row(wiring.Component):
    """One row of a die's nodes, of which the first is at `x`, `y`."""

    x: Signal
    y: Signal
    table: Any
    table_for: Any
    cores_off: Signal
    idle: Signal

    def __init__(self, config: DieNodeConfig) -> None:
        self._config, count = config, config.die_columns
        links = ["east", "west", *(f"{side}_{x}" for side in ("south", "north") for x in range(count))]
        super().__init__(_members(config, links, count) | {"now": node_members(config)["now"]})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        nodes: list[Any] = [Node(self._config) for _ in range(self._config.die_columns)]
        for x, node in enumerate(nodes):
            m.submodules[f"node_{x}"] = shared(node)
            m.d.comb += [
                *(getattr(node, name).eq(getattr(self, name)) for name in ("y", "columns", "rows", "now")),
                node.x.eq(self.x + x),
                node.core_off.eq(self.cores_off[x]),
                node.table.valid.eq(self.table.valid & (self.table_for.as_value() == Cat(node.x, node.y))),
                node.table.payload.eq(self.table.payload),
            ]
            for side in ("south", "north"):
                _show(m, _end(self, f"{side}_{x}"), _end(node, side))
        for west, east in pairwise(nodes):
            _join(m, _end(west, "east"), _end(east, "west"))
        _show(m, _end(self, "west"), _end(nodes[0], "west"))
        _show(m, _end(self, "east"), _end(nodes[-1], "east"))
        m.d.comb += self.idle.eq(Cat(node.idle for node in nodes).all())
        return m


class Die(wiring.Component):
    """A D1 die: a mesh of nodes with routing tables, and a link bridge at each link that leaves it.

    Its first node is at `x`, `y`, in a system of `columns` × `rows`. A host reaches the nodes by the links.
    """

    x: Signal
    y: Signal
    table: Any
    table_for: Any
    cores_off: Signal
    idle: Signal

    def __init__(self, config: DieConfig) -> None:
        self._config = config
        super().__init__(_members(config, list(edges(config)), config.die_columns * config.die_rows))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config, width = self._config, self._config.die_columns
        rows: list[Any] = [Row(config.node) for _ in range(config.die_rows)]
        now = Signal.like(rows[0].now)
        m.d.sync += now.eq(now + 1)
        off = self.cores_off | sum(1 << y * width + x for x, y in config.spare_places)
        for y, row in enumerate(rows):
            m.submodules[f"row_{y}"] = shared(row)
            m.d.comb += [
                *(
                    getattr(row, name).eq(getattr(self, name))
                    for name in ("x", "columns", "rows", "table_for")
                ),
                row.y.eq(self.y + y),
                row.now.eq(now),
                row.cores_off.eq(off.word_select(y, width)),
                row.table.valid.eq(self.table.valid),
                row.table.payload.eq(self.table.payload),
            ]
        for (north, south), x in product(pairwise(rows), range(width)):
            _join(m, _end(north, f"south_{x}"), _end(south, f"north_{x}"))
        bridges = [self._bridge(m, edge, rows) for edge in edges(config)]
        m.d.comb += self.idle.eq(Cat(part.idle for part in (*rows, *bridges)).all())
        return m

    def _bridge(self, m: Module, edge: str, rows: list[Row]) -> LinkBridge:
        side, number = edge.split("_")
        row, link = {"south": (-1, edge), "north": (0, edge)}.get(side, (int(number), side))
        bridge = LinkBridge(self._config.link)
        m.submodules[edge] = shared(bridge)
        _join(m, _end(rows[row], link), _end(bridge, "near"))
        _show(m, _end(self, edge), _end(bridge, "far"))
        return bridge
