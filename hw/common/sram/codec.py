"""Translation between a port's data and what a bank stores."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..shared import shared
from .ecc import CODE_BITS, EccDecoder, EccEncoder
from .protocol import WORD_BITS, WORD_BYTES


class Codec(wiring.Component):
    """Decodes `words` words from a bank, and encodes as many for it. Combinational.

    With ECC only whole words can be stored, so the bytes outside `write_mask` are taken from `read_data`.
    `partial` marks the words for which that matters: they must have been read in the cycle before.
    It, `corrected` and `uncorrectable` have a bit for each word, and are zero without ECC.
    """

    from_bank: Signal
    read_data: Signal
    corrected: Signal
    uncorrectable: Signal
    write_data: Signal
    write_mask: Signal
    partial: Signal
    to_bank: Signal
    bank_mask: Signal

    def __init__(self, *, words: int, ecc: bool) -> None:
        self._words = words
        self._ecc = ecc
        stored_bits = words * (CODE_BITS if ecc else WORD_BITS)
        super().__init__(
            {
                "from_bank": In(stored_bits),
                "read_data": Out(words * WORD_BITS),
                "corrected": Out(words),
                "uncorrectable": Out(words),
                "write_data": In(words * WORD_BITS),
                "write_mask": In(words * WORD_BYTES),
                "partial": Out(words),
                "to_bank": Out(stored_bits),
                "bank_mask": Out(words if ecc else words * WORD_BYTES),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        if self._ecc:
            for word in range(self._words):
                self._protect(m, word)
        else:
            m.d.comb += [
                self.read_data.eq(self.from_bank),
                self.to_bank.eq(self.write_data),
                self.bank_mask.eq(self.write_mask),
            ]
        return m

    def _protect(self, m: Module, word: int) -> None:
        decoder, encoder = EccDecoder(), EccEncoder()
        m.submodules[f"decoder_{word}"] = shared(decoder)
        m.submodules[f"encoder_{word}"] = shared(encoder)
        mask = self.write_mask.word_select(word, WORD_BYTES)
        new = self.write_data.word_select(word, WORD_BITS)
        kept = Signal(WORD_BITS, name=f"kept_{word}")
        m.d.comb += kept.eq(Cat(Mux(mask[byte], 0x00, 0xFF) for byte in range(WORD_BYTES)))
        fresh = new & ~kept
        # Correcting and then encoding is too deep for a cycle. The code is linear, so the old bytes are
        # encoded as they were stored, and the column of a bit that is flipped among them is added after.
        check = encoder.check ^ Mux((decoder.flips & kept).any(), decoder.syndrome, 0)
        m.d.comb += [
            decoder.code.eq(self.from_bank.word_select(word, CODE_BITS)),
            self.read_data.word_select(word, WORD_BITS).eq(decoder.data),
            self.corrected[word].eq(decoder.corrected),
            self.uncorrectable[word].eq(decoder.uncorrectable),
            encoder.data.eq(fresh | decoder.code[:WORD_BITS] & kept),
            self.to_bank.word_select(word, CODE_BITS).eq(Cat(fresh | decoder.data & kept, check)),
            self.bank_mask[word].eq(mask.any()),
            self.partial[word].eq(mask.any() & ~mask.all()),
        ]
