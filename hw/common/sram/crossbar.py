"""The SRAM's banks, and the crossbar that shares them between its ports."""

from typing import Protocol

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...config import SramConfig
from ..arbiter import RoundRobin
from ..interface import Interface
from ..shared import shared
from ..sram_map import LINE_WORDS, mask_bits, stored_word_bits
from .bank import Bank


class CrossbarLink(Interface, Protocol):
    """A port's link to the crossbar. Its data is a whole row as it is stored, with any check bits."""

    request: Signal
    """The port asks for `bank` in this cycle."""
    bank: Signal
    """The number of the bank."""
    lock: Signal
    """If it is granted, the port also wins this bank in the next cycle: for a read-modify-write."""
    grant: Signal
    """From the crossbar, in the same cycle: the access takes place. If not, the port asks again."""
    write: Signal
    """The access is a write, and not a read."""
    row: Signal
    """The row within the bank."""
    mask: Signal
    """A write's enables: one for each byte, or with ECC for each codeword."""
    write_data: Signal
    """The row to write."""
    read_data: Signal
    """From the crossbar: the row, in the cycle after a read was granted."""


def link_signature(config: SramConfig) -> wiring.Signature:
    """A `CrossbarLink`, as the port sees it."""
    row_bits = LINE_WORDS * stored_word_bits(config)
    return wiring.Signature(
        {
            "request": Out(1),
            "bank": Out(range(max(config.banks, 2))),
            "lock": Out(1),
            "grant": In(1),
            "write": Out(1),
            "row": Out(range(config.rows)),
            "mask": Out(mask_bits(config)),
            "write_data": Out(row_bits),
            "read_data": In(row_bits),
        }
    )


class Selector(wiring.Component):
    """A multiplexer, as a module that all of the crossbar's wide data paths can share. Combinational."""

    index: Signal
    """Which of `choices` to pass on."""
    choices: list[Signal]
    """The `count` inputs."""
    chosen: Signal
    """`choices[index]`, or zero if there is no such choice."""

    def __init__(self, *, index_bits: int, count: int, width: int) -> None:
        super().__init__({"index": In(index_bits), "choices": In(width).array(count), "chosen": Out(width)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        # A switch, unlike an AND-OR tree, lets a simulator copy only the chosen value.
        with m.Switch(self.index):
            for number, choice in enumerate(self.choices):
                with m.Case(number):
                    m.d.comb += self.chosen.eq(choice)
        return m


def _select(m: Module, name: str, index: Value, choices: list[Signal]) -> Signal:
    """`choices[index]`, from a `Selector` submodule of that name."""
    selector = Selector(index_bits=len(index), count=len(choices), width=len(choices[0]))
    m.submodules[name] = shared(selector)
    m.d.comb += selector.index.eq(index)
    m.d.comb += [pin.eq(choice) for pin, choice in zip(selector.choices, choices, strict=True)]
    return selector.chosen


class Crossbar(wiring.Component):
    """The banks, each behind a round-robin arbiter that grants it to one of the ports in every cycle.

    A grant is combinational, and read data follows it by one cycle.
    """

    links: list[CrossbarLink]
    """One for each of `config.ports`."""
    clearing: Signal
    """With ECC, high for `config.rows` cycles after a reset, while zeros are written to every row so that
    each word is a valid codeword. No port may make a request meanwhile."""

    def __init__(self, config: SramConfig) -> None:
        self._config = config
        super().__init__({"links": In(link_signature(config)).array(len(config.ports)), "clearing": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        clear_row = Signal(range(config.rows + 1))
        if config.ecc:
            m.d.comb += self.clearing.eq(clear_row != config.rows)
            m.d.sync += clear_row.eq(clear_row + self.clearing)

        row_bits = LINE_WORDS * stored_word_bits(config)
        banks = [
            Bank(rows=config.rows, width=row_bits, mask_bits=mask_bits(config), purpose="sram_bank")
            for _ in range(config.banks)
        ]
        arbiters = [RoundRobin(len(self.links)) for _ in banks]
        for number, (bank, arbiter) in enumerate(zip(banks, arbiters, strict=True)):
            m.submodules[f"bank_{number}"] = shared(bank)
            m.submodules[f"arbiter_{number}"] = shared(arbiter)
            m.d.comb += [
                arbiter.requests.eq(Cat(link.request & (link.bank == number) for link in self.links)),
                arbiter.hold.eq((arbiter.grant & Cat(link.lock for link in self.links)).any()),
            ]
            self._drive_bank(m, number, bank, arbiter, clear_row)

        for number, link in enumerate(self.links):
            m.d.comb += link.grant.eq(Cat(arbiter.grant[number] for arbiter in arbiters).any())
            # This follows the request and not the grant, as a port that lost ignores its read data.
            last_bank = Signal.like(link.bank, name=f"last_bank_{number}")
            with m.If(link.request):
                m.d.sync += last_bank.eq(link.bank)
            rows = [bank.read_data for bank in banks]
            m.d.comb += link.read_data.eq(_select(m, f"to_port_{number}", last_bank, rows))
        return m

    def _drive_bank(self, m: Module, number: int, bank: Bank, arbiter: RoundRobin, clear_row: Signal) -> None:
        """Connects a bank's inputs to the port that won it, or clears a row."""
        # While clearing, this index is past the last port, so the selector gives the zeros to write.
        owner = Cat(arbiter.winner, self.clearing) if self._config.ecc else arbiter.winner
        write_data = [link.write_data for link in self.links]
        m.d.comb += [
            bank.enable.eq(arbiter.requests.any() | self.clearing),
            bank.write_data.eq(_select(m, f"to_bank_{number}", owner, write_data)),
        ]
        with m.Switch(owner):
            for port, link in enumerate(self.links):
                with m.Case(port):
                    m.d.comb += [bank.write.eq(link.write), bank.row.eq(link.row), bank.mask.eq(link.mask)]
        with m.If(self.clearing):
            m.d.comb += [bank.write.eq(1), bank.row.eq(clear_row), bank.mask.eq(-1)]
