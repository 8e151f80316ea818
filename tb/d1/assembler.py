"""The assembler for the D1's test programs, which the scalar and node testbenches use.

It extends `tb/riscv/assembler.py` with the names of the D1's CSRs, an `exit` pseudo-instruction, and a jump
table that sends each hardware thread to its own code.
"""

from collections.abc import Mapping
from typing import ClassVar

from ...hw.config import LINE_BYTES
from ...hw.d1.scalar.ports import Csr
from ..riscv import assembler
from ..riscv.assembler import Program, encode

__all__ = ["Assembler", "Program", "assemble", "encode"]


class Assembler(assembler.Assembler):
    """The RISC-V assembler, with the D1's CSR names, `exit` and `fork`."""

    ALIASES: ClassVar[Mapping[str, str]] = {**assembler.Assembler.ALIASES, "exit": "csrrw x0 exit"}

    def fork(self, threads: int) -> None:
        """Emits a jump table, indexed by `mhartid`, that sends thread t to the label `thread_t`."""
        self.text("csrrs x6, mhartid, x0; slli x6, x6, 2; auipc x7, 0; add x6, x6, x7; jalr x0, 12(x6)")
        for thread in range(threads):
            self.op("jal", 0, f"thread_{thread}")

    def _operand(self, text: str) -> int | str:
        return Csr[text.upper()].value if text.upper() in Csr.__members__ else super()._operand(text)


def assemble(*sources: str, rest: str = "", shared: range = range(0)) -> Program:
    """Assembles one source that all threads run, or one source for each thread.

    Each source starts on a line of memory, and `rest` is assembled after them. `shared` is the range of
    addresses that several threads change.
    """
    code = Assembler()
    if len(sources) > 1:
        code.fork(len(sources))
    for thread, source in enumerate(sources):
        code.here += -code.here % LINE_BYTES
        code.text(f"thread_{thread}: {source}")
    code.text(rest)
    return code.program(shared)
