"""The `tensix_core` block: five processors, L1, both NoCs, the circular buffers and the tile engine."""

from collections.abc import Sequence
from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.fifo import SyncFIFO

from ...common.forward import forward
from ...common.shared import shared
from ...config import TensixCoreConfig
from ..circular_buffer.ports import Need
from ..circular_buffer.top import CircularBuffers
from ..faults import Cause
from ..isa import DATA_MOVERS, Processor
from ..noc.top import TensixNoc
from ..torus.router import LINK_PORTS, PLACE_PORTS, TorusNode
from .control import SetupPort
from .dataflow import NocCalls
from .engine import TileEngine
from .incidents import Incidents, Slot
from .ports import core_ports
from .processor import ProcessorUnit, share_port
from .summary import summarise

FETCH_PORT, DATA_PORT, HOST_PORT = range(3, 6)
"""Of L1, after the tile engine's."""


class TensixCore(TorusNode):
    """A Tensix core: five processors, the tile engine, the circular buffers, L1 and both NoCs.

    No output depends combinationally on an input. While `idle`, no state changes until an input does.
    """

    start: Signal
    tolerate: Signal
    host: Any
    fault: Any
    incident: Any
    event: Any
    stored: Any
    activity: Any
    status: Any
    buffer_wait: Any
    noc_wait: Any
    math_needs: Any
    levels: Any
    idle: Signal

    def __init__(self, config: TensixCoreConfig) -> None:
        self._config = config
        self.probes: dict[str, Any] = {}
        super().__init__(core_ports(config.buffers), hop_cycles=config.hop_cycles)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        noc, buffers = TensixNoc(config.noc), CircularBuffers(config.circular_buffer)
        m.submodules.noc, m.submodules.buffers = shared(noc), shared(buffers)
        m.submodules.engine = engine = TileEngine(config)
        movers = [NocCalls(processor) for processor in DATA_MOVERS]
        services = {number: {"noc": mover} for number, mover in zip(DATA_MOVERS, movers, strict=True)}
        units = [ProcessorUnit(config, number, (services | engine.services)[number]) for number in Processor]
        for number, unit in zip(Processor, units, strict=True):
            m.submodules[f"{number.name.lower()}_processor"] = unit
            wiring.connect(m, unit.event, wiring.flipped(self.event[number]))
            m.d.comb += [
                unit.start.eq(self.start[number]),
                unit.tolerate.eq(self.tolerate),
                unit.control.now.eq(self.now),
                unit.control.place.eq(Cat(self.x, self.y)),
                unit.control.engine_busy.eq(engine.unfinished[number]),
                unit.buffers.tiles_busy.eq(engine.using_l1[number]),
                self.status[number].eq(unit.status),
            ]
        for number, stored in zip(DATA_MOVERS, self.stored, strict=True):
            wiring.connect(m, units[number].stored, wiring.flipped(stored))
        wiring.connect(m, engine.activity, wiring.flipped(self.activity))
        self._join_noc(m, noc, movers, units)
        idle = [
            *(part.idle for part in (noc, buffers, engine, *units)),
            self._join_l1(m, noc, engine, units),
            self._join_buffers(m, buffers, noc, units),
            self._report(m, noc, buffers, movers, units),
        ]
        m.d.comb += [self.math_needs.eq(engine.needs), self.idle.eq(Cat(idle).all())]
        self.probes["summary"] = summarise(m, self, waiting=[unit.waiting for unit in units])
        return m

    def _join_noc(
        self, m: Module, noc: TensixNoc, movers: Sequence[NocCalls], units: Sequence[ProcessorUnit]
    ) -> None:
        forward(m, PLACE_PORTS | LINK_PORTS, outer=self, inner=noc)
        for number, mover in enumerate(movers):
            wiring.connect(m, mover.client, noc.client(number))
            m.d.comb += [
                mover.dests.eq(units[number].control.dests),
                mover.fault.eq(noc.fault),
                mover.warning.eq(noc.warning),
                self.noc_wait[number].eq(noc.client(number).wait),
            ]
        # The NoC shows one warning a cycle, so the two never send it commands together.
        m.d.comb += movers[1].yields.eq(movers[0].client.command.valid)

    def _join_l1(
        self, m: Module, noc: TensixNoc, engine: TileEngine, units: Sequence[ProcessorUnit]
    ) -> Value:
        """Returns whether no request is on its way."""
        for number, port in enumerate(engine.l1):
            wiring.connect(m, port, noc.l1_port(number))
        m.submodules.fetches = fetches = share_port(
            m, [unit.fetch for unit in units], noc.l1_port(FETCH_PORT), fields=("address",)
        )
        m.submodules.accesses = accesses = share_port(
            m, [unit.data for unit in units], noc.l1_port(DATA_PORT), fields=("op", "address", "mask", "data")
        )
        # L1's `ready` depends on the request, so the host's go through a queue.
        request, port = self.host.request, noc.l1_port(HOST_PORT)
        m.submodules.host_queue = queue = SyncFIFO(width=len(Value.cast(request.payload)), depth=2)
        response = self.host.response
        m.d.comb += [
            response.valid.eq(port.response.valid),
            # The port's queue has no reset, so its payload is unknown until the first response.
            response.payload.eq(Mux(port.response.valid, port.response.payload, 0)),
            port.response.ready.eq(response.ready),
            queue.w_en.eq(request.valid),
            queue.w_data.eq(request.payload),
            request.ready.eq(queue.w_rdy),
            port.request.valid.eq(queue.r_rdy),
            port.request.payload.eq(queue.r_data),
            queue.r_en.eq(port.request.ready),
        ]
        return fetches.idle & accesses.idle

    def _join_buffers(self, m: Module, buffers: Any, noc: TensixNoc, units: Sequence[ProcessorUnit]) -> Value:
        """Returns whether no setup is under way."""
        m.submodules.setups = setups = SetupPort()
        wiring.connect(m, setups.setup, buffers.setup)
        wiring.connect(m, noc.transfers, buffers.transfers)
        for number, unit in enumerate(units):
            wiring.connect(m, unit.setup.port, setups.users[number])
            wiring.connect(m, unit.buffers.command, buffers.command[number])
            wiring.connect(m, buffers.response[number], unit.buffers.response)
            m.d.comb += [
                unit.buffers.asleep.eq(buffers.waits[number].need != Need.NOTHING),
                self.buffer_wait[number].eq(buffers.waits[number]),
            ]
        m.d.comb += [ours.eq(theirs) for ours, theirs in zip(self.levels, buffers.levels, strict=True)]
        m.d.comb += setups.bad.eq(buffers.warnings[Cause.BAD_BUFFER.value])
        return setups.idle

    def _report(
        self, m: Module, noc: Any, buffers: Any, movers: Sequence[NocCalls], units: Sequence[ProcessorUnit]
    ) -> Value:
        """Gathers the incidents, and returns whether there is none left to report.

        Both blocks are cleared in every cycle, so each report of theirs shows for one. Those that a call owns
        come through its processor. Two causes act the same whether tolerated or not, and are put where no
        other can hide them: BAD_BUFFER in its bit of `warnings`, and TRANSFER_LEAVES_BUFFER among the faults.
        """
        leaves, bad = (1 << cause.value for cause in (Cause.TRANSFER_LEAVES_BUFFER, Cause.BAD_BUFFER))
        m.d.comb += [noc.tolerate.eq(self.tolerate), buffers.tolerate.eq(self.tolerate & ~leaves | bad)]
        m.d.comb += [noc.fault_clear.eq(1), buffers.fault_clear.eq(1)]
        late = {
            "noc_fault": (noc.fault, ~Cat(mover.owns_fault for mover in movers).any()),
            "noc_warning": (noc.warning, ~Cat(mover.owns_warning for mover in movers).any()),
            "transfer": (buffers.fault, buffers.fault.cause == Cause.TRANSFER_LEAVES_BUFFER),
        }
        reports = []
        for name, (report, wanted) in late.items():
            m.submodules[f"late_{name}"] = slot = Slot()
            m.d.comb += [
                slot.tolerate.eq(self.tolerate),
                slot.i.cause.eq(Mux(wanted, report.cause, Cause.NONE)),
                slot.i.processor.eq(report.client),
                slot.i.pc.eq(Mux(report.client[0], movers[1].last_transfer, movers[0].last_transfer)),
                slot.i.late.eq(1),
                slot.i.buffer.eq(report.buffer),
                slot.i.address.eq(report.address),
            ]
            reports.append(slot.o)
        reports += [report for unit in units for report in unit.reports]

        m.submodules.incidents = incidents = Incidents(reporters=len(reports))
        for report, theirs in zip(reports, incidents.reports, strict=True):
            wiring.connect(m, report, theirs)
        wiring.connect(m, incidents.incident, wiring.flipped(self.incident))
        m.d.comb += [incidents.tolerate.eq(self.tolerate), self.fault.eq(incidents.fault)]
        m.d.comb += [unit.halt.eq(incidents.halt) for unit in units]
        shown = Cat(Value.cast(r.cause) for block in (noc, buffers) for r in (block.fault, block.warning))
        return incidents.idle & ~shown.any()
