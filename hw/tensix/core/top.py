"""The `tensix_core` block: five processors, L1, both NoCs, the circular buffers and the tile engine."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring

from ...common.forward import forward
from ...common.interface import Interface
from ...common.shared import shared
from ...common.sram.protocol import SramInterface
from ...config import TensixCoreConfig
from ..circular_buffer.ports import Need
from ..circular_buffer.top import CircularBuffers
from ..faults import Cause
from ..isa import DATA_MOVERS, Processor
from ..noc.top import TensixNoc
from ..torus.router import LINK_PORTS, PLACE_PORTS, TorusNode
from .control import SetupArbiter
from .dataflow import NocCalls
from .engine import TileEngine
from .incidents import IncidentArbiter, IncidentBuffer
from .l1 import connect_host, register_responses, share_port
from .ports import core_ports
from .processor import ProcessorUnit
from .summary import summarise

# The ports of L1, after the tile engine's four.
FETCH_PORT = 4
DATA_PORT = 5
HOST_PORT = 6


class TensixCore(TorusNode):
    """A Tensix core: five processors, the tile engine, the circular buffers, L1 and both NoCs.

    A processor reaches the rest by its calls, which `isa.py` lists. No output depends combinationally on an
    input. Lists with an entry for each processor are in the order of `Processor`.
    """

    start: Signal
    """A bit for each processor. Processor n starts at L1 address 4n, and stops at `wfi`."""
    tolerate: Signal
    """A bit for each `Cause` that is to be only a warning."""
    host: SramInterface
    """An 8-byte port of L1, for loading programs and data."""
    fault: data.View
    """The first `INCIDENT` that is not a warning. It halts all five processors, and stays until reset."""
    incident: stream.Interface
    """Of `INCIDENT`: a beat for every fault and warning."""
    event: list[stream.Interface]
    """Of `EVENT`, for each processor: the calls that have ended."""
    accessed: list[stream.Interface]
    """Of `ACCESSED`, for each processor: its loads, stores and atomics in L1."""
    activity: stream.Interface
    """Of `ACTIVITY`: a beat whenever a stage of the tile engine starts or stops."""
    status: list[data.View]
    """A `STATUS` for each processor."""
    buffer_wait: list[data.View]
    """The circular buffers' `WAIT`, for each processor: the pages that it sleeps on."""
    noc_wait: list[data.View]
    """The NoC's `WAIT`, for each data mover: the semaphore or the transfers that it sleeps on."""
    math_needs: data.View
    """The Srcs that the math block waits for, as a `FREE`."""
    levels: list[Signal]
    """The pages in each circular buffer."""
    idle: Signal
    """No state changes until an input does."""

    def __init__(self, config: TensixCoreConfig) -> None:
        self._config = config
        self.probes: dict[str, Interface] = {}
        super().__init__(core_ports(config.buffers), ring=config.ring)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        noc = TensixNoc(config.noc)
        buffers = CircularBuffers(config.circular_buffer)
        m.submodules.noc = shared(noc)
        m.submodules.buffers = shared(buffers)
        m.submodules.engine = engine = TileEngine(config)
        noc_calls = [NocCalls(processor) for processor in DATA_MOVERS]
        units = self._add_processors(m, engine, noc_calls)

        self._connect_noc(m, noc, noc_calls, units)
        l1_idle = self._connect_l1(m, noc, engine, units)
        setups_idle = self._connect_buffers(m, buffers, noc, units)
        late_reports = self._catch_late_incidents(m, noc, buffers, noc_calls)
        incidents = self._gather_incidents(m, late_reports, units)
        wiring.connect(m, engine.activity, wiring.flipped(self.activity))

        # A report that either block shows now is an incident in a later cycle.
        reports = (noc.fault, noc.warning, buffers.fault, buffers.warning)
        has_report = Cat(Value.cast(report.cause) for report in reports).any()
        incidents_idle = incidents.idle & ~has_report
        # The blocks' `idle` comes late in its cycle, so it is registered.
        buffers_were_idle = Signal(init=1)
        m.d.sync += buffers_were_idle.eq(buffers.idle)
        parts_idle = [self._noc_idle(m, noc), buffers_were_idle, *(part.idle for part in (engine, *units))]
        m.d.comb += [
            self.math_needs.eq(engine.needs),
            self.idle.eq(Cat(*parts_idle, l1_idle, setups_idle, incidents_idle).all()),
        ]
        self.probes["summary"] = summarise(m, self, waiting=[unit.waiting for unit in units])
        return m

    def _add_processors(
        self, m: Module, engine: TileEngine, noc_calls: Sequence[NocCalls]
    ) -> list[ProcessorUnit]:
        """The data movers get the NoC's service, and the other three their stage's of the tile engine."""
        units = []
        for processor in Processor:
            is_mover = processor in DATA_MOVERS
            services = {"noc": noc_calls[processor]} if is_mover else engine.services[processor]
            unit = ProcessorUnit(self._config, processor, services)
            m.submodules[f"{processor.name.lower()}_processor"] = unit
            wiring.connect(m, unit.event, wiring.flipped(self.event[processor]))
            wiring.connect(m, unit.accessed, wiring.flipped(self.accessed[processor]))
            m.d.comb += [
                unit.start.eq(self.start[processor]),
                unit.tolerate.eq(self.tolerate),
                unit.control.now.eq(self.now),
                unit.control.place.eq(Cat(self.x, self.y)),
                unit.control.engine_busy.eq(engine.unfinished[processor]),
                unit.buffers.tiles_busy.eq(engine.using_l1[processor]),
                self.status[processor].eq(unit.status),
            ]
            units.append(unit)
        return units

    def _connect_noc(
        self, m: Module, noc: TensixNoc, noc_calls: Sequence[NocCalls], units: Sequence[ProcessorUnit]
    ) -> None:
        """Each data mover is a client of the NoC, whose pins and links are the core's own."""
        forward(m, PLACE_PORTS | LINK_PORTS, outer=self, inner=noc)
        for number, calls in enumerate(noc_calls):
            wiring.connect(m, calls.client, noc.client(number))
            m.d.comb += [
                calls.dests.eq(units[number].control.dests),
                calls.linked.eq(units[number].control.linked),
                calls.fault.eq(noc.fault),
                calls.warning.eq(noc.warning),
                self.noc_wait[number].eq(noc.client(number).wait),
            ]
        # The NoC shows one warning a cycle, so the two never send it commands together.
        brisc, ncrisc = noc_calls
        m.d.comb += ncrisc.stall.eq(brisc.client.command.valid)

    def _connect_l1(
        self, m: Module, noc: TensixNoc, engine: TileEngine, units: Sequence[ProcessorUnit]
    ) -> Value:
        """The processors share one port for fetches, and one for data. Returns whether both are idle."""
        for number, port in enumerate(engine.l1):
            wiring.connect(m, port, noc.l1_port(number))
        m.submodules.fetch_port = fetch_port = share_port(
            m, [unit.fetch for unit in units], noc.l1_port(FETCH_PORT), fields=("address",)
        )
        data_users, no_response = register_responses(m, [unit.data for unit in units])
        m.submodules.data_port = data_port = share_port(
            m, data_users, noc.l1_port(DATA_PORT), fields=("op", "address", "mask", "data")
        )
        connect_host(m, self.host, noc.l1_port(HOST_PORT))
        return fetch_port.idle & data_port.idle & no_response

    def _noc_idle(self, m: Module, noc: TensixNoc) -> Value:
        """The NoC's `idle` of the last cycle, which still holds if nothing woke it.

        Only the links and the host need watching, as any other user is not idle itself until its answer.
        """
        host = noc.l1_port(HOST_PORT)
        arrivals = (
            (link.flit if member.flow is wiring.In else link.credit).valid
            for link, member in ((getattr(self, name), member) for name, member in LINK_PORTS.items())
        )
        noc_was_idle = Signal(init=1)
        noc_woken = Signal()
        m.d.sync += [
            noc_was_idle.eq(noc.idle),
            noc_woken.eq(Cat(*arrivals, host.request.valid, host.response.valid).any()),
        ]
        return noc_was_idle & ~noc_woken & ~host.request.valid

    def _connect_buffers(
        self, m: Module, buffers: CircularBuffers, noc: TensixNoc, units: Sequence[ProcessorUnit]
    ) -> Value:
        """Each processor is a client of the circular buffers. Returns whether no setup is under way."""
        m.submodules.setups = setups = SetupArbiter()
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
        m.d.comb += [port.eq(level) for port, level in zip(self.levels, buffers.levels, strict=True)]
        m.d.comb += setups.bad.eq(buffers.warnings[Cause.BAD_BUFFER.value])
        return setups.idle

    def _catch_late_incidents(
        self, m: Module, noc: TensixNoc, buffers: CircularBuffers, noc_calls: Sequence[NocCalls]
    ) -> list[stream.Interface]:
        """Streams of the reports from the NoC and the buffers that no call in progress owns."""
        # The buffers act the same on these two causes whether they are tolerated or not. So each is put where
        # no other can hide it: TRANSFER_LEAVES_BUFFER in `fault`, and BAD_BUFFER in its bit of `warnings`.
        always_fault = 1 << Cause.TRANSFER_LEAVES_BUFFER.value
        always_warning = 1 << Cause.BAD_BUFFER.value
        m.d.comb += [
            noc.tolerate.eq(self.tolerate),
            buffers.tolerate.eq((self.tolerate & ~always_fault) | always_warning),
            # Clearing their sticky registers in every cycle makes each report a pulse.
            noc.fault_clear.eq(1),
            buffers.fault_clear.eq(1),
        ]
        brisc, ncrisc = noc_calls

        def catch(name: str, report: data.View, is_late: Value) -> stream.Interface:
            m.submodules[f"late_{name}"] = buffer = IncidentBuffer()
            is_ncrisc = report.client[0]
            m.d.comb += [
                buffer.tolerate.eq(self.tolerate),
                buffer.i.cause.eq(Mux(is_late, report.cause, Cause.NONE)),
                buffer.i.processor.eq(report.client),
                buffer.i.pc.eq(Mux(is_ncrisc, ncrisc.last_transfer_pc, brisc.last_transfer_pc)),
                buffer.i.late.eq(1),
                buffer.i.buffer.eq(report.buffer),
                buffer.i.address.eq(report.address),
            ]
            return buffer.o

        return [
            catch("noc_fault", noc.fault, ~Cat(brisc.owns_fault, ncrisc.owns_fault).any()),
            catch("noc_warning", noc.warning, ~Cat(brisc.owns_warning, ncrisc.owns_warning).any()),
            catch("transfer", buffers.fault, buffers.fault.cause == Cause.TRANSFER_LEAVES_BUFFER),
        ]

    def _gather_incidents(
        self, m: Module, late_reports: Sequence[stream.Interface], units: Sequence[ProcessorUnit]
    ) -> IncidentArbiter:
        """Drives `incident` and `fault`. The late reports have priority, as their sources cannot stall."""
        reports = list(late_reports)
        for unit in units:
            reports += unit.reports
        m.submodules.incidents = incidents = IncidentArbiter(reporters=len(reports))
        for report, port in zip(reports, incidents.reports, strict=True):
            wiring.connect(m, report, port)
        wiring.connect(m, incidents.incident, wiring.flipped(self.incident))
        m.d.comb += [incidents.tolerate.eq(self.tolerate), self.fault.eq(incidents.fault)]
        m.d.comb += [unit.halt.eq(incidents.halt) for unit in units]
        return incidents
