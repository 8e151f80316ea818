"""The `tensix_riscv` block: one of a Tensix core's five RISC-V processors."""

from amaranth import Module, Mux, Signal
from amaranth.lib import stream, wiring

from ...common.forward import forward
from ...common.sram.protocol import SramInterface
from ...config import TensixRiscvConfig
from ...riscv.isa import INSTRUCTION_BYTES
from .decode import Decode
from .execute import Execute
from .fetch import Fetch
from .l1 import L1Port
from .ports import RISCV_PORTS
from .retire import RETIRE_PORTS, Retire
from .trace import AccessTrace


class TensixRiscv(wiring.Component):
    """A single-issue, in-order pipeline of four stages: fetch, decode, execute and retire.

    An instruction waits for a slow result in the last stage, and stalls the three behind it. There is no trap
    handler: a tolerated trap skips its instruction, and any other stops the processor.

    Both L1 requests and `call` come from registers. L1's responses are always taken, and may come any number
    of cycles later. docs/blocks/tensix_riscv.md has the table of stalls.
    """

    start: Signal
    """Empties the cache, zeroes the registers and runs from `boot_address`. Ignored while `running`."""
    boot_address: Signal
    """Its low two bits are ignored."""
    halt: Signal
    """Holds every instruction that has not executed, so that none starts an access or a call."""
    tolerate: Signal
    """A bit for each `Cause` of a trap that must not stop the processor."""
    fetch: SramInterface
    """A 64-byte port of L1, which refills the instruction cache."""
    data: SramInterface
    """An 8-byte port of L1, for loads, stores and atomics."""
    call: stream.Interface
    """Of `CALL`. The processor sleeps until the handshake."""
    call_result: Signal
    """The value for rd, read in the cycle of a call's handshake."""
    trap: stream.Interface
    """Of `TRAP`: a beat for each trap, tolerated or not."""
    retired: stream.Interface
    """Of `RETIRED`: a beat for each instruction that retires."""
    accessed: stream.Interface
    """Of `ACCESSED`: a beat for each access to L1, in the cycle after its response."""
    running: Signal
    """High from `start` until `wfi` or a fatal trap, and then until L1 has answered and `trap` has passed."""
    pc: Signal
    """That of the oldest instruction not retired."""
    idle: Signal
    """No state changes until `start`, a call's handshake or the end of `halt`."""

    def __init__(self, config: TensixRiscvConfig) -> None:
        self._icache_size = config.icache_size
        self._ram_size = config.ram_size
        self._load_cycles = config.load_cycles
        super().__init__(RISCV_PORTS)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.fetcher = fetch = Fetch(icache_size=self._icache_size)
        m.submodules.decode = decode = Decode()
        m.submodules.execute = execute = Execute(ram_size=self._ram_size)
        m.submodules.retire = retire = Retire()
        m.submodules.l1 = l1 = L1Port(load_cycles=self._load_cycles)
        m.submodules.trace = trace = AccessTrace()

        wiring.connect(m, fetch.memory, wiring.flipped(self.fetch))
        wiring.connect(m, fetch.o, decode.i)
        wiring.connect(m, decode.o, execute.i)
        wiring.connect(m, execute.bypass, decode.bypass)
        wiring.connect(m, execute.muldiv, retire.muldiv)
        wiring.connect(m, execute.l1, l1.i)
        wiring.connect(m, l1.memory, wiring.flipped(self.data))
        wiring.connect(m, l1.o, retire.l1)
        wiring.connect(m, retire.writeback, decode.writeback)
        forward(m, RETIRE_PORTS, outer=self, inner=retire)
        wiring.connect(m, l1.o, trace.i)
        wiring.connect(m, trace.o, wiring.flipped(self.accessed))

        active = Signal()  # Between `start` and the instruction that stops the processor.
        starts = Signal()
        may_execute = Signal()
        with m.If(starts | retire.stop):
            m.d.sync += active.eq(starts)
        m.d.comb += [
            starts.eq(self.start & ~self.running),
            may_execute.eq(active & ~self.halt),
            # Starting is a redirect to the boot address.
            fetch.enable.eq(active),
            fetch.redirect.eq(starts | execute.redirect),
            fetch.target.eq(Mux(active, execute.target, retire.boot_address)),
            fetch.flush.eq(starts | execute.flush),
            decode.clear_registers.eq(starts),
            decode.squash.eq(retire.stop | execute.redirect),
            execute.l1_idle.eq(l1.idle),
            # Execute acts only as it hands an instruction on, so this is the one place that `halt` must gate.
            execute.o.ready.eq(may_execute & retire.i.ready),
            retire.i.valid.eq(execute.o.valid),
            retire.i.payload.eq(execute.o.payload),
            retire.start.eq(starts),
            retire.boot_address.eq(self.boot_address & -INSTRUCTION_BYTES),
            retire.ram_data.eq(execute.ram_data),
            retire.l1_idle.eq(l1.idle),
        ]

        settled = l1.idle & ~self.trap.valid
        # An instruction in the last stage finishes by itself, unless it is a call.
        asleep = Mux(retire.busy, self.call.valid, ~may_execute)
        m.d.comb += [
            self.running.eq(active | retire.busy | ~settled),
            self.idle.eq(fetch.idle & settled & asleep & ~self.accessed.valid),
        ]
        return m
