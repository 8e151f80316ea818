"""The bridge's own registers, and the interrupt that it makes of the nodes' notices."""

from amaranth import Module, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from ...common.axi import PAGE_BYTES
from ...common.register_map import (
    REGISTER_BITS,
    REGISTER_BYTES,
    Access,
    Field,
    Register,
    RegisterBank,
    RegisterMap,
)
from ...config import NODE_ADDRESS_BITS, BridgeConfig
from ...noc.link.flit import COORDINATE, COORDINATE_BITS
from ..dma.packets import NOTICE
from ..scalar.ports import pulse

OFFSET_BITS = exact_log2(PAGE_BYTES)
OWN_BASE = (1 << NODE_ADDRESS_BITS) - PAGE_BYTES
"""The AXI address of these registers: the last page of node (0, 0), in which no node has anything."""
IDENTITY = 0x444A_4201
"""What `id` reads as: "DJB" in ASCII, and then the version of this map."""
COUNT_BITS = 2 * COORDINATE_BITS

_EVENTS = (
    Field("exit", 0, 1, "A node has exited, and that brought `exits` to `exits_wanted` or more"),
    Field("fault", 1, 1, "A node has faulted"),
)

REGISTERS = RegisterMap(
    "d1_bridge",
    Register("id", 0x000, Access.READ_ONLY, f"Always {IDENTITY:#x}"),
    Register(
        "config",
        0x040,
        Access.READ_ONLY,
        "The block's parameters and pins",
        (
            Field("column_bits", 0, 8, "Bits of an address that give a node's x"),
            Field("row_bits", 8, 8, "Likewise its y"),
            Field("columns", 16, COORDINATE_BITS, "The mesh's width"),
            Field("rows", 24, COORDINATE_BITS, "Its height"),
        ),
    ),
    Register(
        "control", 0x080, Access.PULSE, "Commands", (Field("clear", 0, 1, "Zeroes `exits` and `fault`"),)
    ),
    Register("irq_enable", 0x0C0, Access.READ_WRITE, "The events that raise `irq`", _EVENTS),
    Register("irq_status", 0x100, Access.WRITE_1_TO_CLEAR, "The events so far, enabled or not", _EVENTS),
    Register(
        "exits",
        0x140,
        Access.READ_ONLY,
        "The exits that nodes have reported",
        (Field("count", 0, COUNT_BITS, "Since the last `clear`. It wraps"),),
    ),
    Register(
        "exits_wanted",
        0x180,
        Access.READ_WRITE,
        "The exits that make an event",
        (Field("count", 0, COUNT_BITS, "At 0 or 1, every exit does"),),
    ),
    Register(
        "fault",
        0x1C0,
        Access.READ_ONLY,
        "The first node to report a fault",
        (
            Field("x", 0, COORDINATE_BITS, "Its column"),
            Field("y", 8, COORDINATE_BITS, "Its row"),
            Field("valid", 31, 1, "There is one"),
        ),
    ),
    constants={"identity": IDENTITY},
)

ACCESS = data.StructLayout(
    {"write": 1, "offset": OFFSET_BITS, "strobes": REGISTER_BYTES, "data": REGISTER_BITS}
)
REPORT = data.StructLayout({"events": NOTICE, "node": COORDINATE})
"""A notice, and the node that sent it."""


def is_own(address: Value) -> Value:
    """Whether an AXI address is of these registers."""
    return address[OFFSET_BITS:] == OWN_BASE >> OFFSET_BITS


class BridgeRegisters(wiring.Component):
    """Counts the nodes' exits, keeps the first fault, and raises a level-sensitive interrupt."""

    columns: Signal
    """The mesh's width."""
    rows: Signal
    """The mesh's height."""
    access: stream.Interface
    """Of `ACCESS`, with no back-pressure. It is answered in the same cycle."""
    read_data: Signal
    """The register at the offset of `access`."""
    refused: Signal
    """No register is there, or it is written and is read-only."""
    reports: stream.Interface
    """Of `REPORT`, with no back-pressure."""
    irq: Signal
    """An enabled event was set in `irq_status` in the cycle before."""
    idle: Signal
    """No state changes until an input does."""

    def __init__(self, config: BridgeConfig) -> None:
        self._config = config
        super().__init__(
            {
                "columns": In(COORDINATE_BITS),
                "rows": In(COORDINATE_BITS),
                "access": In(pulse(ACCESS)),
                "read_data": Out(REGISTER_BITS),
                "refused": Out(1),
                "reports": In(pulse(REPORT)),
                "irq": Out(1),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.bank = bank = RegisterBank(REGISTERS, offset_bits=OFFSET_BITS)
        access = self.access.payload
        m.d.comb += [
            bank.write.eq(self.access.valid & access.write),
            bank.write_offset.eq(access.offset),
            bank.write_strobes.eq(access.strobes),
            bank.write_data.eq(access.data),
            bank.read_offset.eq(access.offset),
            self.read_data.eq(bank.read_data),
            self.refused.eq(bank.read_refused | (access.write & bank.write_refused)),
            bank["id"].eq(IDENTITY),
            bank["config"].column_bits.eq(self._config.column_bits),
            bank["config"].row_bits.eq(self._config.row_bits),
            bank["config"].columns.eq(self.columns),
            bank["config"].rows.eq(self.rows),
        ]
        self._record(m, bank)
        m.d.sync += self.irq.eq(bank.interrupt)
        m.d.comb += self.idle.eq((self.irq == bank.interrupt) & ~bank["control"].clear)
        return m

    def _record(self, m: Module, bank: RegisterBank) -> None:
        """A report that comes with a `clear` counts as the first after it."""
        report = self.reports.payload
        clear = bank["control"].clear
        exited = self.reports.valid & report.events.exit
        faulted = self.reports.valid & report.events.fault
        exits = bank["exits"].count
        fault = bank["fault"]
        new_count = Signal(COUNT_BITS)
        m.d.comb += [
            new_count.eq((exits & ~clear.replicate(COUNT_BITS)) + exited),
            bank.raised["irq_status"].exit.eq(exited & (new_count >= bank["exits_wanted"].count)),
            bank.raised["irq_status"].fault.eq(faulted),
        ]
        m.d.sync += exits.eq(new_count)
        with m.If(faulted & (clear | ~fault.valid)):
            m.d.sync += [fault.valid.eq(1), fault.x.eq(report.node.x), fault.y.eq(report.node.y)]
        with m.Elif(clear):
            m.d.sync += [fault.valid.eq(0), fault.x.eq(0), fault.y.eq(0)]
