"""The SRAM's banks, and the crossbar that shares them between its ports."""

from collections.abc import Sequence
from typing import Protocol

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from amaranth.utils import ceil_log2

from ...config import LINE_BYTES, SramConfig, SramPort
from ..interface import Interface
from ..select import one_hot_select
from ..shared import shared
from ..sram_map import LINE_WORDS, mask_bits, stored_word_bits
from ..stage import delayed
from .arbiter import BankArbiter
from .bank import Bank
from .protocol import WORD_BYTES


class CrossbarLink(Interface, Protocol):
    """A port's link to the crossbar. Its data is as it is stored, with any check bits: a row, or one word."""

    request: Signal
    """The port asks for `bank` in this cycle."""
    bank: Signal
    """The number of the bank."""
    refused: Signal
    """The request has a fault. It still takes its turn, which keeps the checks off the arbiter's path."""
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
        "refused": Out(1),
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
    """Which of `choices` to pass on: its number, or if the selector is `one_hot`, its bit. Then the last
    choice needs no bit, as it is the default."""
    choices: list[Signal]
    """The `count` inputs."""
    chosen: Signal
    """That choice."""

    def __init__(self, *, count: int, width: int, one_hot: bool) -> None:
        self._one_hot = one_hot
        index = count - 1 if one_hot else ceil_log2(count)
        super().__init__({"index": In(index), "choices": In(width).array(count), "chosen": Out(width)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        *others, last = self.choices
        # A switch, unlike an AND-OR tree, lets a simulator copy only the chosen value.
        with m.Switch(self.index):
            for number, choice in enumerate(others):
                pattern = ("1" + "-" * number).rjust(len(self.index), "-") if self._one_hot else number
                with m.Case(pattern):
                    m.d.comb += self.chosen.eq(choice)
            with m.Default():
                m.d.comb += self.chosen.eq(last)
        return m


def _select(m: Module, name: str, index: Value, choices: Sequence[Value], *, one_hot: bool = False) -> Value:
    """One of `choices`, from a `Selector` submodule of that name."""
    if len(choices) == 1:
        return choices[0]
    selector = Selector(count=len(choices), width=len(choices[0]), one_hot=one_hot)
    m.submodules[name] = shared(selector)
    m.d.comb += selector.index.eq(index)
    m.d.comb += [pin.eq(choice) for pin, choice in zip(selector.choices, choices, strict=True)]
    return selector.chosen


class Crossbar(wiring.Component):
    """The banks, and the arbiter that grants each of them to one of the ports in every cycle.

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

        arbiter = BankArbiter(ports=len(self.links), banks=config.banks)
        m.submodules.arbiter = arbiter
        m.d.comb += [pin.eq(link.bank) for pin, link in zip(arbiter.banks, self.links, strict=True)]
        # Only the writers contend for a bank's write data, as it does not matter if a reader wins.
        writers = sum(port.writes << number for number, port in enumerate(self._ports))
        first_writers = Signal(len(self.links))
        m.d.comb += [
            arbiter.requests.eq(Cat(link.request for link in self.links)),
            arbiter.locks.eq(Cat(link.lock for link in self.links)),
            Cat(link.grant for link in self.links).eq(arbiter.grants),
            first_writers.eq(Cat(~(rivals & writers).any() for rivals in arbiter.beaten_by)),
        ]

        row_bits = LINE_WORDS * stored_word_bits(config)
        grants = []
        rows = []
        for number in range(config.banks):
            bank = Bank(rows=config.rows, width=row_bits, mask_bits=mask_bits(config), purpose="sram_bank")
            m.submodules[f"bank_{number}"] = shared(bank)
            requests = Signal(len(self.links), name=f"requests_{number}")
            grant = Signal(len(self.links), name=f"grant_{number}")
            writer = Signal(len(self.links), name=f"writer_{number}")
            m.d.comb += [
                requests.eq(Cat(link.request & (link.bank == number) for link in self.links)),
                grant.eq(requests & arbiter.grants),
                writer.eq(requests & first_writers),
                bank.enable.eq((grant & ~Cat(link.refused for link in self.links)).any()),
                bank.row.eq(one_hot_select(grant, (link.row for link in self.links))),
            ]
            self._connect_writers(m, number, bank, grant, writer)
            if config.ecc:
                with m.If(self.clearing):  # Nothing is granted, so the data is zero.
                    m.d.comb += [
                        bank.enable.eq(1),
                        bank.write.eq(1),
                        bank.row.eq(clear_row),
                        bank.mask.eq(-1),
                    ]
            grants.append(grant)
            rows.append(self._output_of(m, number, bank))
        self._connect_readers(m, grants, rows)
        return m

    def _connect_writers(self, m: Module, number: int, bank: Bank, grant: Signal, writer: Signal) -> None:
        """Gives a bank the data of the first of the ports that can write, and writes if that port won."""
        numbers = [n for n, port in enumerate(self._ports) if port.writes]
        writers = [(writer[n], self.links[n]) for n in numbers]
        selects = [granted for granted, _ in writers]
        m.d.comb += [
            bank.write.eq(Cat(grant[n] & self.links[n].write for n in numbers).any()),
            bank.mask.eq(one_hot_select(selects, (link.mask for _, link in writers))),
        ]
        wide = [(granted, link.write_data) for granted, link in writers if not hasattr(link, "word")]
        narrow = [(granted, link.write_data) for granted, link in writers if hasattr(link, "word")]
        choices: list[Value] = [data for _, data in wide]
        # The last choice is the default. With ECC it must be zero while nothing is granted, for `clearing`.
        if narrow or self._config.ecc:
            word = Signal(stored_word_bits(self._config), name=f"write_word_{number}")
            if narrow:
                m.d.comb += word.eq(one_hot_select(*zip(*narrow, strict=True)))
            # The word is repeated across the row, and the mask picks the copy that is stored.
            choices.append(word.replicate(LINE_WORDS))
        index = Cat(granted for granted, _ in wide)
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
