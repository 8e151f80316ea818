"""Where an address is stored. The RTL and host code that loads banks directly both use this."""

from typing import Any

from amaranth.utils import ceil_log2, exact_log2

from ..config import LINE_BYTES, SramConfig
from .sram.ecc import CODE_BITS
from .sram.protocol import WORD_BITS, WORD_BYTES

LINE_WORDS = LINE_BYTES // WORD_BYTES


def locate(config: SramConfig, address: Any) -> tuple[Any, Any]:
    """The bank and row of a byte address within `config.size`: an int, a numpy array or an Amaranth value.

    Write the line's number in base `banks`. The row is all but its last digit, and the bank is the sum
    of its digits. Every power-of-two stride then walks round the banks in a regular order, so ports
    that collide once fall into step. An XOR of the digits would keep them colliding at random.
    """
    line = address >> exact_log2(LINE_BYTES)
    digit_bits = exact_log2(config.banks)
    shifts = range(0, ceil_log2(config.size // LINE_BYTES), digit_bits) if digit_bits else [0]
    last_digit = config.banks - 1
    terms = [(line >> shift) & last_digit for shift in shifts]
    return sum(terms[1:], terms[0]) & last_digit, line >> digit_bits


def stored_word_bits(config: SramConfig) -> int:
    """A row is `LINE_WORDS` words of this many bits, with the lowest address in the low bits."""
    return CODE_BITS if config.ecc else WORD_BITS


def mask_bits(config: SramConfig) -> int:
    """The parts of a row that a bank can write separately: codewords with ECC, and bytes without."""
    return LINE_WORDS if config.ecc else LINE_BYTES
