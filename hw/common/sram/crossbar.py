"""The SRAM's banks, and the crossbar that shares them between its ports."""

from collections.abc import Sequence
from typing import Protocol

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...config import LINE_BYTES, SramConfig, SramPort
from ..arbiter import RoundRobin
from ..interface import Interface
from ..select import one_hot_select
from ..shared import shared
from ..sram_map import LINE_WORDS, mask_bits, stored_word_bits
from ..stage import delayed
from .bank import Bank
from .protocol import WORD_BYTES


class CrossbarLink(Interface, Protocol):
    """A port's link to the crossbar. Its data is as it is stored, with any check bits: a row, or one word."""

    request: Signal
    """The port asks for `bank` in this cycle."""
    bank: Signal
    """The number of the bank."""
    lock: Signal
    """If it is granted, the port also wins this bank in the next cycle: for a read-modify-write."""
    grant: Signal
    """From the crossbar, in the same cycle: the access takes place. If not, the port asks again."""
    row: Signal
    """The row within the bank."""
    word: Signal
    """The word within the row. Only a narrow port has it."""
    write: Signal
    """The access is a write, and not a read. Only a port that writes has this and the next two."""
    mask: Signal
    """A write's enables in the whole row: one for each byte, or with ECC for each codeword."""
    write_data: Signal
    """What to write."""
    read_data: Signal
    """From the crossbar, `config.latency` cycles after a read was granted. See `reads_bank`."""


def reads_bank(config: SramConfig, port: SramPort) -> bool:
    """With ECC, even a port that only writes must read a word to change part of it."""
    return port.reads or config.ecc


def link_signature(config: SramConfig, port: SramPort) -> wiring.Signature:
    """A `CrossbarLink`, as the port sees it."""
    data_bits = port.width // WORD_BYTES * stored_word_bits(config)
    members = {
        "request": Out(1),
        "bank": Out(range(max(config.banks, 2))),
        "lock": Out(1),
        "grant": In(1),
        "row": Out(range(config.rows)),
    }
    if port.width < LINE_BYTES:
        members["word"] = Out(range(LINE_WORDS))
    if port.writes:
        members |= {"write": Out(1), "mask": Out(mask_bits(config)), "write_data": Out(data_bits)}
    if reads_bank(config, port):
        members["read_data"] = In(data_bits)
    return wiring.Signature(members)


class Selector(wiring.Component):
    """A multiplexer, as a module that the crossbar's wide data paths can share. Combinational."""

    index: Signal
    """Which of `choices` to pass on: its number, or if the selector is `one_hot`, its bit."""
    choices: list[Signal]
    """The `count` inputs."""
    chosen: Signal
    """That choice, or zero if there is none such."""

    def __init__(self, *, count: int, width: int, one_hot: bool) -> None:
        self._codes = [1 << number if one_hot else number for number in range(count)]
        index = range(max(self._codes[-1] + 1, 2))
        super().__init__({"index": In(index), "choices": In(width).array(count), "chosen": Out(width)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # A switch, unlike an AND-OR tree, lets a simulator copy only the chosen value.
        with m.Switch(self.index):
            for code, choice in zip(self._codes, self.choices, strict=True):
                with m.Case(code):
                    m.d.comb += self.chosen.eq(choice)
        return m


def _select(m: Module, name: str, index: Value, choices: Sequence[Value], *, one_hot: bool = False) -> Signal:
    """One of `choices`, from a `Selector` submodule of that name."""
    selector = Selector(count=len(choices), width=len(choices[0]), one_hot=one_hot)
    m.submodules[name] = shared(selector)
    m.d.comb += selector.index.eq(index)
    m.d.comb += [pin.eq(choice) for pin, choice in zip(selector.choices, choices, strict=True)]
    return selector.chosen


class Crossbar(wiring.Component):
    """The banks, each behind a round-robin arbiter that grants it to one of the ports in every cycle.

    A grant is combinational, and read data follows it by `config.latency` cycles. There are data paths only
    for the directions that a port uses. A bank serves one port at a time, so the narrow ports share one path
    into each bank and one out of it, and only a word's width is switched among them.
    """

    links: list[CrossbarLink]
    """One for each of `config.ports`."""
    clearing: Signal
    """With ECC, high for `config.rows` cycles after a reset, while zeros are written to every row so that
    each word is a valid codeword. No port may make a request meanwhile."""

    def __init__(self, config: SramConfig) -> None:
        self._config = config
        self._ports = config.each_port
        links = {f"link_{n}": In(link_signature(config, port)) for n, port in enumerate(self._ports)}
        super().__init__({**links, "clearing": Out(1)})
        self.links = [getattr(self, name) for name in links]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        clear_row = Signal(range(config.rows + 1))
        if config.ecc:
            m.d.comb += self.clearing.eq(clear_row != config.rows)
            m.d.sync += clear_row.eq(clear_row + self.clearing)

        row_bits = LINE_WORDS * stored_word_bits(config)
        grants = []
        rows = []
        for number in range(config.banks):
            bank = Bank(rows=config.rows, width=row_bits, mask_bits=mask_bits(config), purpose="sram_bank")
            arbiter = RoundRobin(len(self.links))
            m.submodules[f"bank_{number}"] = shared(bank)
            m.submodules[f"arbiter_{number}"] = shared(arbiter)
            m.d.comb += [
                arbiter.requests.eq(Cat(link.request & (link.bank == number) for link in self.links)),
                arbiter.hold.eq((arbiter.grant & Cat(link.lock for link in self.links)).any()),
                bank.enable.eq(arbiter.requests.any()),
                bank.row.eq(one_hot_select(arbiter.grant, (link.row for link in self.links))),
            ]
            self._connect_writers(m, number, bank, arbiter.grant)
            if config.ecc:
                with m.If(self.clearing):  # Nothing is granted, so the data is zero.
                    m.d.comb += [
                        bank.enable.eq(1),
                        bank.write.eq(1),
                        bank.row.eq(clear_row),
                        bank.mask.eq(-1),
                    ]
            grants.append(arbiter.grant)
            rows.append(self._output_of(m, number, bank))

        for number, link in enumerate(self.links):
            m.d.comb += link.grant.eq(Cat(grant[number] for grant in grants).any())
        self._connect_readers(m, grants, rows)
        return m

    def _connect_writers(self, m: Module, number: int, bank: Bank, grant: Signal) -> None:
        """Gives a bank the write of the port that won it."""
        writers = [(grant[n], self.links[n]) for n, port in enumerate(self._ports) if port.writes]
        selects = [granted for granted, _ in writers]
        m.d.comb += [
            bank.write.eq(Cat(granted & link.write for granted, link in writers).any()),
            bank.mask.eq(one_hot_select(selects, (link.mask for _, link in writers))),
        ]
        sources: list[tuple[Value, Value]]
        sources = [(granted, link.write_data) for granted, link in writers if not hasattr(link, "word")]
        if narrow := [(granted, link.write_data) for granted, link in writers if hasattr(link, "word")]:
            word = Signal(stored_word_bits(self._config), name=f"write_word_{number}")
            narrow_grants = Cat(granted for granted, _ in narrow)
            m.d.comb += word.eq(one_hot_select(narrow_grants, (data for _, data in narrow)))
            # The word is repeated across the row, and the mask picks the copy that is stored.
            sources.append((narrow_grants.any(), word.replicate(LINE_WORDS)))
        index = Cat(granted for granted, _ in sources)
        choices = [data for _, data in sources]
        m.d.comb += bank.write_data.eq(_select(m, f"to_bank_{number}", index, choices, one_hot=True))

    def _output_of(self, m: Module, number: int, bank: Bank) -> Signal:
        """A bank's read data, after the output register if there is one."""
        if not self._config.output_register:
            return bank.read_data
        was_read = Signal(name=f"was_read_{number}", reset_less=True)
        output = Signal.like(bank.read_data, name=f"output_{number}", reset_less=True)
        m.d.sync += was_read.eq(bank.enable & ~bank.write)
        with m.If(was_read):
            m.d.sync += output.eq(bank.read_data)
        return output

    def _connect_readers(self, m: Module, grants: list[Signal], rows: list[Signal]) -> None:
        """Takes each bank's data to the port that read it."""
        latency = self._config.latency
        readers = [n for n, port in enumerate(self._ports) if reads_bank(self._config, port)]
        narrow = [n for n in readers if self._ports[n].width < LINE_BYTES]
        words = []
        for number, (grant, row) in enumerate(zip(grants, rows, strict=True) if narrow else ()):
            word = one_hot_select((grant[n] for n in narrow), (self.links[n].word for n in narrow))
            read_word = delayed(m, word, latency, name=f"read_word_{number}")
            choices = [row.word_select(n, stored_word_bits(self._config)) for n in range(LINE_WORDS)]
            words.append(_select(m, f"word_of_bank_{number}", read_word, choices))
        for number in readers:
            link = self.links[number]
            # This follows the request and not the grant, as a port that lost ignores its read data.
            read_bank = delayed(m, link.bank, latency, name=f"read_bank_{number}", enable=link.request)
            choices = words if number in narrow else rows
            m.d.comb += link.read_data.eq(_select(m, f"to_port_{number}", read_bank, choices))
