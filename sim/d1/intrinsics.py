"""Writes sw/d1/include/d1_intrinsics.h from the ISA table: a macro for each form of each instruction."""

from collections.abc import Iterator
from itertools import product

from ...hw.d1.isa import FIELDS, TABLE, Instruction, Load, Store
from ...hw.d1.vector.ports import VECTOR_FLAGS
from ...hw.numeric.formats import FORMATS, Format, Rounding
from ..programs.disassembler import REGISTERS, SCALAR_OPERANDS, SUFFIX_OPERANDS, mnemonic

_OPENING = """\
// Generated from hw/d1/isa.py by `python -m dojix.sim.d1.manual`. Do not edit. Include <d1.h> to use it.
#pragma once
"""


def arguments(row: Instruction) -> list[str]:
    """The parameters of an instruction's intrinsics in C."""
    return [name for name in row.operands if name not in ("rd", *SUFFIX_OPERANDS)]


def forms(row: Instruction) -> list[dict[str, int]]:
    """Every choice of the operands that go into an intrinsic's name."""
    names = [name for name in SUFFIX_OPERANDS if name in row.operands]
    choices = product(*(range(1 << FIELDS[name].width) for name in names))
    return [dict(zip(names, values, strict=True)) for values in choices]


def _constants() -> Iterator[str]:
    yield "// Types, which are also the entries of the format table that hold them when a thread starts."
    yield from (f"#define D1_{format.name} {format.value}" for format in Format)
    yield "// The biases that those entries start with."
    yield from (f"#define D1_{f.name}_BIAS {spec.bias}" for f, spec in FORMATS.items() if spec.configurable)
    yield from (f"#define D1_{rounding.name} {rounding.value}" for rounding in Rounding)
    yield from (f"#define D1_FLAG_{name.upper()} {1 << flag.offset}" for name, flag in VECTOR_FLAGS)
    yield f"#define D1_FLAG_ALL {(1 << VECTOR_FLAGS.size) - 1}"


def _body(row: Instruction, parameters: list[str]) -> str:
    """The macro's expansion: range checks of its constants, and a `D1_CUSTOM_*` that emits the word."""
    constants = [name for name in parameters if name not in SCALAR_OPERANDS]
    scalars = [name for name in SCALAR_OPERANDS if name in parameters]
    checks = []
    for name in constants:
        if name not in SUFFIX_OPERANDS:
            most = (1 << FIELDS[name].width) - 1
            message = f"{row.name}: {name} must be a constant from 0 to {most}"
            checks.append(f'D1_CHECK({name}, {most}, "{message}")')
    placed = [f"D1_PLACE({name}, {FIELDS[name].low})" for name in constants]
    word = " | ".join([f"{row.match:#010x}", *placed])
    if "rd" in row.operands:
        macro = "D1_CUSTOM_3_RS2" if "rs2" in scalars else "D1_CUSTOM_3"
        rest = scalars if "rs1" in scalars else [*scalars, "0"]
    else:
        clobber = '"memory"' if isinstance(row.function, Load | Store) else ""
        macro = f"D1_CUSTOM_{len(scalars)}"
        rest = [clobber, *scalars] if scalars else []
    last_check = checks.pop() if checks else ""
    last_line = f"{', '.join([last_check, word, *rest])})"
    return " \\\n  ".join([f"{macro}(", *checks, last_line])


def _macros(row: Instruction, *, with_rd: bool = False) -> Iterator[str]:
    """An instruction's macros: one, or a general one and a name for each of its `forms`."""
    names = ["rd", *arguments(row)] if with_rd else arguments(row)
    variants = forms(row)
    if len(variants) == 1:
        yield f"#define {mnemonic(row, {})}({', '.join(names)}) {_body(row, names)}"
        return
    general = f"D1_ANY_{row.name.upper()}"
    parameters = [*names, *variants[0]]
    yield f"#define {general}({', '.join(parameters)}) {_body(row, parameters)}"
    for form in variants:
        passed = ", ".join([*names, *map(str, form.values())])
        yield f"#define {mnemonic(row, form)}({', '.join(names)}) {general}({passed})"


def header() -> str:
    lines = [_OPENING, *_constants(), "", "#ifdef __ASSEMBLER__"]
    lines += (f".set .Ld1_{name}, {n}; .set .Ld1_x{n}, {n}" for n, name in enumerate(REGISTERS))
    lines += [".set .Ld1_0, 0", "#endif"]
    for row in TABLE.values():
        lines += ["", f"// {row.name}: {row.summary}"]
        if "rd" in row.operands:
            lines += ["#ifdef __ASSEMBLER__", *_macros(row, with_rd=True), "#else", *_macros(row), "#endif"]
        else:
            lines += _macros(row)
    return "\n".join(lines) + "\n"
