"""Chooses the data and the mask that a bank would write."""

from collections.abc import Sequence

from amaranth import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ...config import LINE_BYTES, SramConfig, SramPort
from ..select import one_hot_select
from ..sram_map import LINE_WORDS, mask_bits, stored_word_bits
from .protocol import WORD_BYTES


class WriteMultiplexer(wiring.Component):
    """Passes on the data of the first of the `writers` that ask for a bank. Combinational.

    A select line drives a whole row, so it cannot wait for the bank's grant. The writers contend among
    themselves here, as it does not matter what is chosen if a port that only reads wins.
    """

    requests: Signal
    """A bit for each writer that asks for the bank."""
    ahead_of: list[Signal]
    """For each writer, a bit for each other that would beat it."""
    data: list[Signal]
    """Each writer's row, or a narrow one's word. They are `data_<n>`."""
    masks: list[Signal]
    """Each writer's enables, in the whole row."""
    write_data: Signal
    """The winner's row. With ECC it is zero if no writer asks, which is how the banks are cleared."""
    mask: Signal
    """The winner's enables."""

    def __init__(self, config: SramConfig, writers: Sequence[SramPort]) -> None:
        self._config = config
        self._writers = writers
        word_bits = stored_word_bits(config)
        data = {f"data_{n}": In(port.width // WORD_BYTES * word_bits) for n, port in enumerate(writers)}
        super().__init__(
            {
                "requests": In(len(writers)),
                "ahead_of": In(len(writers)).array(len(writers)),
                **data,
                "masks": In(mask_bits(config)).array(len(writers)),
                "write_data": Out(LINE_WORDS * word_bits),
                "mask": Out(mask_bits(config)),
            }
        )
        self.data = [getattr(self, name) for name in data]

    def elaborate(self, platform: object) -> Module:
        m = Module()
        winner = Signal.like(self.requests)
        m.d.comb += [
            winner.eq(self.requests & ~Cat((self.requests & ahead).any() for ahead in self.ahead_of)),
            self.mask.eq(one_hot_select(winner, self.masks)),
        ]
        wide = [n for n, port in enumerate(self._writers) if port.width == LINE_BYTES]
        narrow = [n for n in range(len(self._writers)) if n not in wide]
        rows: list[Value] = [self.data[n] for n in wide]
        if narrow or self._config.ecc:
            word = Signal(stored_word_bits(self._config))
            if narrow:
                m.d.comb += word.eq(
                    one_hot_select((winner[n] for n in narrow), (self.data[n] for n in narrow))
                )
            # The word is repeated across the row, and the mask picks the copy that is stored.
            rows.append(word.replicate(LINE_WORDS))
        # Unlike an AND-OR tree, this lets a simulator copy only the chosen row. The last is the default.
        *others, last = rows
        m.d.comb += self.write_data.eq(last)
        for number, row in zip(wide, others, strict=False):
            with m.If(winner[number]):
                m.d.comb += self.write_data.eq(row)
        return m
