"""The model of what decode tells issue about an instruction: its `NEEDS`."""

from ....hw.d1.scalar.pipeline import REGISTER_BITS
from ....hw.d1.scalar.ports import Csr
from ....hw.riscv.isa import Memory, Opcode, Unit
from .wires import Fields

LANES = {
    "integer": (Unit.ALU,),
    "control": (Unit.BRANCH, Unit.SYSTEM),
    "memory": (Unit.MEMORY,),
    "multiply": (Unit.MULTIPLY,),
    "divide": (Unit.DIVIDE,),
    "dispatch": (Unit.CUSTOM,),
}


def lane_needs(unit: Unit) -> Fields:
    return {name: unit in units for name, units in LANES.items()}


def needs_of(entry: Fields) -> Fields:
    """From the fields of a decoded instruction, by the stall table."""
    unit = Unit(entry["control_unit"])
    opcode = entry["instruction_opcode"]
    alone = unit == Unit.SYSTEM or (unit == Unit.MEMORY and entry["control_function"] == Memory.SC.value)
    custom = unit == Unit.CUSTOM
    releases = opcode == Opcode.AMO and bool(entry["instruction_funct7"] & 1)
    csr = entry["instruction_funct7"] << REGISTER_BITS | entry["instruction_rs2"]
    return lane_needs(unit) | {
        "oldest": alone,
        "accesses_done": alone or (custom and opcode != Opcode.CUSTOM_0),
        "customs_done": alone or releases or (custom and opcode == Opcode.CUSTOM_3),
        "counted": opcode == Opcode.SYSTEM and csr == Csr.INSTRET,
        "last": unit == Unit.SYSTEM,
    }
