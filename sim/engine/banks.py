"""Backdoor access to a banked `Sram` in the native engine: loads and reads bytes in no simulated time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ...hw.common.sram.protocol import WORD_BYTES
from ...hw.common.sram_map import LINE_WORDS, locate
from ...hw.config import LINE_BYTES, SramConfig
from ..golden.ecc import check_bits
from ..tools.errors import UsageError
from .native import Engine
from .native.engine import as_bytes


@dataclass(frozen=True)
class Banks:
    """The banks of one SRAM in one node, addressed as a flat array of bytes.

    Bank n is the instance `<prefix>_<n>`. Loading writes ECC check bits, and reading ignores them.

    An SRAM with ECC clears itself after a reset, so load it once it is idle.
    """

    engine: Engine
    node: int
    config: SramConfig
    prefix: str

    def load(self, address: int, values: ArrayLike | bytes) -> None:
        """Writes `values` at `address`, by a read-modify-write of the lines that they touch."""
        content = as_bytes(values)
        lines = self._lines(address, content.size)
        lines.ravel()[address % LINE_BYTES :][: content.size] = content
        words = lines.reshape(-1, LINE_WORDS, WORD_BYTES)
        if self.config.ecc:
            words = np.concatenate([words, check_bits(words.view("<u8"))], axis=-1)
        for memory, row, in_bank in self._by_bank(address, content.size):
            self.engine.load(self.node, memory, words[in_bank], row=row)

    def read(self, address: int, count: int) -> NDArray[np.uint8]:
        return self._lines(address, count).ravel()[address % LINE_BYTES :][:count]

    def rows_from(self, address: int) -> dict[str, slice]:
        """By each bank's memory, its rows from `address` on, which must be the first of a row of them all."""
        _, row = locate(self.config, address)
        return {f"{self.prefix}_{bank}.storage": slice(row, None) for bank in range(self.config.banks)}

    def _lines(self, address: int, count: int) -> NDArray[np.uint8]:
        """The whole lines that hold those bytes."""
        if not 0 <= address <= address + count <= self.config.size:
            raise UsageError(f"{count} bytes at {address:#x} are not in an SRAM of {self.config.size:#x}")
        words = np.empty((len(self._line_addresses(address, count)), LINE_WORDS, WORD_BYTES), np.uint8)
        for memory, row, in_bank in self._by_bank(address, count):
            rows = self.engine.read(self.node, memory, row=row, count=int(in_bank.sum()))
            words[in_bank] = rows.reshape(len(rows), LINE_WORDS, -1)[..., :WORD_BYTES]
        return words.reshape(-1, LINE_BYTES)

    @staticmethod
    def _line_addresses(address: int, count: int) -> NDArray[np.int64]:
        return np.arange(address - address % LINE_BYTES, address + count, LINE_BYTES)

    def _by_bank(self, address: int, count: int) -> Iterator[tuple[str, int, NDArray[np.bool_]]]:
        """For each bank in the span: its memory's path, its first row, and a mask of its lines."""
        banks, rows = locate(self.config, self._line_addresses(address, count))
        for bank in np.unique(banks):
            in_bank = banks == bank
            yield f"{self.prefix}_{bank}.storage", int(rows[in_bank][0]), in_bank
