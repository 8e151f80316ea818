"""Writes docs/isa.md from the ISA table. Run as a module, it renews that and the intrinsics in a checkout."""

from collections.abc import Iterable
from pathlib import Path

from ...hw.d1.isa import FIELDS, TABLE, Instruction, Load, Matrix, Network, Query, Setting, Simd, Store
from ..disassembler import mnemonic
from .intrinsics import arguments, header

_OPENING = """\
# The D1's instruction set

A [scalar core](blocks/d1_scalar.md) runs RV64IMA, and these {count} instructions in RISC-V's four custom opcodes.
[`d1_vector`](blocks/d1_vector.md) defines their arithmetic, order, faults and timing. This page and the intrinsics are
generated from `hw/d1/isa.py`, as the decoders are: `python -m dojix.sim.d1.manual` renews them.

## Intrinsics

`<d1.h>` has a macro for each instruction, for C, C++ and `.S` files, at any optimisation level.

```c
vsplatf(0, 2.5f);
vlength(count);         // The mask: the first `count` elements.
vload_32_m(1, x, 0);
vfmul(2, 0, 1);
vstore_32_m(2, y, 0);
d1_fence();             // Before scalar code reads y.
```

| In the tables | Means |
|---|---|
| `_N` | `_8`, `_16`, `_32` or `_64`: the bits of an element. A register has n = 512 / N of them |
| `[_m]` | With `_m`, only the elements in the mask take part |
| `rs1`, `rs2` | Any integer or pointer. In assembly, a register such as `a0` |
| `rd =` | The macro's value, a `uint64_t`. In assembly, the register comes first: `vread(a0, 3, zero)` |
| Any other operand | A constant, such as a literal, an `enum` or a template's parameter. Anything else, or one out of [range](#fields), is a compile error |
| a, b, d | An element of va, vb and vd |
| C | The accumulator set |

The program chooses its own vector registers. The compiler keeps the instructions in order, and saves no vector state
across a call. `dojix run --trace` shows an instruction by its macro's name, with `v3` for a register, `c1` for a set and
`f2` for an entry of the format table.

| Helper | Gives |
|---|---|
| `D1_FLOAT32`, `D1_BFLOAT16`, `D1_FLOAT16`, `D1_CFLOAT8_143`, `D1_CFLOAT8_152`, `D1_SHP`, `D1_UHP` | A type, and the entry that holds it when a thread starts |
| `d1_format(type, bias, rounding)` | `vformat`'s rs1. `rounding` is `D1_NEAREST` or `D1_STOCHASTIC`, and a default bias is `D1_SHP_BIAS` or the like |
| `d1_shape(stride, rows, columns)` | `mstore`'s rs2, with the rows and columns clamped to 0–16 |
| `d1_pair(x, y)` | `vwindow`'s rs1, and `vpadded`'s rs2 |
| `d1_float_bits(f)`, `d1_bits_float(bits)` | A `float`'s bits, and the reverse. `vsplatf(vd, f)` puts one in every element |
| `D1_FLAG_INVALID`, `…_DENORMAL`, `…_OVERFLOW`, `…_UNDERFLOW`, `…_INEXACT`, `…_ALL` | `vflags`' bits |
| `d1_fence()` | Waits until the thread's vector instructions have finished |

A word is an instruction if it equals the encoding once its operands' [fields](#fields) are cleared.
"""
_SECTIONS = {
    "SIMD": (Simd,),
    "Loads and stores": (Load, Store),
    "Matrix units": (Matrix,),
    "A thread's state": (Setting, Query),
    "DMA and semaphores": (Network,),
}


def _table(heading: str, columns: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    columns = list(columns)
    lines = [f"| {' | '.join(cells)} |" for cells in (columns, *rows)]
    return "\n".join([f"## {heading}", "", lines[0], "|---" * len(columns) + "|", *lines[1:], ""])


def _cells(row: Instruction) -> tuple[str, ...]:
    name = mnemonic(row, {}) + "_N" * ("size" in row.operands) + "[_m]" * ("masked" in row.operands)
    call = f"{'rd = ' * ('rd' in row.operands)}{name}({', '.join(arguments(row))})"
    return f"`{call}`", f"`{row.match:08x}`", row.summary


def page() -> str:
    parts = [_OPENING.format(count=len(TABLE))]
    for heading, units in _SECTIONS.items():
        rows = (_cells(row) for row in TABLE.values() if isinstance(row.function, units))
        parts.append(_table(heading, ("Intrinsic", "Encoding", "Does"), rows))
    fields = (
        (
            f"`{name}`",
            f"{f.low}" + f"–{f.low + f.width - 1}" * (f.width > 1),
            f"0–{f.read(f.mask)}",
            f.meaning,
        )
        for name, f in FIELDS.items()
    )
    return "\n".join([*parts, _table("Fields", ("Field", "Bits", "Range", "Meaning"), fields)])


def generated() -> dict[str, str]:
    """By their paths in a checkout."""
    return {"docs/isa.md": page(), "sw/d1/include/d1_intrinsics.h": header()}


if __name__ == "__main__":
    for path, text in generated().items():
        (Path(__file__).parents[2] / path).write_text(text, encoding="utf-8")
