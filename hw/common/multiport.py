"""Two ways to build a small memory with several write ports, and reads in the same cycle."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from amaranth import Array, Module, Value
from amaranth.lib.memory import Memory


class Write(NamedTuple):
    enable: Value
    address: Value
    data: Any


def _attach(m: Module, memory: Memory, writes: Sequence[Write], addresses: Sequence[Value]) -> list[Any]:
    for write in writes:
        port = memory.write_port()
        m.d.comb += [port.en.eq(write.enable), port.addr.eq(write.address), port.data.eq(write.data)]
    words = []
    for address in addresses:
        port = memory.read_port(domain="comb")
        m.d.comb += port.addr.eq(address)
        words.append(port.data)
    return words


def in_one(m: Module, depth: int, writes: Sequence[Write], addresses: Sequence[Value]) -> list[Any]:
    """Gives the words at `addresses`. It becomes flip-flops, each behind a choice of the writes."""
    m.submodules.registers = memory = Memory(shape=len(writes[0].data), depth=depth, init=[])
    return _attach(m, memory, writes, addresses)


def in_copies(m: Module, depth: int, writes: Sequence[Write], addresses: Sequence[Value]) -> list[Any]:
    """The same for an FPGA, whose LUT RAM has one write port.

    Each write has a memory to itself, and a table says which of them has a word's latest value.
    """
    m.submodules.latest = latest = Memory(shape=range(len(writes)), depth=depth, init=[])
    owners = _attach(m, latest, [write._replace(data=n) for n, write in enumerate(writes)], addresses)
    words = []
    for number, write in enumerate(writes):
        m.submodules[f"copy_{number}"] = copy = Memory(shape=len(write.data), depth=depth, init=[])
        words.append(_attach(m, copy, [write], addresses))
    return [Array(choices)[owner] for owner, *choices in zip(owners, *words, strict=True)]
