"""The SRAM's address map and row format, for the RTL and for host code that loads the banks directly."""

from functools import reduce
from operator import add
from typing import Protocol, Self, TypeVar

from amaranth.utils import ceil_log2, exact_log2

from ..config import LINE_BYTES, SramConfig
from .sram.ecc import CODE_BITS
from .sram.protocol import WORD_BITS, WORD_BYTES

LINE_WORDS = LINE_BYTES // WORD_BYTES


class _Integer(Protocol):
    """The arithmetic that `locate` needs, which an int, a numpy array and an Amaranth value all have."""

    def __rshift__(self, bits: int, /) -> Self: ...
    def __and__(self, mask: int, /) -> Self: ...
    def __add__(self, other: Self, /) -> Self: ...


Address = TypeVar("Address", bound=_Integer)


def locate(config: SramConfig, address: Address) -> tuple[Address, Address]:
    """The bank and row of a byte address within `config.size`: an int, a numpy array or an Amaranth value.

    The banks are interleaved by line, with a skew. Write the line's number in base `banks`: the row is all
    but its last digit, and the bank is the sum of its digits modulo `banks`. Every power-of-two stride
    then visits the banks in a regular order, so ports that conflict once fall into step. An XOR of the
    digits would keep them conflicting at random.
    """
    line = address >> exact_log2(LINE_BYTES)
    digit_bits = exact_log2(config.banks)
    digit_mask = config.banks - 1
    shifts = range(0, ceil_log2(config.size // LINE_BYTES), digit_bits) if digit_bits else [0]
    digits = [(line >> shift) & digit_mask for shift in shifts]
    bank = reduce(add, digits) & digit_mask
    row = line >> digit_bits
    return bank, row


def stored_word_bits(config: SramConfig) -> int:
    """A row is `LINE_WORDS` words of this many bits, with the lowest address in the low bits."""
    return CODE_BITS if config.ecc else WORD_BITS


def mask_bits(config: SramConfig) -> int:
    """The parts of a row that a bank can write separately: codewords with ECC, and bytes without."""
    return LINE_WORDS if config.ecc else LINE_BYTES
