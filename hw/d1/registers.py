"""A node's control and status registers. The RTL, the host's driver and the docs all come from `GROUPS`."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.hdl import ValueLike
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ..common.sram.protocol import WORD_BYTES
from ..config import LINE_BYTES, NodeConfig
from ..noc.topology import Direction
from .console import ConsoleRing
from .dma.packets import NOTICE
from .node_ports import DMA_COUNTERS, REGISTER_REQUEST, REGISTER_RESPONSE, WATCH, node_members
from .notifier import Notifier
from .scalar.ports import COUNTERS, PC_BITS, STATUS, THREAD_BITS, pulse
from .vector.ports import VECTOR_COUNTERS

STRIDE = LINE_BYTES
"""Each register starts a line, so that one beat of any bus touches only one."""
THREAD_STRIDE = 0x400
"""From one thread's copy of a group to the next thread's."""
CONSOLE = 0x8000
"""The offset of a ring buffer of the bytes that were printed last, eight to a register."""
CONSOLE_BYTES = 1024
CONSOLE_END = CONSOLE + CONSOLE_BYTES // WORD_BYTES * STRIDE
LINE_SHIFT = exact_log2(STRIDE)


@dataclass(frozen=True)
class Group:
    """Consecutive registers, one for each field. A group with the name of a node's port mirrors that port."""

    name: str
    offset: int
    fields: tuple[str, ...]
    meaning: str
    """For the register map in the docs."""
    per_thread: bool = False


_SIDES = tuple(side.label for side in Direction)
_CONTROL = "As the pins, and the events that interrupt the host. Only these can be written"
GROUPS = (
    Group("control", 0x0000, ("entry", "start", "clear", "notify"), _CONTROL),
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
    """One field of a group, at its offset among the control registers."""

    group: str
    thread: int | None
    """None unless the group is `per_thread`."""
    field: str
    offset: int

    @property
    def name(self) -> str:
        """As a port's, such as `status_0_pc`."""
        return "_".join(str(part) for part in (self.group, self.thread, self.field) if part is not None)


def _registers() -> Iterator[Register]:
    for group in GROUPS:
        threads = range(1 << THREAD_BITS) if group.per_thread else (None,)
        for thread in threads:
            first = group.offset + (thread or 0) * THREAD_STRIDE
            for index, field in enumerate(group.fields):
                yield Register(group.name, thread, field, first + index * STRIDE)


REGISTERS: Mapping[str, Register] = {register.name: register for register in _registers()}


def console_offset(position: int) -> int:
    """The offset of the byte that was printed after `position` others."""
    word, byte = divmod(position % CONSOLE_BYTES, WORD_BYTES)
    return CONSOLE + word * STRIDE + byte


def _mirrored_ports(config: NodeConfig) -> dict[str, wiring.Member]:
    """The node's ports that the registers show, each as an input."""
    ports = node_members(config)
    mirrored = {}
    for group in GROUPS:
        # Each field of the group `node` is a port by itself.
        names = group.fields if group.name == "node" else (group.name,)
        for name in names:
            if name in ports:
                mirrored[name] = ports[name] if ports[name].flow == In else ports[name].flip()
    return mirrored


class ControlRegisters(wiring.Component):
    """Answers each request in the next cycle, when `start` and `clear` also pulse. A read changes nothing.

    It refuses an address with no register, and a write to one that is read-only. Beside the ports below,
    it has an input for each port of the node that `GROUPS` mirrors, with the same name.
    """

    request: stream.Interface
    """Of `REGISTER_REQUEST`, with no back-pressure."""
    response: data.View
    """The `REGISTER_RESPONSE` to the latest request."""
    status: list[data.View]
    """Each thread's `STATUS`: one of the mirrored ports."""
    console: stream.Interface
    """The bytes that the threads print."""
    quiet: Signal
    """Both cores are idle, and all that the node queued has left. It is read as `progress_quiet`."""
    entry: Signal
    """`control_entry`, as last written."""
    start: Signal
    """What is written to `control_start`, for one cycle."""
    clear: Signal
    """What is written to `control_clear`, for one cycle."""
    notice: stream.Interface
    """Of `NOTICE`: the events that `control_notify` enables, for the host's bridge."""
    idle: Signal
    """No pulse or notice is under way, and no byte is being printed."""

    def __init__(self, config: NodeConfig) -> None:
        self._config = config
        self._notify = Signal(NOTICE.size, name="notify")
        self._response = Signal(REGISTER_RESPONSE, name="answer")
        super().__init__(
            {
                "request": In(pulse(REGISTER_REQUEST)),
                "response": Out(REGISTER_RESPONSE),
                **_mirrored_ports(config),
                "console": node_members(config)["console"].flip(),
                "quiet": In(1),
                "entry": Out(PC_BITS),
                "start": Out(config.threads),
                "clear": Out(1),
                "notice": Out(stream.Signature(NOTICE)),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        request = self.request.payload
        response = self._response
        m.submodules.ring = ring = ConsoleRing(size=CONSOLE_BYTES)
        from_console = Signal()
        m.d.comb += [
            ring.i.valid.eq(self.console.valid),
            ring.i.payload.eq(self.console.payload.byte),
            ring.read.eq(self.request.valid),
            ring.row.eq(request.address[LINE_SHIFT:]),
            self.response.data.eq(Mux(from_console, ring.word, response.data)),
            self.response.refused.eq(response.refused),
        ]
        in_console = (request.address >= CONSOLE) & (request.address < CONSOLE_END)
        present = [each for each in REGISTERS.values() if (each.thread or 0) < self._config.threads]

        notifier_idle = self._notify_host(m)
        m.d.comb += self.idle.eq(~self.start.any() & ~self.clear & ~self.console.valid & notifier_idle)
        m.d.sync += [self.start.eq(0), self.clear.eq(0)]
        with m.If(self.request.valid):
            # A write is refused unless `_write` takes it.
            m.d.sync += [response.data.eq(0), response.refused.eq(request.write), from_console.eq(0)]
            with m.Switch(request.address[LINE_SHIFT:]):
                for register in present:
                    with m.Case(register.offset // STRIDE):
                        m.d.sync += response.data.eq(self._read(register, ring.printed))
                        if register.group == "control":
                            self._write(m, register.field)
                with m.Default():
                    with m.If(in_console):
                        m.d.sync += from_console.eq(1)
                    with m.Else():
                        m.d.sync += response.refused.eq(1)
        return m

    @property
    def _settings(self) -> dict[str, Signal]:
        """The fields of `control` that keep their values. The others pulse."""
        return {"entry": self.entry, "notify": self._notify}

    def _notify_host(self, m: Module) -> Value:
        """Drives `notice`. Returns whether that logic is idle."""
        m.submodules.notifier = notifier = Notifier(threads=self._config.threads)
        wiring.connect(m, notifier.o, wiring.flipped(self.notice))
        records = (getattr(self, name) for name in ("fault", "router_fault"))
        m.d.comb += [
            notifier.enable.eq(self._notify),
            notifier.states.eq(Cat(status.state for status in self.status)),
            notifier.network_faults.eq(Cat(Value.cast(record.cause).any() for record in records)),
            notifier.quiet.eq(self.quiet),
        ]
        return notifier.idle

    def _read(self, register: Register, printed: Value) -> ValueLike:
        """What a register reads as."""
        config = self._config
        field = register.field
        match register.group:
            case "control":
                return self._settings.get(field, 0)
            case "node":
                return getattr(self, field)
            case "config":
                return getattr(config.vector if field == "vector_threads" else config, field)
            case "progress":
                return self.quiet if field == "quiet" else printed
            case "router_flits" | "router_stalls":
                return getattr(self, register.group)[_SIDES.index(field)]
            case name:
                port = getattr(self, name)
                return port[field] if register.thread is None else port[register.thread][field]

    def _write(self, m: Module, field: str) -> None:
        """Writes the bytes that the mask enables. A setting keeps its other bytes, and a pulse has none."""
        target = self._notify if field == "notify" else getattr(self, field)
        request = self.request.payload
        bit_mask = Cat(request.mask[bit // 8] for bit in range(len(target)))
        kept = (target & ~bit_mask) if field in self._settings else 0
        with m.If(request.write):
            m.d.sync += [target.eq((request.data & bit_mask) | kept), self._response.refused.eq(0)]
