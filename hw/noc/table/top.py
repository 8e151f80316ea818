"""The `table_router` block: a router with a programmable routing table, for fault-tolerant routing."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import Out

from ...common.shared import shared
from ...config import TableConfig, TableRouterConfig
from ..link.flit import LinkInterface
from ..router.switch import Switch
from ..router.top import InputStage, Route, Router, router_flit
from ..router.xy_routing import EXITS, allowed_outputs
from ..topology import Direction
from .lookup import MODE, RoutingTable, table_entry, table_members

LOCAL, EAST, WEST, SOUTH, NORTH = Direction

_BY_XY = data.StructLayout({"outputs": len(Direction), "outside": 1, "astray": 1, "unicast": 1})
"""A flit's `Route` by XY routing, and whether it is for one node."""


class TableRouter(Router):
    """A mesh router with a routing table, by die and then by node.

    Until the table is enabled it routes as `Router` does. Then every flit waits a cycle at its input, a
    unicast goes where the table says, and a multicast still goes by XY. The hardware allows any turn but a
    U-turn, so it is up to the table's author to avoid deadlock.
    """

    table: stream.Interface
    """Writes to the table, of `write_layout`. Write only while the network is idle."""
    core_off: Signal
    """The node does not compute: `local_in` is ignored, and nothing goes to `local_out`. Hold it steady."""
    mode: data.View
    """The table's `MODE`, as last written."""

    # A detour needs the turns from a column into a row, which XY routing forbids.
    exits = EXITS | {
        SOUTH: ((NORTH,), (LOCAL, EAST, WEST)),
        NORTH: ((SOUTH,), (LOCAL, EAST, WEST)),
    }

    routed = ("dest", "skip_source")

    def __init__(self, config: TableRouterConfig) -> None:
        self._table_config = config.part(TableConfig)
        super().__init__(config, table_members(config) | {"mode": Out(MODE)})

    def _input_stage(self, m: Module, switch: Switch) -> InputStage:
        """Puts a pipeline stage for the lookup between each input link and the switch."""
        table = RoutingTable(self._table_config)
        m.submodules.routing_table = shared(table)
        wiring.connect(m, wiring.flipped(self.table), table.write)
        m.d.comb += self.mode.eq(table.mode)

        held_valid = Signal(len(Direction))
        m.d.sync += held_valid.eq(table.lookup)
        routes = []
        for side, to_switch in zip(Direction, switch.i, strict=True):
            xy = self._look_up(m, side, to_switch, table, held_valid[side])
            routes.append(self._route(m, side, to_switch.flit.payload, xy, table.entry[side]))
        return InputStage(routes, empty=switch.idle & ~held_valid.any())

    def _look_up(
        self, m: Module, side: Direction, to_switch: LinkInterface, table: RoutingTable, held_valid: Value
    ) -> data.View:
        """Holds a flit for the cycle of its lookup, or bypasses that register while the table is disabled.

        A lookup does not fit in the cycle in which the flit crosses the router before this one. XY routing
        does, so its result is held too. Returns that `_BY_XY`, for the flit that is entering the switch.
        """
        link = self.link_in(side)
        layout = router_flit(self._config)
        arrives = (link.flit.valid & ~self.core_off) if side == LOCAL else link.flit.valid
        flit = Signal(layout, name=f"{side.label}_flit")
        held = Signal(layout, name=f"{side.label}_held", reset_less=True)
        m.d.comb += flit.eq(link.flit.payload)
        self._stamp(m, side, flit)
        # The stage never stalls, so credits pass it by.
        wiring.connect(m, to_switch.credit, wiring.flipped(link.credit))
        m.d.comb += [
            table.lookup[side].eq(arrives & self.mode.enabled),
            table.dest[side].eq(Cat(flit.dest.x0, flit.dest.y0)),
            to_switch.flit.valid.eq(Mux(self.mode.enabled, held_valid, arrives)),
            to_switch.flit.payload.eq(Mux(self.mode.enabled, held, flit)),
        ]

        arriving_xy = Signal(_BY_XY, name=f"{side.label}_arriving_xy")
        held_xy = Signal(_BY_XY, name=f"{side.label}_held_xy", reset_less=True)
        xy = Signal(_BY_XY, name=f"{side.label}_xy")
        unicast = (flit.dest.x0 == flit.dest.x1) & (flit.dest.y0 == flit.dest.y1)
        m.d.comb += [
            arriving_xy.eq(Cat(*self._route_xy(m, side, flit), unicast)),
            xy.eq(Mux(self.mode.enabled, held_xy, arriving_xy)),
        ]
        with m.If(table.lookup[side]):
            m.d.sync += [held.eq(flit), held_xy.eq(arriving_xy)]
        return xy

    def _route(self, m: Module, side: Direction, flit: data.View, xy: data.View, entry: Value) -> Route:
        """Chooses between the table's `entry` and `xy`, for the flit that is entering the switch."""
        use_table = Signal(name=f"{side.label}_use_table")
        to_skipped_source = Signal(name=f"{side.label}_to_skipped_source")
        unroutable = Signal(name=f"{side.label}_unroutable")
        table_outputs = Signal(len(Direction), name=f"{side.label}_table_outputs")
        wanted = Signal(len(Direction), name=f"{side.label}_wanted")
        outputs = Signal(len(Direction), name=f"{side.label}_outputs")

        allowed = allowed_outputs(self.exits, side)
        decoded = [(entry == table_entry(output)) if output in allowed else 0 for output in Direction]
        m.d.comb += [
            use_table.eq(self.mode.enabled & xy.unicast),
            table_outputs.eq(Cat(decoded)),
            to_skipped_source.eq((flit.skip_source & table_outputs[LOCAL]) if side == LOCAL else 0),
            wanted.eq(Mux(use_table, Mux(xy.outside | to_skipped_source, 0, table_outputs), xy.outputs)),
            outputs.eq(wanted),
            outputs[LOCAL].eq(wanted[LOCAL] & ~self.core_off),
            # With `skip_source` a unicast is one copy of a multicast, which may well cover a dead node.
            unroutable.eq(xy.unicast & ~flit.skip_source & ~xy.outside & ~outputs.any()),
        ]
        return Route(outputs, xy.outside, astray=unroutable | (xy.astray & ~use_table))
