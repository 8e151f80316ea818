"""The stack that a kernel needs, from its functions' frames and its direct calls."""

import struct
from functools import lru_cache

from elftools.common.construct_utils import ULEB128
from elftools.construct import GreedyRange, Struct, ULInt32

from ....hw.riscv.isa import Form, instructions
from ...golden.riscv.hart import decoder
from ...programs.elf import Executable

_FRAMES = GreedyRange(Struct("frame", ULInt32("address"), ULEB128("size")))
"""The section that Clang's `-fstack-size-section` writes."""
_decode = decoder(instructions(32, reservations=False), 32)


@lru_cache(maxsize=1024)
def stack_size(executable: Executable) -> int:
    """The bytes of the deepest chain of calls. It leaves out recursion, and calls through pointers."""
    frames = {frame.address: frame.size for frame in _FRAMES.parse(executable.section(".stack_sizes"))}
    functions = {span.start: span for span in executable.functions}
    depths: dict[int, int] = {}

    def depth(address: int) -> int:
        if address not in depths:
            depths[address] = 0
            span = functions[address]
            callees = _jump_targets(executable.bytes_at(span.start, span.end), span.start) & functions.keys()
            depths[address] = frames.get(address, 0) + max(map(depth, callees), default=0)
        return depths[address]

    return depth(executable.address("kernel_main"))


def _jump_targets(code: bytes, start: int) -> set[int]:
    decoded = ((start + 4 * n, _decode(word)) for n, (word,) in enumerate(struct.iter_unpack("<I", code)))
    return {(pc + each.immediate) % (1 << 32) for pc, each in decoded if each and each.row.form is Form.JUMP}
