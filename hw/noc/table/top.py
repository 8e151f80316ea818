"""The `table_router` block: a router that can be told the way round dead parts."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import Out

from ...common.shared import shared
from ...config import TableConfig, TableRouterConfig
from ..router.switch import Switch
from ..router.top import Router, Routing, router_flit
from ..router.xy_routing import EXITS
from ..topology import Direction
from .lookup import MODE, RoutingTable, table_members

LOCAL, EAST, WEST, SOUTH, NORTH = Direction


class TableRouter(Router):
    """A mesh router with a routing table, by die and then by node.

    Until the table is enabled it routes as `Router` does. Then every flit waits a cycle at its input, a
    unicast goes where the table says, and a multicast still goes by XY.
    """

    table: Any
    core_off: Signal
    mode: data.View

    exits = EXITS | {SOUTH: ((NORTH,), (LOCAL, EAST, WEST)), NORTH: ((SOUTH,), (LOCAL, EAST, WEST))}

    def __init__(self, config: TableRouterConfig) -> None:
        self._sizes = config.part(TableConfig)
        super().__init__(config, table_members(config) | {"mode": Out(MODE)})

    def _enter_all(self, m: Module, switch: Switch) -> tuple[list[Routing], Value]:
        table = RoutingTable(self._sizes)
        m.submodules.routes = shared(table)
        wiring.connect(m, wiring.flipped(self.table), table.write)
        m.d.comb += self.mode.eq(table.mode)
        waiting = Signal(len(Direction))
        m.d.sync += waiting.eq(table.look)
        for side in Direction:
            self._hold(m, side, switch.i[side], table, waiting[side])
        routings = [
            self._route(m, side, switch.i[side].flit.payload, table.entry[side]) for side in Direction
        ]
        return routings, switch.idle & ~waiting.any()

    def _hold(self, m: Module, side: Direction, inner: Any, table: RoutingTable, waiting: Value) -> None:
        """A lookup does not fit in the cycle in which its flit crosses the last router."""
        link, layout = self.link_in(side), router_flit(self._config)
        arrives = link.flit.valid & ~self.core_off if side == LOCAL else link.flit.valid
        flit = Signal(layout, name=f"{side.label}_flit")
        held = Signal(layout, name=f"{side.label}_held", reset_less=True)
        m.d.comb += flit.eq(link.flit.payload)
        self._stamp(m, side, flit)
        wiring.connect(m, inner.credit, wiring.flipped(link.credit))
        m.d.comb += [
            table.look[side].eq(arrives & self.mode.enabled),
            table.place[side].eq(Cat(flit.dest.x0, flit.dest.y0)),
            inner.flit.valid.eq(Mux(self.mode.enabled, waiting, arrives)),
            inner.flit.payload.eq(Mux(self.mode.enabled, held, flit)),
        ]
        with m.If(table.look[side]):
            m.d.sync += held.eq(flit)

    def _route(self, m: Module, side: Direction, flit: Any, entry: Value) -> Routing:
        xy, dest = self._by_xy(m, side, flit), flit.dest
        unicast, by_table, to_sender, lost = (
            Signal(name=f"{side.label}_{name}") for name in ("unicast", "by_table", "to_sender", "lost")
        )
        listed, wanted, outputs = (
            Signal(len(Direction), name=f"{side.label}_{name}") for name in ("listed", "wanted", "outputs")
        )
        exits = [exit for group in self.exits[side] for exit in group]
        m.d.comb += [
            unicast.eq((dest.x0 == dest.x1) & (dest.y0 == dest.y1)),
            by_table.eq(self.mode.enabled & unicast),
            listed.eq(Cat(entry == 1 + exit if exit in exits else 0 for exit in Direction)),
            to_sender.eq(flit.skip_source & listed[LOCAL] if side == LOCAL else 0),
            wanted.eq(Mux(by_table, Mux(xy.outside | to_sender, 0, listed), xy.outputs)),
            outputs.eq(wanted),
            outputs[LOCAL].eq(wanted[LOCAL] & ~self.core_off),
            # With `skip_source` a unicast is one copy of a multicast, which may well cover a dead node.
            lost.eq(unicast & ~flit.skip_source & ~xy.outside & ~outputs.any()),
        ]
        return Routing(outputs, xy.outside, lost | xy.astray & ~by_table)
