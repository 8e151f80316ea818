"""A bank of the branch target buffer (BTB), with its gshare direction counters."""

from amaranth import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory, WritePort
from amaranth.lib.wiring import In, Out
from amaranth.utils import exact_log2

from .pipeline import PC_FIELDS, WORD_SHIFT
from .ports import PC_BITS

COUNTERS_PER_TARGET = 4

_COUNTER = signed(2)
"""A two-bit saturating counter, which predicts taken unless it is negative.

So a fresh counter, 0, is weakly taken. That suits it, as a branch enters the BTB only once it has been taken.
"""
_STRONGLY_TAKEN = 1
_STRONGLY_NOT_TAKEN = -2
_COUNTER_ROW = data.ArrayLayout(_COUNTER, COUNTERS_PER_TARGET)


def valid_bits(m: Module, name: str, *ports: WritePort) -> Signal:
    """A bit for each row of a memory, which reset clears and a write by any of `ports` sets.

    Reset does not reach a memory's contents, so this is how it empties a table.
    """
    valid = Signal(1 << len(ports[0].addr), name=name)
    with m.If(Cat(port.en for port in ports).any()):
        updated: Value = valid
        for port in ports:
            updated |= Mux(port.en, 1 << port.addr, 0)
        m.d.sync += valid.eq(updated)
    return valid


class BtbBank(wiring.Component):
    """The targets and direction counters for one word position of every fetch block.

    There is a bank for each position, so that all the words of a block are looked up at once. The targets are
    direct-mapped, with full tags. The counters are gshare: they are indexed by the block's number XOR the
    thread's history. Lookups are combinational, and an update shows in the next cycle.
    """

    block: Signal
    """The number of the fetch block to look up."""
    history: Signal
    """The fetching thread's path history."""
    hit: Signal
    """The BTB has a target for this word of `block`."""
    target: Signal
    """That target."""
    predict_taken: Signal
    """The direction to predict, if the word is a conditional branch."""
    update: data.View
    """A resolved branch or jump to train on."""

    def __init__(self, *, sets: int) -> None:
        self._sets = sets
        block_bits = PC_FIELDS["block"].width
        history_bits = exact_log2(sets * COUNTERS_PER_TARGET)
        update = data.StructLayout(
            {
                "conditional": 1,  # Step its counter.
                "taken": 1,  # Step it up, not down. This alone records the target.
                "block": block_bits,
                "history": history_bits,
                "target": PC_BITS,
            }
        )
        super().__init__(
            {
                "block": In(block_bits),
                "history": In(history_bits),
                "hit": Out(1),
                "target": Out(PC_BITS),
                "predict_taken": Out(1),
                "update": In(update),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        self._targets(m)
        self._counters(m)
        return m

    def _targets(self, m: Module) -> None:
        """A block's low bits choose the set, and the rest are its tag."""
        update = self.update
        set_bits = exact_log2(self._sets)
        layout = data.StructLayout({"tag": len(self.block) - set_bits, "target": PC_BITS - WORD_SHIFT})
        m.submodules.targets = targets = Memory(shape=layout.size, depth=self._sets, init=[])
        lookup_port = targets.read_port(domain="comb")
        write_port = targets.write_port()
        valid = valid_bits(m, "targets_valid", write_port)
        entry = layout(lookup_port.data)
        m.d.comb += [
            lookup_port.addr.eq(self.block),
            self.hit.eq(valid.bit_select(lookup_port.addr, 1) & (entry.tag == self.block[set_bits:])),
            self.target.eq(entry.target << WORD_SHIFT),
            write_port.en.eq(update.taken),
            write_port.addr.eq(update.block),
            write_port.data.eq(Cat(update.block[set_bits:], update.target[WORD_SHIFT:])),
        ]

    def _counters(self, m: Module) -> None:
        """The counters lie in rows that share a valid bit. A row counts as zeros until its first update."""
        update = self.update
        index = data.StructLayout({"counter": exact_log2(COUNTERS_PER_TARGET), "row": exact_log2(self._sets)})
        m.submodules.counters = counters = Memory(shape=_COUNTER_ROW.size, depth=self._sets, init=[])
        lookup_port = counters.read_port(domain="comb")
        update_port = counters.read_port(domain="comb")
        write_port = counters.write_port()
        valid = valid_bits(m, "counters_valid", write_port)

        lookup_index = Signal(index)
        is_negative = _COUNTER_ROW(lookup_port.data)[lookup_index.counter][-1]
        m.d.comb += [
            lookup_index.eq(self.block ^ self.history),
            lookup_port.addr.eq(lookup_index.row),
            self.predict_taken.eq(~(valid.bit_select(lookup_index.row, 1) & is_negative)),
        ]

        # An update reads, modifies and writes a whole row. A counter saturates by not being written.
        update_index = Signal(index)
        old_row = Signal(_COUNTER_ROW)
        counter = Signal(_COUNTER)
        limit = Mux(update.taken, _STRONGLY_TAKEN, _STRONGLY_NOT_TAKEN)
        m.d.comb += [
            update_index.eq(update.block ^ update.history),
            update_port.addr.eq(update_index.row),
            old_row.eq(Mux(valid.bit_select(update_index.row, 1), update_port.data, 0)),
            counter.eq(old_row[update_index.counter]),
            write_port.addr.eq(update_index.row),
            write_port.en.eq(update.conditional & (counter != limit)),
        ]
        stepped = counter + Mux(update.taken, 1, -1)
        new_row = _COUNTER_ROW(write_port.data)
        for number in range(COUNTERS_PER_TARGET):
            m.d.comb += new_row[number].eq(Mux(update_index.counter == number, stepped, old_row[number]))
