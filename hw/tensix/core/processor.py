"""One of a Tensix core's processors, with the services that are open to it."""

from collections.abc import Mapping, Sequence
from typing import Any

from amaranth import Module, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from ...common.forward import forward
from ...common.shared import shared
from ...common.sram import protocol as sram
from ...config import TensixCoreConfig
from ...riscv.isa import INSTRUCTION_BYTES
from ..isa import CALL, Processor
from ..noc.l1 import SharedPort, access_signature
from ..riscv.ports import RISCV_PORTS
from ..riscv.top import TensixRiscv
from .calls import CallUnit, Service
from .control import ControlCalls, SetupCalls
from .dataflow import BufferCalls
from .incidents import Slot
from .ports import EVENT, INCIDENT, STATUS

_PASSED = {name: RISCV_PORTS[name] for name in ("tolerate", "fetch", "data", "stored")}


class ProcessorUnit(wiring.Component):
    """A `TensixRiscv` and its `CallUnit`. The core connects `control`, `setup`, `buffers` and `services`.

    `reports` are its traps, and then its calls' faults and warnings.
    """

    start: Signal
    halt: Signal
    tolerate: Signal
    fetch: Any
    data: Any
    stored: Any
    event: Any
    reports: Any
    status: Any
    waiting: Signal
    idle: Signal

    def __init__(
        self, config: TensixCoreConfig, processor: Processor, services: Mapping[str, Service]
    ) -> None:
        self._config, self._processor = config, processor
        self.control = ControlCalls()
        self.setup = SetupCalls(buffers=config.buffers)
        self.buffers = BufferCalls(processor)
        self._services = {"control": self.control, "setup": self.setup, "buffers": self.buffers, **services}
        super().__init__(
            {
                "start": In(1),
                "halt": In(1),
                **_PASSED,
                "event": Out(stream.Signature(EVENT, always_ready=True)),
                "reports": Out(stream.Signature(INCIDENT)).array(2),
                "status": Out(STATUS),
                "waiting": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        riscv: Any = TensixRiscv(self._config.riscv)
        m.submodules.riscv = shared(riscv)
        m.submodules.calls = calls = CallUnit(self._processor, self._services)
        m.submodules.traps = traps = Slot()
        forward(m, _PASSED, outer=self, inner=riscv)
        wiring.connect(m, riscv.call, calls.call)
        wiring.connect(m, calls.event, wiring.flipped(self.event))
        for theirs, ours in zip((traps.o, calls.report), self.reports, strict=True):
            wiring.connect(m, theirs, wiring.flipped(ours))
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
        self._show(m, riscv, calls)
        return m

    def _show(self, m: Module, riscv: Any, calls: CallUnit) -> None:
        status, request = self.status, self.data.request
        counts = {name: Signal(32, name=name) for name in ("loaded", "loads", "stores")}
        with m.If(request.valid & request.ready):
            with m.If(request.payload.op == sram.Op.READ):
                m.d.sync += [
                    counts["loaded"].eq(request.payload.address | request.payload.mask[4:].any() * 4),
                    counts["loads"].eq(counts["loads"] + 1),
                ]
            with m.Else():
                m.d.sync += counts["stores"].eq(counts["stores"] + 1)
        m.d.comb += [status[name].eq(value) for name, value in counts.items()]
        m.d.comb += [status[name].eq(riscv.call.payload[name]) for name in CALL.members if name != "pc"]
        m.d.comb += [
            status.running.eq(riscv.running),
            status.calling.eq(calls.calling),
            status.pc.eq(riscv.pc),
            status.since.eq(calls.event.payload.since),
        ]


def share_port(m: Module, users: Sequence[Any], port: Any, *, fields: tuple[str, ...]) -> SharedPort:
    """Joins clients that use only those `fields` of a request, and take every response, to one port of L1."""
    width = len(port.request.payload.mask)
    sharing = SharedPort(access_signature(width=width, fields=fields, note=1), width=width, users=len(users))
    wiring.connect(m, sharing.port, port)
    for user, share in zip(users, sharing.users, strict=True):
        m.d.comb += [share.request.payload[name].eq(user.request.payload[name]) for name in fields]
        m.d.comb += [
            share.request.valid.eq(user.request.valid),
            user.request.ready.eq(share.request.ready),
            user.response.valid.eq(share.done.valid),
            user.response.payload.eq(port.response.payload),
        ]
    return sharing
