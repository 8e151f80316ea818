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
from .write_multiplexer import WriteMultiplexer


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
    """Which of `choices` to pass on."""
    choices: list[Signal]
    """The `count` inputs."""
    chosen: Signal
    """That choice."""

    def __init__(self, *, count: int, width: int) -> None:
        index = ceil_log2(count)
        super().__init__({"index": In(index), "choices": In(width).array(count), "chosen": Out(width)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        *others, last = self.choices
        # A switch, unlike an AND-OR tree, lets a simulator copy only the chosen value.
        with m.Switch(self.index):
            for number, choice in enumerate(others):
                with m.Case(number):
                    m.d.comb += self.chosen.eq(choice)
            with m.Default():
                m.d.comb += self.chosen.eq(last)
        return m


def _select(m: Module, name: str, index: Value, choices: Sequence[Value]) -> Value:
    """One of `choices`, from a `Selector` submodule of that name."""
    if len(choices) == 1:
        return choices[0]
    selector = Selector(count=len(choices), width=len(choices[0]))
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
        self._writers = [n for n, port in enumerate(self._ports) if port.writes]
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
        m.d.comb += [
            arbiter.requests.eq(Cat(link.request for link in self.links)),
            arbiter.locks.eq(Cat(link.lock for link in self.links)),
            Cat(link.grant for link in self.links).eq(arbiter.grants),
        ]

        row_bits = LINE_WORDS * stored_word_bits(config)
        grants = []
        rows = []
        for number in range(config.banks):
            bank = Bank(rows=config.rows, width=row_bits, mask_bits=mask_bits(config), purpose="sram_bank")
            m.submodules[f"bank_{number}"] = shared(bank)
            requests = Signal(len(self.links), name=f"requests_{number}")
            grant = Signal(len(self.links), name=f"grant_{number}")
            m.d.comb += [
                requests.eq(Cat(link.request & (link.bank == number) for link in self.links)),
                grant.eq(requests & arbiter.grants),
                bank.enable.eq((grant & ~Cat(link.refused for link in self.links)).any()),
                bank.row.eq(one_hot_select(grant, (link.row for link in self.links))),
                bank.write.eq(Cat(grant[n] & self.links[n].write for n in self._writers).any()),
            ]
            self._select_write_data(m, number, bank, requests, arbiter)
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

    def _select_write_data(
        self, m: Module, number: int, bank: Bank, requests: Signal, arbiter: BankArbiter
    ) -> None:
        """Gives a bank the data and the mask of the first of the writers that ask for it."""
        writers = self._writers
        multiplexer = WriteMultiplexer(self._config, [self._ports[n] for n in writers])
        m.submodules[f"to_bank_{number}"] = shared(multiplexer)
        for place, port in enumerate(writers):
            m.d.comb += [
                multiplexer.requests[place].eq(requests[port]),
                multiplexer.ahead_of[place].eq(Cat(arbiter.ahead_of[port][n] for n in writers)),
                multiplexer.data[place].eq(self.links[port].write_data),
                multiplexer.masks[place].eq(self.links[port].mask),
            ]
        m.d.comb += [bank.write_data.eq(multiplexer.write_data), bank.mask.eq(multiplexer.mask)]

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
