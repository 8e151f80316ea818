"""Translation between a port's data and what a bank stores."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from ..shared import shared
from .ecc import CODE_BITS, EccDecoder, EccEncoder
from .protocol import WORD_BITS, WORD_BYTES


class Codec(wiring.Component):
    """Decodes `words` words from a bank, and if it `encodes`, encodes as many for it. Combinational.

    Without ECC it is only wires. With ECC a bank stores whole codewords, so a write to part of a word is
    a read-modify-write: the bytes outside `write_mask` are merged in from `from_bank`.
    """

    from_bank: Signal
    """The words as they were stored."""
    read_data: Signal
    """Their data, after correction."""
    corrected: Signal
    """A bit for each word: one error was corrected. Zero without ECC."""
    uncorrectable: Signal
    """A bit for each word: two errors were detected. Zero without ECC."""
    write_data: Signal
    """The data to write."""
    write_mask: Signal
    """Its byte enables."""
    partial: Signal
    """A bit for each word: only some of its bytes are written, so it must have been read in the cycle
    before. Zero without ECC."""
    to_bank: Signal
    """The words to store."""
    bank_mask: Signal
    """Their write enables: one for each byte, or with ECC for each word."""

    def __init__(self, *, words: int, ecc: bool, encodes: bool) -> None:
        self._encodes = encodes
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
                decoder = self._decode(m, word)
                if self._encodes:
                    self._encode(m, word, decoder)
        else:
            m.d.comb += [
                self.read_data.eq(self.from_bank),
                self.to_bank.eq(self.write_data),
                self.bank_mask.eq(self.write_mask),
            ]
        return m

    def _decode(self, m: Module, word: int) -> EccDecoder:
        """Corrects one word from the bank."""
        decoder = EccDecoder()
        m.submodules[f"decoder_{word}"] = shared(decoder)
        m.d.comb += [
            decoder.code.eq(self.from_bank.word_select(word, CODE_BITS)),
            self.read_data.word_select(word, WORD_BITS).eq(decoder.data),
            self.corrected[word].eq(decoder.corrected),
            self.uncorrectable[word].eq(decoder.uncorrectable),
        ]
        return decoder

    def _encode(self, m: Module, word: int, decoder: EccDecoder) -> None:
        """Merges the written bytes into one corrected word, and encodes the result."""
        encoder = EccEncoder()
        m.submodules[f"encoder_{word}"] = shared(encoder)
        byte_mask = self.write_mask.word_select(word, WORD_BYTES)
        keep_mask = Signal(WORD_BITS, name=f"keep_mask_{word}")  # The bits that the write leaves alone.
        m.d.comb += keep_mask.eq(Cat(Mux(byte_mask[byte], 0x00, 0xFF) for byte in range(WORD_BYTES)))
        written = self.write_data.word_select(word, WORD_BITS) & ~keep_mask
        merged = written | (decoder.data & keep_mask)
        merged_uncorrected = written | (decoder.code[:WORD_BITS] & keep_mask)

        # Correcting and then encoding is too deep for one cycle, so the two run side by side. The code is
        # linear: if a kept bit was in error, the check bits are off by its column, which is the syndrome.
        kept_an_error = (decoder.error_mask & keep_mask).any()
        check = encoder.check ^ Mux(kept_an_error, decoder.syndrome, 0)
        m.d.comb += [
            encoder.data.eq(merged_uncorrected),
            self.to_bank.word_select(word, CODE_BITS).eq(Cat(merged, check)),
            self.bank_mask[word].eq(byte_mask.any()),
            self.partial[word].eq(byte_mask.any() & ~byte_mask.all()),
        ]
