"""Turns a processor's NOTE calls into the lines that its DPRINTs wrote, its waypoint and its zones."""

import struct
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from ....hw.tensix.tiles import BLOCK_FORMATS, EXPONENT_BYTES, TILE_BYTES, DataFormat
from ...golden.tiles import unpack_host
from ..build.notes import Note
from .print_format import LARGEST_FIELD, Argument, Enumerator, Scalar, Verbatim, render


class Literals(Protocol):
    def string(self, address: int) -> str: ...


class Zone(NamedTuple):
    name: str
    begins: bool


@lru_cache(maxsize=4096)
def _element(code: int, exponent: int, bits: int) -> float | int | None:
    """The value of a tile's first element, given the word that starts with it."""
    if (format := next((format for format in DataFormat if format.value == code), None)) is None:
        return None
    exponents = bytes([exponent]) * EXPONENT_BYTES if format in BLOCK_FORMATS else b""
    tile = (exponents + struct.pack("<I", bits)).ljust(TILE_BYTES[format], b"\0")
    return unpack_host(tile, format).flat[0].item()


class _Message:
    """Gathers the `count` arguments of a DPRINT that has a format."""

    def __init__(self, binary: Literals, address: int, count: int) -> None:
        self._binary = binary
        self._format = binary.string(address)
        self._count = count
        self._arguments: list[Argument] = []
        self._sequence: list[Scalar] | None = None
        self._enumerator: Enumerator | None = None

    def text(self) -> str | None:
        """None until all of its arguments have come."""
        return render(self._format, self._arguments) if len(self._arguments) == self._count else None

    def take(self, kind: int, detail: int, b: int, high: int) -> None:
        if kind == Note.ENUMERATION:
            self._enumerator = Enumerator(self._binary.string(b), bool(detail))
        elif kind == Note.SEQUENCE:
            self._arguments += [] if self._sequence is None else [self._sequence]
            self._sequence = [] if b else None
        else:
            value = self._value(kind, detail, b, high)
            (self._arguments if self._sequence is None else self._sequence).append(value)

    def _value(self, kind: int, detail: int, b: int, high: int) -> Scalar:
        whole = struct.pack("<II", b, high)
        match kind:
            case Note.TEXT:
                return self._binary.string(b)
            case Note.CHARACTER:
                return Verbatim(chr(whole[0]))
            case Note.BOOLEAN:
                return bool(b)
            case Note.POINTER:
                return Verbatim(hex(b))
            case Note.DOUBLE:
                return struct.unpack("<d", whole)[0]
            case Note.ELEMENT:
                element = _element(detail & 0xFF, detail >> 8 & 0xFF, b)
                if element is None:
                    return Verbatim("?")
                return np.float32(element) if isinstance(element, float) else element
            case _:
                number = int.from_bytes(whole[:detail], "little", signed=kind == Note.SIGNED)
                enumerator, self._enumerator = self._enumerator, None
                return enumerator._replace(value=number) if enumerator else number


class Printer:
    """Formats `DPRINT <<` as a C++ stream does: a width serves one item, and the other settings stay."""

    def __init__(self, binary: Literals) -> None:
        self.lines: list[str] = []
        self.waypoint: str | None = None
        self._binary = binary
        self._line = bytearray()
        self._parts = bytearray()
        self._high = 0
        self._width = 0
        self._precision = 6
        self._fixed = False
        self._base = "d"
        self._message: _Message | None = None

    def note(self, a: int, b: int) -> Zone | None:
        """Takes the operands of one NOTE. Gives the zone, if it is the start or the end of one."""
        kind = a & 0xFF
        detail = a >> 8
        match kind:
            case Note.ZONE_BEGIN | Note.ZONE_END:
                return Zone(self._binary.string(b), kind == Note.ZONE_BEGIN)
            case Note.WAYPOINT:
                self.waypoint = self._binary.string(b)
            case Note.PART:
                self._parts.append(b & 0xFF)
            case Note.HIGH:
                self._high = b
            case Note.WIDTH:
                self._width = min(b, LARGEST_FIELD)
            case Note.PRECISION:
                self._precision = min(b, LARGEST_FIELD)
            case Note.FIXED:
                self._fixed = bool(b)
            case Note.BASE:
                self._base = chr(b) if b in (ord("x"), ord("o")) else "d"
            case Note.FORMAT:
                self._message = _Message(self._binary, b, detail)
            case _ if self._message:
                self._message.take(kind, detail, b, self._high)
            case _:
                self._write(self._item(kind, detail, b))
        if self._message and (text := self._message.text()) is not None:
            self._message = None
            self._write(text.encode())
        return None

    def flush(self) -> None:
        """Ends a line that has no ENDL."""
        if self._line:
            self._write(b"\n")

    def _item(self, kind: int, detail: int, b: int) -> bytes:
        whole = struct.pack("<II", b, self._high)
        match kind:
            case Note.TEXT:
                parts = bytes(self._parts)
                self._parts = bytearray()
                return self._binary.string(b).encode() if b else parts
            case Note.CHARACTER:
                return whole[:1]
            case Note.WORD:
                return b"0x%08x " % b
            case Note.DOUBLE:
                return self._number(struct.unpack("<d", whole)[0])
            case Note.ELEMENT:
                return self._number(_element(detail & 0xFF, detail >> 8 & 0xFF, b))
            case _:
                signed = kind == Note.SIGNED and self._base == "d"
                return self._number(int.from_bytes(whole[:detail], "little", signed=signed))

    def _number(self, value: float | int | None) -> bytes:
        if value is None:
            return b"?"
        style = self._base if isinstance(value, int) else f".{self._precision}{'f' if self._fixed else 'g'}"
        return format(value, style).encode()

    def _write(self, item: bytes) -> None:
        if item != b"\n":
            item = item.rjust(self._width)
            self._width = 0
        self._line += item
        if b"\n" in item:
            *ended, self._line = self._line.split(b"\n")
            self.lines += (line.decode(errors="replace") for line in ended)
