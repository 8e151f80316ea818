"""A node's control registers. The RTL, the host's driver and the docs all come from `GROUPS`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import reduce
from operator import getitem
from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import data, memory, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ..common.sram.protocol import WORD_BITS, WORD_BYTES
from ..config import LINE_BYTES, NodeConfig
from ..noc.topology import Direction
from .node_ports import DMA_COUNTERS, REGISTER_ACCESS, REGISTER_ANSWER, WATCH, node_members
from .scalar.ports import COUNTERS, PC_BITS, STATUS, THREAD_BITS, pulse
from .vector.ports import VECTOR_COUNTERS

STRIDE = LINE_BYTES
"""Each register starts a line, so that one beat of any bus touches only one."""
THREAD_STRIDE = 0x400
CONSOLE, CONSOLE_BYTES = 0x8000, 1024
"""A ring of the bytes that were printed last, eight to a register."""
CONSOLE_END = CONSOLE + CONSOLE_BYTES // WORD_BYTES * STRIDE
LINE_SHIFT, WORD_SHIFT = exact_log2(STRIDE), exact_log2(WORD_BYTES)


@dataclass(frozen=True)
class Group:
    """Registers in a row. One that is named as a port of the node shows that port's fields."""

    name: str
    offset: int
    fields: tuple[str, ...]
    meaning: str
    per_thread: bool = False


_SIDES = tuple(side.label for side in Direction)
GROUPS = (
    Group("control", 0x0000, ("entry", "start", "clear"), "As the pins. Only these can be written"),
    Group("node", 0x0100, ("x", "y", "columns", "rows", "now"), "The pins"),
    Group("config", 0x0300, ("sram_size", "threads", "vector_threads", "semaphores"), "The parameters"),
    Group("progress", 0x0400, ("quiet", "printed"), "1 if the cores are idle; bytes printed since reset"),
    Group("fault", 0x0500, ("cause", "value", "descriptor", "node"), "The network interface's first fault"),
    Group("router_fault", 0x0600, ("cause", "port", "source", "dest"), "The router's"),
    Group("status", 0x1000, tuple(STATUS.members), "A thread's status", per_thread=True),
    Group("watch", 0x1200, tuple(WATCH.members), "What it waits for", per_thread=True),
    Group("counters", 0x2000, tuple(COUNTERS.members), "The scalar core's counters"),
    Group("vector_counters", 0x2400, tuple(VECTOR_COUNTERS.members), "The vector pipeline's"),
    Group("dma_counters", 0x2800, tuple(DMA_COUNTERS.members), "The network interface's"),
    Group("router_flits", 0x2C00, _SIDES, "Flits that the router has sent"),
    Group("router_stalls", 0x2E00, _SIDES, "Cycles in which it was stalled"),
)


@dataclass(frozen=True)
class Register:
    group: str
    thread: int | None
    field: str
    offset: int

    @property
    def name(self) -> str:
        """As a port's, such as `status_0_pc`."""
        return "_".join(str(part) for part in (self.group, self.thread, self.field) if part is not None)


def _registers() -> Iterator[Register]:
    for group in GROUPS:
        for thread in range(1 << THREAD_BITS) if group.per_thread else (None,):
            first = group.offset + (thread or 0) * THREAD_STRIDE
            for index, field in enumerate(group.fields):
                yield Register(group.name, thread, field, first + index * STRIDE)


REGISTERS: Mapping[str, Register] = {register.name: register for register in _registers()}


def console_offset(position: int) -> int:
    """Where the byte is that was printed after `position` others."""
    word, byte = divmod(position % CONSOLE_BYTES, WORD_BYTES)
    return CONSOLE + word * STRIDE + byte


class ControlRegisters(wiring.Component):
    """Answers each `access` in the next cycle, when `start` and `clear` also pulse. A read changes nothing.

    It refuses an address with no register, and a write to one that is read-only.
    """

    access: Any
    answer: data.View
    console: Any
    quiet: Signal
    entry: Signal
    start: Signal
    clear: Signal
    idle: Signal

    def __init__(self, config: NodeConfig) -> None:
        self._config = config
        ports = node_members(config)
        shown = [
            name for g in GROUPS for name in (g.fields if g.name == "node" else [g.name]) if name in ports
        ]
        super().__init__(
            {
                "access": In(pulse(REGISTER_ACCESS)),
                "answer": Out(REGISTER_ANSWER),
                **{name: ports[name] if ports[name].flow == In else ports[name].flip() for name in shown},
                "console": ports["console"].flip(),
                "quiet": In(1),
                "entry": Out(PC_BITS),
                "start": Out(config.threads),
                "clear": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        access, answer = self.access.payload, self.answer
        printed = Signal(32)
        ring = self._keep_console(m, printed)
        m.d.comb += self.idle.eq(~self.start.any() & ~self.clear & ~self.console.valid)
        m.d.sync += [self.start.eq(0), self.clear.eq(0)]
        with m.If(self.access.valid):
            m.d.sync += [answer.data.eq(0), answer.refused.eq(access.write)]
            with m.Switch(access.address[LINE_SHIFT:]):
                for register in REGISTERS.values():
                    if (register.thread or 0) < self._config.threads:
                        with m.Case(register.offset // STRIDE):
                            m.d.sync += answer.data.eq(self._value(register, printed))
                            if register.group == "control":
                                self._write(m, getattr(self, register.field))
                with m.Default():
                    with m.If((access.address >= CONSOLE) & (access.address < CONSOLE_END)):
                        m.d.sync += answer.data.eq(ring)
                    with m.Else():
                        m.d.sync += answer.refused.eq(1)
        return m

    def _value(self, register: Register, printed: Value) -> Any:
        config, field = self._config, register.field
        match register.group:
            case "control":
                return self.entry if field == "entry" else 0
            case "node":
                return getattr(self, field)
            case "config":
                return getattr(config.vector if field == "vector_threads" else config, field)
            case "progress":
                return self.quiet if field == "quiet" else printed
            case "router_flits" | "router_stalls":
                return getattr(self, register.group)[_SIDES.index(field)]
            case port:
                path = [field] if register.thread is None else [register.thread, field]
                return reduce(getitem, path, getattr(self, port))

    def _write(self, m: Module, target: Signal) -> None:
        access = self.access.payload
        chosen = Cat(access.mask[bit // 8] for bit in range(len(target)))
        with m.If(access.write):
            kept = target & ~chosen if target is self.entry else 0
            m.d.sync += [target.eq(access.data & chosen | kept), self.answer.refused.eq(0)]

    def _keep_console(self, m: Module, printed: Signal) -> Value:
        """Returns the word of the ring that `access` points at."""
        m.submodules.ring = ring = memory.Memory(shape=WORD_BITS, depth=CONSOLE_BYTES // WORD_BYTES, init=[])
        write, read = ring.write_port(granularity=8), ring.read_port(domain="comb")
        m.d.comb += [
            write.addr.eq(printed[WORD_SHIFT:]),
            write.en.eq(self.console.valid << printed[:WORD_SHIFT]),
            write.data.eq(self.console.payload.byte.replicate(WORD_BYTES)),
            read.addr.eq(self.access.payload.address[LINE_SHIFT:]),
        ]
        m.d.sync += printed.eq(printed + self.console.valid)
        return read.data
