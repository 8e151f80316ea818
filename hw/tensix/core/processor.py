"""One of a Tensix core's processors, with the services that are open to it."""

from collections.abc import Mapping

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.data import View
from amaranth.lib.wiring import In, Out

from ...common.forward import forward
from ...common.shared import shared
from ...common.sram.protocol import WORD_BYTES, Op, SramInterface
from ...config import TensixCoreConfig
from ...riscv.isa import INSTRUCTION_BYTES
from ..isa import CALL, Processor
from ..riscv.ports import RISCV_PORTS
from ..riscv.top import TensixRiscv
from .calls import CallUnit, Service
from .control import ControlCalls, SetupCalls
from .dataflow import BufferCalls
from .incidents import IncidentBuffer
from .ports import EVENT, INCIDENT, STATUS

_FORWARDED = {name: RISCV_PORTS[name] for name in ("tolerate", "fetch", "data", "accessed")}
_HALF_BYTES = WORD_BYTES // 2


class ProcessorUnit(wiring.Component):
    """A `TensixRiscv` and its `CallUnit`.

    Every processor has the services `control`, `setup` and `buffers`, and `services` are this one's others.
    The core connects their far ends.
    """

    start: Signal
    """Runs from L1 address 4 × the processor's number. Ignored while `halt`."""
    halt: Signal
    """The core has a fault."""

    # As on `TensixRiscv`.
    tolerate: Signal
    fetch: SramInterface
    data: SramInterface
    accessed: stream.Interface

    event: stream.Interface
    """Of `EVENT`: the calls that have ended."""
    reports: list[stream.Interface]
    """Of `INCIDENT`: its traps, and then its calls' faults and warnings."""
    status: View
    """A `STATUS`."""
    waiting: Signal
    """Its call sleeps in this cycle."""
    idle: Signal
    """No state changes until an input does."""

    def __init__(
        self, config: TensixCoreConfig, processor: Processor, services: Mapping[str, Service]
    ) -> None:
        self._config = config
        self._processor = processor
        self.control = ControlCalls()
        self.setup = SetupCalls(buffers=config.buffers)
        self.buffers = BufferCalls(processor)
        self._services = {"control": self.control, "setup": self.setup, "buffers": self.buffers, **services}
        super().__init__(
            {
                "start": In(1),
                "halt": In(1),
                **_FORWARDED,
                "event": Out(stream.Signature(EVENT, always_ready=True)),
                "reports": Out(stream.Signature(INCIDENT)).array(2),
                "status": Out(STATUS),
                "waiting": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        riscv = TensixRiscv(self._config.riscv)
        m.submodules.riscv = shared(riscv)
        m.submodules.calls = calls = CallUnit(self._processor, self._services)
        m.submodules.traps = traps = IncidentBuffer()
        forward(m, _FORWARDED, outer=self, inner=riscv)
        wiring.connect(m, riscv.call, calls.call)
        wiring.connect(m, calls.event, wiring.flipped(self.event))
        trap_reports, call_reports = self.reports
        wiring.connect(m, traps.o, wiring.flipped(trap_reports))
        wiring.connect(m, calls.report, wiring.flipped(call_reports))
        m.d.comb += [
            riscv.start.eq(self.start & ~self.halt),
            riscv.boot_address.eq(INSTRUCTION_BYTES * self._processor),
            # Pausing while a tolerated trap waits keeps the next from replacing it.
            riscv.halt.eq(self.halt | traps.o.valid),
            riscv.call_result.eq(calls.result),
            calls.held.eq(self.control.pair),
            calls.now.eq(self.control.now),
            calls.halt.eq(self.halt),
            self.waiting.eq(calls.waiting),
            traps.tolerate.eq(self.tolerate),
            traps.i.processor.eq(self._processor),
            self.idle.eq(riscv.idle & calls.idle & ~riscv.trap.valid),
        ]
        with m.If(riscv.trap.valid):
            m.d.comb += [traps.i[name].eq(riscv.trap.payload[name]) for name in ("cause", "pc", "address")]
        self._drive_status(m, riscv, calls)
        return m

    def _drive_status(self, m: Module, riscv: TensixRiscv, calls: CallUnit) -> None:
        """The count and the address of the loads let a host say which words a looping processor polls."""
        request = self.data.request
        last_load_address = Signal(32)
        loads = Signal(32)
        stores = Signal(32)
        # A load's address is that of 8 bytes, and only its mask says which half it is from.
        is_upper_half = request.payload.mask[_HALF_BYTES:].any()
        with m.If(request.valid & request.ready):
            with m.If(request.payload.op != Op.WRITE):
                m.d.sync += [
                    last_load_address.eq(request.payload.address | (is_upper_half * _HALF_BYTES)),
                    loads.eq(loads + 1),
                ]
            with m.If(request.payload.op != Op.READ):
                m.d.sync += stores.eq(stores + 1)

        status = self.status
        m.d.comb += [status.loaded.eq(last_load_address), status.loads.eq(loads), status.stores.eq(stores)]
        m.d.comb += [status[name].eq(riscv.call.payload[name]) for name in CALL.members if name != "pc"]
        m.d.comb += [
            status.running.eq(riscv.running),
            status.calling.eq(calls.calling),
            status.pc.eq(riscv.pc),
            status.since.eq(calls.event.payload.since),
        ]
