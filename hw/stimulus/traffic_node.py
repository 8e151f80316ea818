"""A node for exercising a network: it sends a script of packets, and logs what it receives."""

from typing import Any

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..common.shared import shared
from ..common.sram.bank import Bank
from ..config import RouterConfig
from ..noc.link.flit import COORDINATE, CREDIT_BITS, RECTANGLE, link_signature
from ..noc.link.sender import Credits
from ..noc.router.top import router_flit

SCRIPT_ROWS, LOG_ROWS = 1 << 13, 1 << 16
INDEX_BITS = 16

# Every field is whole bytes, so that a host can view the memories as arrays of records.
SCRIPT_ROW = data.StructLayout({"release": 32, "dest": RECTANGLE, "channel": 8, "skip_source": 8})
LOG_ROW = data.StructLayout(
    {"arrival": 32, "source": COORDINATE, "index": INDEX_BITS, "channel": 8, "intact": 8}
)


class TrafficNode(wiring.Component):
    """Sends the first `length` rows of `script` in order, each no sooner than its release cycle.

    A packet's header is its row, and its data a pattern made from that and its `place`. Every arrival is
    taken at once, checked against the pattern, and written to `log`, which wraps. `received` counts them.
    """

    place: data.View
    now: Signal
    length: Signal
    o: Any
    i: Any
    received: Signal
    idle: Signal

    def __init__(self, config: RouterConfig) -> None:
        if config.header_bits < INDEX_BITS:
            raise ValueError(
                f"header_bits must be at least {INDEX_BITS} for traffic, not {config.header_bits}"
            )
        self._config = config
        link = link_signature(router_flit(config), config.classes)
        super().__init__(
            {
                "place": In(COORDINATE),
                "now": In(32),
                "length": In(range(SCRIPT_ROWS + 1)),
                "o": Out(link),
                "i": In(link),
                "received": Out(32),
                "idle": Out(1),
            }
        )

    def _pattern(self, place: data.View, index: Value) -> Value:
        seed = Cat(index[:INDEX_BITS], place)
        words = range((self._config.data_bytes + 3) // 4)
        return Cat(seed ^ Const(0x9E3779B9 * (word + 1) % 2**32, 32) for word in words)[
            : 8 * self._config.data_bytes
        ]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        sending = self._send(m)
        self._receive(m)
        m.d.comb += self.idle.eq(~sending & ~self.i.credit.valid)
        return m

    def _send(self, m: Module) -> Signal:
        script = Bank(rows=SCRIPT_ROWS, width=SCRIPT_ROW.size, mask_bits=1)
        m.submodules.script = shared(script)
        m.submodules.credits = credits = Credits(channels=self._config.classes, slots=self._config.slots)
        wiring.connect(m, wiring.flipped(self.o.credit), credits.returned)
        row, flit = SCRIPT_ROW(script.read_data), self.o.flit
        index = Signal(INDEX_BITS)
        next_index = Signal(INDEX_BITS)
        # Outputs may not depend on inputs, so they use copies of the time and the place.
        sending = Signal()
        now = Signal.like(self.now)
        place = Signal(COORDINATE)
        m.d.comb += [
            flit.valid.eq(sending & (row.release <= now) & (credits.available >> row.channel[:2])[0]),
            flit.payload.data.eq(self._pattern(place, index)),
            flit.payload.header.eq(index),
            flit.payload.dest.eq(row.dest),
            flit.payload.skip_source.eq(row.skip_source),
            flit.payload.channel.eq(row.channel),
            credits.spend.eq(flit.valid << row.channel[:2]),
            next_index.eq(index + flit.valid),
            script.enable.eq(next_index < self.length),
            script.row.eq(next_index),
        ]
        m.d.sync += [index.eq(next_index), sending.eq(script.enable)]
        with m.If(script.enable):
            m.d.sync += [now.eq(self.now + 1), place.eq(self.place)]
        return sending

    def _receive(self, m: Module) -> None:
        log = Bank(rows=LOG_ROWS, width=LOG_ROW.size, mask_bits=1)
        m.submodules.log = shared(log)
        row, flit = LOG_ROW(log.write_data), self.i.flit
        m.d.comb += [
            log.enable.eq(flit.valid),
            log.write.eq(1),
            log.mask.eq(1),
            log.row.eq(self.received),
            row.arrival.eq(self.now),
            row.source.eq(flit.payload.source),
            row.index.eq(flit.payload.header),
            row.channel.eq(flit.payload.channel),
            row.intact.eq(flit.payload.data == self._pattern(flit.payload.source, flit.payload.header)),
        ]
        m.d.sync += [self.received.eq(self.received + flit.valid), self.i.credit.valid.eq(flit.valid)]
        with m.If(flit.valid):
            m.d.sync += self.i.credit.payload.eq(1 << (CREDIT_BITS * flit.payload.channel))
