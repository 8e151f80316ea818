"""Two ways to build a register file with several write ports and combinational reads.

Both take the writes and the read addresses, and give the word at each address. A write shows from the
next cycle, and no two writes in a cycle may have the same address. Address 0 reads as zero, as x0 does.
"""

from collections.abc import Sequence
from typing import NamedTuple

from amaranth import Array, Cat, Const, Module, Mux, Signal, Value
from amaranth.lib.memory import Memory

from .select import one_hot_select


class Write(NamedTuple):
    """What drives one write port."""

    enable: Value
    address: Value
    data: Value


def _add_ports(m: Module, memory: Memory, writes: Sequence[Write], addresses: Sequence[Value]) -> list[Value]:
    """Gives `memory` a port for each write and each read address, and returns the words that are read."""
    for write in writes:
        port = memory.write_port()
        m.d.comb += [port.en.eq(write.enable), port.addr.eq(write.address), port.data.eq(write.data)]
    words = []
    for address in addresses:
        port = memory.read_port(domain="comb")
        m.d.comb += port.addr.eq(address)
        words.append(port.data)
    return words


def flop_regfile(m: Module, depth: int, writes: Sequence[Write], addresses: Sequence[Value]) -> list[Value]:
    """Flip-flops, between AND-OR multiplexers.

    A `Memory` would give its write ports priorities and its reads trees of 2:1 multiplexers, which take half
    as much area again.
    """
    width = len(writes[0].data)
    targets = [Signal(depth, name=f"write_{port}_target") for port in range(len(writes))]  # One-hot.
    for mask, write in zip(targets, writes, strict=True):
        m.d.comb += mask.eq(Mux(write.enable, 1 << write.address, 0))
    rows = {number: Signal(width, name=f"x{number}", reset_less=True) for number in range(1, depth)}
    for number, row in rows.items():
        selects = [mask[number] for mask in targets]
        with m.If(Cat(selects).any()):
            m.d.sync += row.eq(one_hot_select(selects, (write.data for write in writes)))

    words: list[Value] = []
    for port, address in enumerate(addresses):
        word = Signal(width, name=f"read_{port}_word")
        with m.Switch(address):
            for number, row in rows.items():
                with m.Case(number):
                    m.d.comb += word.eq(row)
        words.append(word)
    return words


def lvt_regfile(m: Module, depth: int, writes: Sequence[Write], addresses: Sequence[Value]) -> list[Value]:
    """A live-value table (LVT) register file, for an FPGA, whose LUT RAM has only one write port.

    Each write port has a copy of the memory to itself. The table records which port last wrote each
    address, and a read takes its word from that port's copy. Only the narrow table needs flip-flops.
    """
    m.submodules.live_value_table = table = Memory(shape=range(len(writes)), depth=depth, init=[])
    table_writes = [write._replace(data=Const(number)) for number, write in enumerate(writes)]
    live_copies = _add_ports(m, table, table_writes, addresses)

    words_by_copy = []
    for number, write in enumerate(writes):
        m.submodules[f"copy_{number}"] = copy = Memory(shape=len(write.data), depth=depth, init=[])
        words_by_copy.append(_add_ports(m, copy, [write], addresses))
    words_by_read = zip(*words_by_copy, strict=True)
    reads = zip(addresses, words_by_read, live_copies, strict=True)
    return [Mux(address.any(), Array(words)[live], 0) for address, words, live in reads]
