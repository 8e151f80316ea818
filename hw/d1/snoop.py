"""Write snooping: shows the scalar core what the SRAM's other users write, to end an LR/SC reservation."""

from amaranth import Cat, Module, Mux, Signal
from amaranth.lib import data, stream

from ..common.sram.protocol import ADDRESS_BITS, WORD_BYTES, Op
from ..config import LINE_BYTES
from .guard import LINE_SHIFT

LINE_WORDS = LINE_BYTES // WORD_BYTES
WORD_SHIFT = (WORD_BYTES - 1).bit_length()

SNOOP = data.StructLayout({"words": LINE_WORDS, "line": ADDRESS_BITS - LINE_SHIFT})
"""A bit for each word of a line that was written in the cycle before."""


def snoop(m: Module, name: str, request: stream.Interface) -> data.View:
    """Watches the requests of a 64-byte port. Returns a `SNOOP`, from registers."""
    seen = Signal(SNOOP, name=f"{name}_snoop")
    access = request.payload
    # A write touches the words that its byte mask reaches, and an atomic the word at its address.
    write_words = Cat(access.mask.word_select(word, WORD_BYTES).any() for word in range(LINE_WORDS))
    atomic_word = 1 << access.address[WORD_SHIFT:LINE_SHIFT]
    # `ready` comes late in the cycle, so it has a flip-flop to itself.
    committed = Signal(name=f"{name}_committed")
    words = Signal(LINE_WORDS, name=f"{name}_words")
    line = Signal.like(seen.line, name=f"{name}_line")
    m.d.sync += committed.eq(request.valid & request.ready & (access.op != Op.READ))
    with m.If(request.valid):
        m.d.sync += [
            words.eq(Mux(access.op == Op.WRITE, write_words, atomic_word)),
            line.eq(access.address[LINE_SHIFT:]),
        ]
    m.d.comb += [seen.words.eq(Mux(committed, words, 0)), seen.line.eq(line)]
    return seen
