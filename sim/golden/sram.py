"""The SRAM as one flat memory, which takes requests one at a time in the order that they commit."""

from typing import NamedTuple

import numpy as np

from ...hw.common.sram.ecc import CODE_BITS, DATA_BITS
from ...hw.common.sram.protocol import WORD_BYTES, AtomicSize, Fault, Op
from ...hw.common.sram_map import LINE_WORDS
from ...hw.config import LINE_BYTES, SramConfig
from . import ecc

_LEGAL_OPS = {
    "all": range(len(Op)),
    "read_write": (Op.READ.value, Op.WRITE.value),
    "read": (Op.READ.value,),
    "write": (Op.WRITE.value,),
}


class Request(NamedTuple):
    op: int
    """The value of an `Op`, or an illegal code."""
    address: int
    mask: int = 0
    data: int = 0
    atomic_size: int = AtomicSize.BITS_32.value
    compare: int = 0


class Response(NamedTuple):
    data: int = 0
    fault: Fault = Fault.NONE
    corrected: bool = False


def atomic(op: Op, bits: int, old: int, operand: int, compare: int = 0) -> int:
    """What an atomic leaves in a memory word of `bits` bits that held `old`."""
    operand = operand % 2**bits
    compare = compare % 2**bits

    def signed(value: int) -> int:
        return value - 2**bits if value >= 2 ** (bits - 1) else value

    results = {
        Op.SWAP: operand,
        Op.COMPARE_SWAP: operand if old == compare else old,
        Op.ADD: (old + operand) % 2**bits,
        Op.AND: old & operand,
        Op.OR: old | operand,
        Op.XOR: old ^ operand,
        Op.MIN: min(old, operand, key=signed),
        Op.MAX: max(old, operand, key=signed),
        Op.MIN_UNSIGNED: min(old, operand),
        Op.MAX_UNSIGNED: max(old, operand),
    }
    if op not in results:
        raise ValueError(f"op must be an atomic, not {op}")
    return results[op]


class SramModel:
    """The SRAM's contents and check bits. They start as zeros, as the hardware's do only with ECC."""

    def __init__(self, config: SramConfig) -> None:
        self.config = config
        self._legal_ops = [_LEGAL_OPS[port.access] for port in config.each_port]
        self._bytes = np.zeros(config.size, np.uint8)
        self._words = self._bytes.view("<u8")
        self._checks = np.zeros(len(self._words), np.uint8)

    def access(self, port: int, request: Request) -> Response:
        """Commits a request that arrives on `port`."""
        if port not in range(len(self.config.ports)):
            raise ValueError(f"port must be 0 to {len(self.config.ports) - 1}, not {port}")
        if not 0 <= request.data < 256 ** self.config.ports[port]:
            raise ValueError(f"data must fit in {self.config.ports[port]} bytes, not {request.data:#x}")
        if request.op not in self._legal_ops[port]:
            return Response(fault=Fault.ILLEGAL_OP)
        op = Op(request.op)
        address = request.address
        size = self.config.ports[port]
        if op not in (Op.READ, Op.WRITE):
            size = 4 if AtomicSize(request.atomic_size) == AtomicSize.BITS_32 else 8
        if not 0 <= address < self.config.size:
            return Response(fault=Fault.OUT_OF_RANGE)
        if address % size:
            return Response(fault=Fault.MISALIGNED)

        line, offset = divmod(address, LINE_BYTES)
        span = slice(offset, offset + size)
        words = slice(line * LINE_WORDS, (line + 1) * LINE_WORDS)
        chosen = np.zeros(LINE_BYTES, bool)
        chosen[span] = [request.mask >> byte & 1 for byte in range(size)] if op == Op.WRITE else True
        touched = chosen.reshape(LINE_WORDS, WORD_BYTES).any(axis=1)

        content = self._words[words].copy()
        fault = Fault.NONE
        corrected = False
        if self.config.ecc:
            # A word that is wholly overwritten is not read, so an error in it goes unreported.
            overwritten = chosen.reshape(LINE_WORDS, WORD_BYTES).all(axis=1) & (op == Op.WRITE)
            content, single, double = ecc.decode(content, self._checks[words])
            corrected = bool(single[touched & ~overwritten].any())
            fault = Fault.UNCORRECTABLE if double[touched & ~overwritten].any() else Fault.NONE
        content_bytes = content.view(np.uint8)
        old = int.from_bytes(content_bytes[span].tobytes(), "little")

        if op != Op.READ and fault == Fault.NONE:
            new = request.data if op == Op.WRITE else atomic(op, 8 * size, old, request.data, request.compare)
            new_bytes = np.frombuffer(new.to_bytes(size, "little"), np.uint8)
            content_bytes[chosen] = new_bytes[chosen[span]]
            self._words[words][touched] = content[touched]
            if self.config.ecc:
                self._checks[words][touched] = ecc.check_bits(content[touched])
        return Response(0 if op == Op.WRITE else old, fault, corrected)

    def load(self, address: int, content: bytes) -> None:
        """Stores whole words without a port, as a host does."""
        if address % WORD_BYTES or len(content) % WORD_BYTES:
            raise ValueError(f"address and length must be multiples of 8, not {address} and {len(content)}")
        if not 0 <= address <= self.config.size - len(content):
            raise ValueError(f"{len(content)} bytes at {address} do not fit in {self.config.size}")
        words = slice(address // WORD_BYTES, (address + len(content)) // WORD_BYTES)
        self._words[words] = np.frombuffer(content, "<u8")
        self._checks[words] = ecc.check_bits(self._words[words])

    def flip(self, address: int, bit: int) -> None:
        """Damages one bit of the codeword that holds `address`. Bits 64 to 71 are its check bits."""
        if bit not in range(CODE_BITS):
            raise ValueError(f"bit must be 0 to {CODE_BITS - 1}, not {bit}")
        word = self._inside(address) // WORD_BYTES
        if bit < DATA_BITS:
            self._words[word] ^= np.uint64(1 << bit)
        else:
            self._checks[word] ^= np.uint8(1 << bit - DATA_BITS)

    def stored_row(self, address: int) -> int:
        """The bits that a bank holds for the line with `address`. `sram_map.locate` says where."""
        first = self._inside(address) // LINE_BYTES * LINE_WORDS
        words = slice(first, first + LINE_WORDS)
        stored = self._words[words].view(np.uint8).reshape(LINE_WORDS, WORD_BYTES)
        if self.config.ecc:
            stored = np.column_stack([stored, self._checks[words]])
        return int.from_bytes(stored.tobytes(), "little")

    def _inside(self, address: int) -> int:
        if not 0 <= address < self.config.size:
            raise ValueError(f"address must be 0 to {self.config.size - 1}, not {address}")
        return address
