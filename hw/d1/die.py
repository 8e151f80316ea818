"""The `d1_die` block: nodes in rows and columns, with a link bridge at every link that leaves the die."""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

from amaranth import Cat, Module, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..common.shared import shared
from ..config import DieConfig, DieNodeConfig
from ..noc.link.bridge import LinkBridge
from ..noc.link.flit import COORDINATE, LinkInterface
from .node import Node
from .node_ports import node_members


def edges(config: DieConfig) -> Iterator[str]:
    """The names of the links that leave a die, such as `east_3`, which is in row 3."""
    for side in ("east", "west", "south", "north"):
        count = config.die_rows if side in ("east", "west") else config.die_columns
        yield from (f"{side}_{number}" for number in range(count))


class _Duplex(NamedTuple):
    """Both directions of a link, at one of its ends."""

    incoming: LinkInterface
    outgoing: LinkInterface


def _duplex(part: wiring.Component, name: str) -> _Duplex:
    """A part's ports `<name>_in` and `<name>_out`."""
    return _Duplex(getattr(part, f"{name}_in"), getattr(part, f"{name}_out"))


def _join(m: Module, one: _Duplex, other: _Duplex) -> None:
    """Connects two neighbours."""
    wiring.connect(m, one.outgoing, other.incoming)
    wiring.connect(m, other.outgoing, one.incoming)


def _expose(m: Module, outer: _Duplex, inner: _Duplex) -> None:
    """Makes a part's link one of its parent's."""
    wiring.connect(m, wiring.flipped(outer.incoming), inner.incoming)
    wiring.connect(m, wiring.flipped(outer.outgoing), inner.outgoing)


class _NodeArray(wiring.Component):
    """The ports that a die and a row of it both have. Each of `links` is `<link>_in` and `<link>_out`."""

    x: Signal
    """The column of its first node, in the whole system."""
    y: Signal
    """The row of its first node."""
    columns: Signal
    """The system's width, in nodes."""
    rows: Signal
    """The system's height."""
    table: stream.Interface
    """Writes to a routing table, as `TableRouter` takes them."""
    table_for: data.View
    """The `COORDINATE`, in the system, of the router that is written."""
    cores_off: Signal
    """A bit for each node, row by row, that routes but does not compute."""
    idle: Signal
    """Every part of it is idle."""

    def __init__(self, config: DieNodeConfig, *, links: list[str], nodes: int, **more: wiring.Member) -> None:
        node = node_members(config)
        link_ports = {}
        for link in links:
            link_ports[f"{link}_in"] = node["east_in"]
            link_ports[f"{link}_out"] = node["east_out"]
        super().__init__(
            {
                **{name: node[name] for name in ("x", "y", "columns", "rows", "table")},
                "table_for": In(COORDINATE),
                "cores_off": In(nodes),
                **link_ports,
                "idle": Out(1),
                **more,
            }
        )


class Row(_NodeArray):
    """One row of a die's nodes, of which the first is at `x`, `y`.

    It is a module of its own so that it is converted to Verilog only once. Its links are `east`, `west`,
    and each node's `south_<n>` and `north_<n>`.
    """

    now: Signal
    """The die's cycle count."""

    def __init__(self, config: DieNodeConfig) -> None:
        self._config = config
        count = config.die_columns
        south = [f"south_{x}" for x in range(count)]
        north = [f"north_{x}" for x in range(count)]
        now = node_members(config)["now"]
        super().__init__(config, links=["east", "west", *south, *north], nodes=count, now=now)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        nodes = [Node(self._config) for _ in range(self._config.die_columns)]
        for x, node in enumerate(nodes):
            m.submodules[f"node_{x}"] = shared(node)
            # A write to a table is broadcast, and each node decodes its own address.
            addressed = self.table_for.as_value() == Cat(node.x, node.y)
            m.d.comb += [
                node.x.eq(self.x + x),
                node.y.eq(self.y),
                node.columns.eq(self.columns),
                node.rows.eq(self.rows),
                node.now.eq(self.now),
                node.core_off.eq(self.cores_off[x]),
                node.table.valid.eq(self.table.valid & addressed),
                node.table.payload.eq(self.table.payload),
            ]
            for side in ("south", "north"):
                _expose(m, _duplex(self, f"{side}_{x}"), _duplex(node, side))
        for west, east in pairwise(nodes):
            _join(m, _duplex(west, "east"), _duplex(east, "west"))
        _expose(m, _duplex(self, "west"), _duplex(nodes[0], "west"))
        _expose(m, _duplex(self, "east"), _duplex(nodes[-1], "east"))
        m.d.comb += self.idle.eq(Cat(node.idle for node in nodes).all())
        return m


class Die(_NodeArray):
    """A D1 die: a mesh of nodes with routing tables, and a link bridge at each link that leaves it.

    Its first node is at `x`, `y`, in a system of `columns` × `rows`. Its links are the bridges' far ones,
    which `edges` names. A host reaches the nodes by those links, and their control registers.
    """

    def __init__(self, config: DieConfig) -> None:
        self._config = config
        super().__init__(config, links=list(edges(config)), nodes=config.die_columns * config.die_rows)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        width = config.die_columns
        rows = [Row(config.node) for _ in range(config.die_rows)]
        # Each die counts from its own reset, so all the dies of a system must be reset together.
        now = Signal.like(rows[0].now)
        m.d.sync += now.eq(now + 1)
        spares = sum(1 << (y * width + x) for x, y in config.spare_places)
        cores_off = self.cores_off | spares

        for y, row in enumerate(rows):
            m.submodules[f"row_{y}"] = shared(row)
            m.d.comb += [
                row.x.eq(self.x),
                row.y.eq(self.y + y),
                row.columns.eq(self.columns),
                row.rows.eq(self.rows),
                row.now.eq(now),
                row.cores_off.eq(cores_off.word_select(y, width)),
                row.table_for.eq(self.table_for),
                row.table.valid.eq(self.table.valid),
                row.table.payload.eq(self.table.payload),
            ]
        for north, south in pairwise(rows):
            for x in range(width):
                _join(m, _duplex(north, f"south_{x}"), _duplex(south, f"north_{x}"))
        bridges = [self._add_bridge(m, edge, rows) for edge in edges(config)]
        m.d.comb += self.idle.eq(Cat(part.idle for part in (*rows, *bridges)).all())
        return m

    def _add_bridge(self, m: Module, edge: str, rows: list[Row]) -> LinkBridge:
        """Puts a bridge between the die's link `edge` and the row that it leaves from."""
        side, number = edge.split("_")
        if side == "north":
            inner = _duplex(rows[0], edge)
        elif side == "south":
            inner = _duplex(rows[-1], edge)
        else:
            inner = _duplex(rows[int(number)], side)
        bridge = LinkBridge(self._config.link)
        m.submodules[edge] = shared(bridge)
        _join(m, inner, _duplex(bridge, "near"))
        _expose(m, _duplex(self, edge), _duplex(bridge, "far"))
        return bridge
