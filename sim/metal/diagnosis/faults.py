"""The message for each cause of a fault. A message goes on from a place, such as `read.cpp:14 on (0,0)`."""

from collections.abc import Callable

from ....hw.tensix.faults import Cause
from ....hw.tensix.isa import RAM_BASE, Control, Group, Processor
from ....hw.tensix.tiles import BLOCK_FORMATS, BYTE_FORMATS, INTEGER_FORMATS, DataFormat
from ...programs.compiler import TRAP_INSTRUCTION
from ...programs.disassembler import disassemble
from ...runtime.words import count
from ..machine.tile_places import place_of
from . import buffer_faults, dst_faults, noc_faults, tensor_faults
from .incidents import Incident

_LARGEST_FRAME = 1 << 20
"""An access this close below the private RAM is on a stack that has overflowed."""
_COMMON = 1 << 31
_INDEX_SHIFT = 8
"""The headers raise a tile's index with its buffer below it."""


def _bad_tile_address(incident: Incident) -> str:
    verb = "packs a tile to" if incident.processor == Processor.PACK else "unpacks a tile from"
    alignment = place_of(incident.call.b, packs=incident.processor == Processor.PACK).alignment
    if incident.address % alignment:
        return f"{verb} {incident.address:#x}, which is not a multiple of {alignment}: check the page size"
    end = incident.history.machine.config.l1_size
    return f"{verb} {incident.address:#x}, but L1 ends at {end:#x}"


def _bad_format(incident: Incident) -> str:
    if not (usage := incident.history.buffers.get(incident.address)):
        return f"uses cb {incident.address}, which this core does not have"
    format = usage.plan.format
    text = f"uses cb {incident.address}, which holds {format.name}"
    if format in BLOCK_FORMATS:
        return f"{text}: a block float cannot be tilized, untilized or accumulated in L1"
    if format in BYTE_FORMATS:
        return (
            f"{text}: integers need fp32_dest_acc_en. They do not go with floats or with a reused Dst, and "
            "their only reductions are sums of columns or, in v0.81, of rows"
        )
    if format is DataFormat.UInt16:
        return (
            f"{text}: it is only copied into Dst or packed from it, and cannot be accumulated in L1. Beside "
            "a buffer of Float16, it needs fp32_dest_acc_en"
        )
    if format in INTEGER_FORMATS:
        return f"{text}: integers need fp32_dest_acc_en, and are only copied into Dst or packed from it"
    return f"{text}: 8-bit integers do not go with floats"


def _tile_outside_buffer(incident: Incident) -> str:
    index, buffer = divmod(incident.address, 1 << _INDEX_SHIFT)
    if not (usage := incident.history.buffers.get(buffer)):
        return f"uses tile {index:,} of cb {buffer}, which this core does not have"
    side = "write" if incident.processor == Processor.PACK else "read"
    pages = count(usage.plan.pages, "page")
    return f"uses tile {index:,} from the {side} pointer of cb {buffer}, which is past the end of its {pages}"


def _illegal_command(incident: Incident) -> str:
    call = incident.call
    if call.op is Control.RAISE:
        return f"raises cause {call.a}, which does not exist"
    if call.op is None:
        return f"makes call {call.function} of group {call.group}, which does not exist"
    group = Group(call.group)
    name = incident.processor.name
    if group in (Group.NOC_0, Group.NOC_1) and incident.processor < Processor.UNPACK:
        return "makes a multicast that reads or fetches, which no NoC can do"
    return f"makes the {group.name} call {call.op.name}, which the {name} processor cannot make"


def _illegal_instruction(incident: Incident) -> str:
    word = incident.address
    pc = incident.call.pc
    if not word:
        return f"runs into zeros at {pc:#x}: it has jumped astray, or something has overwritten its code"
    if word == TRAP_INSTRUCTION:
        return "traps in unreachable code, as after undefined behaviour"
    text = disassemble(word, pc)
    disassembly = "" if text.startswith(".word") else f" ({text})"
    return f"runs the illegal instruction {word:#010x}{disassembly}"


def _bad_access(incident: Incident) -> str:
    address = incident.address
    config = incident.history.machine.config
    if 0 < RAM_BASE - address <= _LARGEST_FRAME:
        size = count(config.ram_size, "byte")
        return f"overflows its stack, by {count(RAM_BASE - address, 'byte')}: its private RAM has {size}"
    if 0 <= address - RAM_BASE < config.ram_size:  # Nothing else traps there.
        return (
            f"makes an atomic operation on {address:#x}, a variable in its private RAM. Only L1 has atomics, "
            "here as on a card: put the word in a semaphore or a buffer"
        )
    return f"accesses {address:#x}, which is neither in L1, below {config.l1_size:#x}, nor in its private RAM"


def _no_such_argument(incident: Incident) -> str:
    common, index = divmod(incident.address, _COMMON)
    kernel = incident.history.binaries[incident.processor].kernel
    given = len(kernel.common_runtime_args if common else kernel.runtime_args)
    if not common and index < len(kernel.names.runtime):
        return f"reads args::{kernel.names.runtime[index]}, but the host gave this core no run-time arguments"
    if named := len(kernel.names.common_labels if common else kernel.names.runtime):
        kind = "common vararg" if common else "vararg"
        return f"reads {kind} {index - named:,}, but the host gave it {max(given - named, 0)}"
    kind = "common run-time argument" if common else "run-time argument"
    return f"reads {kind} {index:,}, but the host gave it {given}"


_MESSAGES: dict[Cause, Callable[[Incident], str]] = {
    **buffer_faults.MESSAGES,
    **dst_faults.MESSAGES,
    **noc_faults.MESSAGES,
    **tensor_faults.MESSAGES,
    Cause.ILLEGAL_COMMAND: _illegal_command,
    Cause.BAD_TILE_ADDRESS: _bad_tile_address,
    Cause.BAD_FORMAT: _bad_format,
    Cause.TILE_OUTSIDE_BUFFER: _tile_outside_buffer,
    Cause.ILLEGAL_INSTRUCTION: _illegal_instruction,
    Cause.BAD_ACCESS: _bad_access,
    Cause.MISALIGNED_ACCESS: lambda each: f"accesses {each.address:#x}, which is not aligned to its size",
    Cause.ASSERTION: lambda _: "fails an assertion",
    Cause.NO_SUCH_ARGUMENT: _no_such_argument,
}


def explain(incident: Incident) -> str:
    """What the incident's line did wrong."""
    return incident.message or _MESSAGES[incident.cause](incident)
