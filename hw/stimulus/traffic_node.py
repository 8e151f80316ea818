"""A trace-driven traffic generator and sink: it sends a script of packets, and logs what it receives."""

from amaranth import Cat, Const, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from ..common.shared import shared
from ..common.sram.bank import Bank
from ..config import RouterConfig
from ..noc.link.flit import COORDINATE, CREDIT_BITS, RECTANGLE, LinkInterface, link_signature
from ..noc.link.sender import Credits
from ..noc.router.top import router_flit

SCRIPT_ROWS = 1 << 13
LOG_ROWS = 1 << 16
INDEX_BITS = 16
"""The width of a script row's number, which its packet carries as its header."""

_CHANNEL_BITS = 2
"""A router has at most four classes."""
_GOLDEN_RATIO = 0x9E3779B9
"""2^32 / φ. Its multiples are well spread, so each word of a packet's data is different."""

# Every field is whole bytes, so that a host can view the memories as arrays of records.
SCRIPT_ROW = data.StructLayout(
    {
        "release": 32,  # The first cycle in which the packet may be sent.
        "dest": RECTANGLE,
        "channel": 8,
        "skip_source": 8,
    }
)
LOG_ROW = data.StructLayout(
    {
        "arrival": 32,  # The cycle in which the packet came.
        "source": COORDINATE,
        "index": INDEX_BITS,  # Its row in its source's script.
        "channel": 8,
        "intact": 8,  # 1 if its data was the expected pattern.
    }
)


class TrafficNode(wiring.Component):
    """Sends the first `length` rows of the memory `script` in order, and logs every arrival in `log`.

    It sends up to a packet a cycle, each once its release cycle has come and its channel has a credit. A
    packet's data is a pattern made from its row's number and its source, so the receiver can check it with
    no copy of the script. Every arrival is taken at once, and its credit returns in the next cycle.
    """

    place: data.View
    """This node's `COORDINATE`."""
    now: Signal
    """The cycle."""
    length: Signal
    """How many rows of the script to send."""
    o: LinkInterface
    """To the router's `local_in`."""
    i: LinkInterface
    """From the router's `local_out`."""
    received: Signal
    """Counts the arrivals. It is also the next row of the log, which wraps."""
    idle: Signal
    """It has no row to send, and owes no credit."""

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

    def elaborate(self, platform: object) -> Module:
        m = Module()
        row_valid = self._send(m)
        self._receive(m)
        m.d.comb += self.idle.eq(~row_valid & ~self.i.credit.valid)
        return m

    def _pattern(self, source: data.View, index: Value) -> Value:
        """The data of the packet that `source` sends for row `index` of its script."""
        data_bytes = self._config.data_bytes
        seed = Cat(index[:INDEX_BITS], source)
        word_count = (data_bytes + 3) // 4
        salts = [Const(_GOLDEN_RATIO * (word + 1) % 2**32, 32) for word in range(word_count)]
        return Cat(seed ^ salt for salt in salts)[: 8 * data_bytes]

    def _send(self, m: Module) -> Signal:
        """Returns whether a row of the script is waiting to be sent."""
        script = Bank(rows=SCRIPT_ROWS, width=SCRIPT_ROW.size, mask_bits=1, purpose="script_ram")
        m.submodules.script = shared(script)
        m.submodules.credits = credits = Credits(
            channels=self._config.classes, slots=self._config.injection_slots
        )
        wiring.connect(m, wiring.flipped(self.o.credit), credits.returned)

        # The bank's read is registered, so it is addressed with the next cycle's index.
        index = Signal(INDEX_BITS)
        next_index = Signal(INDEX_BITS)
        row_valid = Signal()
        row = SCRIPT_ROW(script.read_data)
        flit = self.o.flit
        m.d.comb += [
            next_index.eq(index + flit.valid),
            script.enable.eq(next_index < self.length),
            script.row.eq(next_index),
        ]
        m.d.sync += [index.eq(next_index), row_valid.eq(script.enable)]

        # Outputs may not depend combinationally on inputs, so they use copies of the time and the place.
        now = Signal.like(self.now)
        place = Signal(COORDINATE)
        with m.If(script.enable):
            m.d.sync += [now.eq(self.now + 1), place.eq(self.place)]

        channel = row.channel[:_CHANNEL_BITS]
        released = row.release <= now
        has_credit = (credits.available >> channel)[0]
        m.d.comb += [
            flit.valid.eq(row_valid & released & has_credit),
            flit.payload.data.eq(self._pattern(place, index)),
            flit.payload.header.eq(index),
            flit.payload.dest.eq(row.dest),
            flit.payload.skip_source.eq(row.skip_source),
            flit.payload.channel.eq(row.channel),
            credits.spend.eq(flit.valid << channel),
        ]
        return row_valid

    def _receive(self, m: Module) -> None:
        log = Bank(rows=LOG_ROWS, width=LOG_ROW.size, mask_bits=1, purpose="log_ram")
        m.submodules.log = shared(log)
        row = LOG_ROW(log.write_data)
        flit = self.i.flit
        expected = self._pattern(flit.payload.source, flit.payload.header)
        m.d.comb += [
            log.enable.eq(flit.valid),
            log.write.eq(1),
            log.mask.eq(1),
            log.row.eq(self.received),
            row.arrival.eq(self.now),
            row.source.eq(flit.payload.source),
            row.index.eq(flit.payload.header),
            row.channel.eq(flit.payload.channel),
            row.intact.eq(flit.payload.data == expected),
        ]
        m.d.sync += [self.received.eq(self.received + flit.valid), self.i.credit.valid.eq(flit.valid)]
        with m.If(flit.valid):  # One credit, in the flit's own channel.
            m.d.sync += self.i.credit.payload.eq(1 << (CREDIT_BITS * flit.payload.channel))
