"""Writes <dojix/sfpi/macros.h>: Metalium's three macros for each instruction, from the hardware's layouts."""

from amaranth.lib import data

from .....hw.tensix.sfpu import isa
from .....hw.tensix.sfpu.isa import Opcode


def _shifts(layout: data.StructLayout, names: str) -> list[int]:
    return [layout[name].offset for name in names.split()]


_USUAL = _shifts(isa.IMMEDIATE, "imm12 vc vd mod")
_COUNTER = [*_shifts(isa.COUNTER, "src_returns dst"), 10, 6]  # The last two are for Src B and Src A.
_OTHERS = {
    "NOP SFPNOP": [],
    "REPLAY": _shifts(isa.REPLAY, "start count execute record"),
    "INCRWC": _COUNTER,
    "SETRWC": [isa.COUNTER["spare"].offset, *_COUNTER, 0],
    "SETC16": _shifts(isa.SETTING, "index value"),
    "SFPLOAD SFPSTORE SFPLOADMACRO": _shifts(isa.MEMORY, "vd mod modifier address"),
    "SFPLOADI SFPLUT": _shifts(isa.LOAD_IMMEDIATE, "vd mod imm16"),
    "SFPMULI SFPADDI SFPCONFIG": _shifts(isa.LONG_IMMEDIATE, "imm16 vd mod"),
    "SFPMAD SFPADD SFPMUL SFPMUL24": _shifts(isa.REGISTERS, "va vb vc vd mod"),
    "SFPSTOCHRND": _shifts(isa.ROUNDING, "rounding shift vb vc vd mod"),
    "SFPCAST": _shifts(isa.IMMEDIATE, "vc vd mod"),
    "SFPLUTFP32": _shifts(isa.IMMEDIATE, "vd mod"),
}
_ARGUMENTS = {Opcode[name]: shifts for names, shifts in _OTHERS.items() for name in names.split()}
_SPELLINGS = {Opcode.SFPSTOCHRND: "SFP_STOCH_RND"}


def _macros(opcode: Opcode) -> list[str]:
    shifts = _ARGUMENTS.get(opcode, _USUAL)
    name = _SPELLINGS.get(opcode, opcode.name)
    call = f"{name}({', '.join(f'at{shift}' for shift in shifts)})" if shifts else name
    fields = " + ".join(f"(uint32_t(at{shift}) << {shift})" for shift in shifts) or "0"
    issues = (f"#define {prefix}_{call} ::dojix::vector::issue(TT_OP_{call})" for prefix in ("TTI", "TT"))
    return [f"#define TT_OP_{call} TT_OP({opcode:#04x}, {fields})", *issues]


def macros() -> str:
    head = (
        f"#define TT_OP(opcode, fields) ((uint32_t(opcode) << {isa.IMMEDIATE['opcode'].offset}) + (fields))"
    )
    return "\n".join(["#pragma once", head, *(line for opcode in Opcode for line in _macros(opcode)), ""])
