"""The SRAM's banks, and the switch that shares them between its ports."""

from typing import Any

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...config import SramConfig
from ..arbiter import RoundRobin
from ..shared import shared
from ..sram_map import LINE_WORDS, mask_bits, stored_word_bits
from .bank import Bank


def link_signature(config: SramConfig) -> wiring.Signature:
    """A port's link to the crossbar.

    A `bid` for `bank` is `granted` in the same cycle or not at all, and the row that it read is on
    `read_data` in the next. A port that wins with `hold` set also wins that bank in the next cycle.
    """
    row_bits = LINE_WORDS * stored_word_bits(config)
    return wiring.Signature(
        {
            "bid": Out(1),
            "bank": Out(range(max(config.banks, 2))),
            "hold": Out(1),
            "granted": In(1),
            "write": Out(1),
            "row": Out(range(config.rows)),
            "mask": Out(mask_bits(config)),
            "write_data": Out(row_bits),
            "read_data": In(row_bits),
        }
    )


class Selector(wiring.Component):
    """Passes on `choices[index]`, or zero if there is no such choice. Combinational."""

    index: Signal
    choices: list[Signal]
    chosen: Signal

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
    selector = Selector(index_bits=len(index), count=len(choices), width=len(choices[0]))
    m.submodules[name] = shared(selector)
    m.d.comb += selector.index.eq(index)
    m.d.comb += [pin.eq(choice) for pin, choice in zip(selector.choices, choices, strict=True)]
    return selector.chosen


class Crossbar(wiring.Component):
    """Gives each bank to one of its bidders a cycle, in turn.

    With ECC, it is `clearing` for `config.rows` cycles after a reset, so that every word is a codeword.
    No port may bid meanwhile.
    """

    links: list[Any]
    clearing: Signal

    def __init__(self, config: SramConfig) -> None:
        self._config = config
        super().__init__({"links": In(link_signature(config)).array(len(config.ports)), "clearing": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        config = self._config
        cleared = Signal(range(config.rows + 1))
        if config.ecc:
            m.d.comb += self.clearing.eq(cleared != config.rows)
            m.d.sync += cleared.eq(cleared + self.clearing)

        banks, grants = [], []
        for number in range(config.banks):
            bank = Bank(
                rows=config.rows, width=LINE_WORDS * stored_word_bits(config), mask_bits=mask_bits(config)
            )
            arbiter = RoundRobin(len(self.links))
            m.submodules[f"bank_{number}"] = shared(bank)
            m.submodules[f"arbiter_{number}"] = shared(arbiter)
            m.d.comb += [
                arbiter.requests.eq(Cat(link.bid & (link.bank == number) for link in self.links)),
                arbiter.hold.eq((arbiter.grant & Cat(link.hold for link in self.links)).any()),
            ]
            self._drive(m, number, bank, arbiter, cleared)
            banks.append(bank)
            grants.append(arbiter.grant)

        for number, link in enumerate(self.links):
            m.d.comb += link.granted.eq(Cat(grant[number] for grant in grants).any())
            last_bank = Signal.like(link.bank, name=f"last_bank_{number}")
            with m.If(link.bid):
                m.d.sync += last_bank.eq(link.bank)
            rows = [bank.read_data for bank in banks]
            m.d.comb += link.read_data.eq(_select(m, f"to_port_{number}", last_bank, rows))
        return m

    def _drive(self, m: Module, number: int, bank: Bank, arbiter: RoundRobin, cleared: Signal) -> None:
        """Joins a bank to its winner. While clearing there is none, so the data is zero."""
        owner = Cat(arbiter.winner, self.clearing) if self._config.ecc else arbiter.winner
        m.d.comb += [
            bank.enable.eq(arbiter.requests.any() | self.clearing),
            bank.write_data.eq(
                _select(m, f"to_bank_{number}", owner, [link.write_data for link in self.links])
            ),
        ]
        with m.Switch(owner):
            for port, link in enumerate(self.links):
                with m.Case(port):
                    m.d.comb += [bank.write.eq(link.write), bank.row.eq(link.row), bank.mask.eq(link.mask)]
        with m.If(self.clearing):
            m.d.comb += [bank.write.eq(1), bank.row.eq(cleared), bank.mask.eq(-1)]
