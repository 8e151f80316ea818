"""The `tensix_riscv` block: one of a Tensix core's five RV32IM processors."""

from typing import Any

from amaranth import Module, Mux, Signal
from amaranth.lib import wiring

from ...common.forward import forward
from ...config import TensixRiscvConfig
from ...riscv.isa import INSTRUCTION_BYTES
from .decode import Decode
from .execute import Execute
from .fetch import Fetch
from .l1 import L1Port
from .ports import RISCV_PORTS
from .retire import RETIRE_PORTS, Retire


class TensixRiscv(wiring.Component):
    """Four stages in order: fetch, decode, execute and retire. While the last waits, so do the others.

    `riscv_ports.py` describes the ports. A tolerated trap skips its instruction.
    """

    start: Signal
    boot_address: Signal
    halt: Signal
    tolerate: Signal
    fetch: Any
    data: Any
    call: Any
    call_result: Signal
    trap: Any
    retired: Any
    stored: Any
    running: Signal
    pc: Signal
    idle: Signal

    def __init__(self, config: TensixRiscvConfig) -> None:
        self._icache_size, self._ram_size = config.icache_size, config.ram_size
        super().__init__(RISCV_PORTS)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.fetcher = fetch = Fetch(icache_size=self._icache_size)
        m.submodules.decode = decode = Decode()
        m.submodules.execute = execute = Execute(ram_size=self._ram_size)
        m.submodules.retire = retire = Retire()
        m.submodules.l1 = l1 = L1Port()
        for source, sink in (
            (fetch.memory, wiring.flipped(self.fetch)),
            (fetch.o, decode.i),
            (decode.o, execute.i),
            (execute.early, decode.early),
            (execute.computed, retire.computed),
            (execute.l1, l1.i),
            (l1.memory, wiring.flipped(self.data)),
            (l1.o, retire.l1),
            (retire.write, decode.write),
        ):
            wiring.connect(m, source, sink)
        forward(m, RETIRE_PORTS, outer=self, inner=retire)

        access = l1.i.payload
        stores = l1.i.valid & l1.i.ready & access.write
        m.d.sync += self.stored.valid.eq(stores)
        with m.If(stores):
            m.d.sync += [self.stored.payload.pc.eq(access.pc), self.stored.payload.address.eq(access.address)]

        active = Signal()
        starts = Signal()
        moves = Signal()
        with m.If(starts | retire.stop):
            m.d.sync += active.eq(starts)
        m.d.comb += [
            starts.eq(self.start & ~self.running),
            moves.eq(active & ~self.halt),
            fetch.enable.eq(active),
            fetch.redirect.eq(starts | execute.redirect),
            fetch.target.eq(Mux(active, execute.target, retire.entry)),
            fetch.flush.eq(starts | execute.flush),
            decode.clear.eq(starts),
            decode.discard.eq(retire.stop | execute.redirect),
            execute.committed.eq(l1.idle),
            execute.o.ready.eq(moves & retire.i.ready),
            retire.i.valid.eq(execute.o.valid),
            retire.i.payload.eq(execute.o.payload),
            retire.start.eq(starts),
            retire.entry.eq(self.boot_address & -INSTRUCTION_BYTES),
            retire.loaded.eq(execute.loaded),
            retire.committed.eq(l1.idle),
        ]

        settled = l1.idle & ~self.trap.valid
        m.d.comb += [
            self.running.eq(active | retire.busy | ~settled),
            self.idle.eq(fetch.idle & settled & Mux(retire.busy, self.call.valid, ~moves)),
        ]
        return m
