"""The register map of `matmul_axi`. The RTL, the C header and the docs' table all come from `REGISTERS`."""

from amaranth.lib import enum

from ...common.axi import Response
from ...common.register_map import Access, Field, Register, RegisterMap
from ..formats import BIAS_BITS, Format

OFFSET_BITS = 8
"""The width of an address on the AXI4-Lite port."""
IDENTITY = 0x444A_4D01
"""What `id` reads as: "DJM" in ASCII, and then the version of this map."""
SIZE_BITS = 16
LARGEST_SIZE = (1 << SIZE_BITS) - 1
"""The limit of M, K and N."""


class Result(enum.Enum, shape=4):
    """How a job ended. Of the five reasons to refuse one, the lowest that applies is given."""

    OK = 0
    BAD_SHAPE = 1
    BAD_FORMAT = 2
    MISALIGNED = 3
    BAD_STRIDE = 4
    OUT_OF_RANGE = 5
    READ_ERROR = 6
    WRITE_ERROR = 7
    ABORTED = 8


def _job(name: str, offset: int, meaning: str, *fields: Field) -> Register:
    return Register(name, offset, Access.READ_WRITE, meaning, fields, lockable=True)


def _matrix(name: str, offset: int) -> tuple[Register, ...]:
    return (
        _job(f"{name}_low", offset, f"The address of {name.upper()}: bits 0 to 31"),
        _job(f"{name}_high", offset + 4, "Its bits 32 to 63"),
        _job(f"{name}_stride", offset + 8, f"Bytes from one row of {name.upper()} to the next"),
    )


_EVENTS = (
    Field("done", 0, 1, "A job has ended with `OK`"),
    Field("error", 1, 1, "A job has ended with any other result"),
)

REGISTERS = RegisterMap(
    "matmul_axi",
    Register("id", 0x00, Access.READ_ONLY, f"Always {IDENTITY:#x}"),
    Register(
        "config",
        0x04,
        Access.READ_ONLY,
        "The block's parameters",
        (
            Field("address_bits", 0, 8, "The width of the master's addresses"),
            Field("data_bytes", 8, 8, "The width of its data"),
            Field("macs_per_cycle", 16, 16, "The peak rate"),
        ),
    ),
    Register(
        "control",
        0x08,
        Access.PULSE,
        "Commands",
        (
            Field("start", 0, 1, "Starts a job, unless one is running"),
            Field("abort", 1, 1, "Stops the job, if one is running"),
        ),
    ),
    Register(
        "status",
        0x0C,
        Access.READ_ONLY,
        "The state of the latest job",
        (
            Field("busy", 0, 1, "It is running"),
            Field("result", 4, Result, "How it ended, once it is not busy"),
            Field("response", 8, Response, "After a bus error, the response that reported it"),
        ),
    ),
    Register("irq_enable", 0x10, Access.READ_WRITE, "The events that raise `irq`", _EVENTS),
    Register(
        "irq_status", 0x14, Access.WRITE_1_TO_CLEAR, "The events that have come, enabled or not", _EVENTS
    ),
    Register("fault_low", 0x18, Access.READ_ONLY, "After a bus error, its burst's address: bits 0 to 31"),
    Register("fault_high", 0x1C, Access.READ_ONLY, "Its bits 32 to 63"),
    Register("cycles", 0x20, Access.READ_ONLY, "The cycles for which the latest job has been busy. It wraps"),
    _job(
        "mode",
        0x30,
        "What to compute",
        Field("a_format", 0, Format, "A's: `BFLOAT16`, `CFLOAT8_143` or `CFLOAT8_152`"),
        Field("b_format", 4, Format, "B's, likewise"),
        Field("a_bias", 8, BIAS_BITS, "A's exponent bias, if it is CFloat8"),
        Field("b_bias", 16, BIAS_BITS, "B's, likewise"),
        Field("accumulate", 24, 1, "0 for C = AB, and 1 for C += AB"),
    ),
    _job("m", 0x34, "Rows of A and of C"),
    _job("k", 0x38, "Columns of A, and rows of B"),
    _job("n", 0x3C, "Columns of B and of C"),
    *_matrix("a", 0x40),
    *_matrix("b", 0x50),
    *_matrix("c", 0x60),
    constants={"identity": IDENTITY, "largest_size": LARGEST_SIZE},
)
