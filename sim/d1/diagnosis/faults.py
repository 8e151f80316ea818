"""The hardware's faults, in words."""

import ctypes
from collections.abc import Sequence

from ....hw.d1.dma.packets import LARGEST_COUNT, MOST_ROWS, NO_SEMAPHORE
from ....hw.d1.scalar.ports import Cause
from ....hw.d1.vector.ports import FORMAT_ENTRY
from ....hw.noc.router import faults as router
from ....hw.numeric.formats import Format, Rounding
from ...programs.compiler import TRAP_INSTRUCTION
from ...programs.disassembler import disassemble

_SATURATED_COORDINATE = 255
"""What `d1_at` makes of a coordinate that does not fit a byte."""
_PLAIN = {
    Cause.MISALIGNED_ACCESS: "misaligned access to address {:#x}",
    Cause.ACCESS_OUT_OF_RANGE: "out-of-range access to address {:#x}",
    Cause.MISALIGNED_JUMP: "misaligned jump to address {:#x}",
    Cause.JUMP_OUT_OF_RANGE: "out-of-range jump to address {:#x}",
    Cause.UNCORRECTABLE: "uncorrectable ECC error at address {:#x}",
    Cause.ECALL: "ecall, with no operating system to answer it",
    Cause.EBREAK: "ebreak",
    Cause.NULL_POINTER: "use of a null pointer, at address {:#x}",
    Cause.READ_ONLY: "write to code or constants, at address {:#x}",
    Cause.STACK_OVERFLOW: "stack overflow",
    Cause.LOCAL_OUT_OF_RANGE: "a transfer runs off the end of this node's SRAM from address {:#x}",
    Cause.REMOTE_OUT_OF_RANGE: "a transfer runs off the end of the other node's SRAM from address {:#x}",
    Cause.SEMAPHORE_OVERFLOW: f"a count of semaphore {{}} is over {LARGEST_COUNT:,}",
    Cause.BAD_LIST_ADDRESS: "a descriptor at address {:#x}, which is not a 64-byte line of the SRAM",
    Cause.NO_DRAM_PORT: "a transfer names the DRAM port of row {}, which has none",
    Cause.DRAM_OUT_OF_RANGE: "a transfer runs off the end of the DRAM from address {:#x}",
    Cause.DRAM_ERROR: "the DRAM answered with an error at address {:#x}",
}
_DROPPED = {
    router.Cause.OUTSIDE: "is not in the mesh",
    router.Cause.ASTRAY: "it could not reach from here",
    router.Cause.OVERFLOW: "came without a credit",
}


def name_rectangle(corners: Sequence[int]) -> str:
    first = tuple(corners[:2])
    last = tuple(corners[2:])
    return f"node {first}" if first == last else f"nodes {first} to {last}"


def name_port(row: int) -> str:
    return f"the DRAM of row {row}"


def _bad_format(entry: int) -> str:
    type_, rounding = (
        entry >> FORMAT_ENTRY[f].offset & (1 << FORMAT_ENTRY[f].width) - 1 for f in ("type", "rounding")
    )
    if type_ >= len(Format):
        return f"a format of type {type_}, which does not exist"
    if rounding >= len(Rounding):
        return f"a format with rounding {rounding}, which does not exist"
    return f"the matrix units take BF16 and CFloat8, not {Format(type_).name}"


def describe_thread_fault(cause: Cause, value: int) -> str:
    match cause:
        case Cause.ILLEGAL_INSTRUCTION if value == TRAP_INSTRUCTION:
            return "a trap in unreachable code, as after a missing return or other undefined behaviour"
        case Cause.ILLEGAL_INSTRUCTION:
            text = disassemble(value, 0)
            unknown = text.startswith((".word", "custom"))
            return f"illegal instruction {value:#010x}" + ("" if unknown else f" ({text})")
        case Cause.NO_VECTOR_CONTEXT:
            return f"{disassemble(value, 0).split()[0]} in a thread with no vector context (vector_threads)"
        case Cause.BAD_FORMAT:
            return _bad_format(value)
        case Cause.BAD_DESCRIPTOR if value > MOST_ROWS:
            return f"a transfer has {value:,} rows, but {MOST_ROWS:,} rows are the most"
        case Cause.BAD_DESCRIPTOR:
            return f"a transfer of unknown kind {value}"
        case Cause.BAD_SEMAPHORE if value == NO_SEMAPHORE - 1:  # d1_mesh.h's stand-in for what does not fit.
            return f"a semaphore below 0 or above {value - 1} does not exist"
        case Cause.BAD_SEMAPHORE:
            return f"semaphore {ctypes.c_int32(value).value} does not exist"
        case Cause.NO_DRAM_PORT if value == _SATURATED_COORDINATE - 1:  # Likewise.
            return "a transfer's d1_dram_address names no port: take it from a DramBuffer or d1_dram_at()"
        case Cause.OUTSIDE_MESH if _SATURATED_COORDINATE in value.to_bytes(4, "little"):
            largest = _SATURATED_COORDINATE - 1
            return f"a transfer names a node outside the mesh, with x or y below 0 or above {largest}"
        case Cause.OUTSIDE_MESH:
            x0, y0, x1, y1 = corners = value.to_bytes(4, "little")
            reason = "with the corners swapped" if x0 > x1 or y0 > y1 else "outside the mesh"
            return f"a transfer names {name_rectangle(corners)}, {reason}"
        case _:
            return _PLAIN[cause].format(value)


def describe_transfer_fault(cause: Cause, value: int, descriptor: int, node: tuple[int, int]) -> str:
    """For a transfer that faulted after its instruction had retired."""
    if not descriptor and cause == Cause.DRAM_OUT_OF_RANGE:
        return f"a transfer reaches address {value:#x}, which is beyond the end of {name_port(node[1])}"
    where = (
        f"in a list's descriptor at address {descriptor:#x}"
        if descriptor
        else f"in a transfer at node {node}"
    )
    return f"{describe_thread_fault(cause, value)}, {where}"


def describe_router_fault(cause: router.Cause, source: tuple[int, int], corners: Sequence[int]) -> str:
    return (
        f"the router dropped a flit from node {source} for {name_rectangle(corners)}, which {_DROPPED[cause]}"
    )
