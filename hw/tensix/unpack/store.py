"""The unpacker's queue of beats, which can transpose a face on its way through."""

from typing import Any

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ..tiles import BEAT, BEATS, FACE, FACE_BEATS, WORD_BITS

SLOTS = 2 * FACE_BEATS
SQUARE_BITS = 4 * WORD_BITS
POINTER = data.StructLayout({"beat": range(FACE_BEATS), "half": 1, "lap": 1})


class FaceStore(wiring.Component):
    """Holds two faces. A beat leaves two cycles after it is written or, if transposed, after its face is.

    A face is 8×8 squares of 2×2 words, and square (i, j) is in bank i ^ j. So any row or column of squares
    is spread over all the banks, and can be read or written in a cycle. A face that is read by columns is
    replaced by columns, so every beat that leaves makes room for one, transposed or not.

    Writes cannot stall: `reserve` a slot for each beat beforehand, while there is `room`. `write` has a bit
    for each row of `data`, and the second completes the beat.
    """

    reserve: Signal
    room: Signal
    write: Signal
    data: Signal
    transpose: Signal
    o: Any
    idle: Signal

    def __init__(self) -> None:
        writing = {"write": In(2), "data": In(BEAT.size), "transpose": In(1)}
        super().__init__({"reserve": In(1), "room": Out(1), **writing, "o": Out(BEATS), "idle": Out(1)})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        banks = [Memory(shape=SQUARE_BITS, depth=SLOTS, init=[]) for _ in range(FACE_BEATS)]
        for number, bank in enumerate(banks):
            m.submodules[f"bank_{number}"] = bank
        reserved, written, read = (Signal(POINTER, name=name) for name in ("reserved", "written", "read"))
        transposes = Signal(4)
        with m.If(self.reserve):
            m.d.sync += reserved.eq(reserved.as_value() + 1)
        with m.If(self.write[1]):
            m.d.sync += transposes.bit_select(_face(written), 1).eq(self.transpose)

        transpose = transposes.bit_select(_face(read), 1)
        available = Signal()
        m.d.comb += [
            self.room.eq((reserved.as_value() ^ read.as_value()) != SLOTS),
            available.eq(Mux(transpose, _face(written) != _face(read), written != read)),
            self.idle.eq(self.o.valid | ~available),
        ]
        self._write(m, banks, written)
        self._read(m, banks, read, available, transpose)
        return m

    def _write(self, m: Module, banks: list[Memory], pointer: Any) -> None:
        by_columns = _advance(m, "write", pointer, self.write[1], self.transpose)
        pairs = [self.data.word_select(pair, 2 * WORD_BITS) for pair in range(2 * FACE_BEATS)]
        squares = [Cat(pairs[number::FACE_BEATS]) for number in range(FACE_BEATS)]
        for number, square in enumerate(_exchange(m, "write", squares, pointer.beat)):
            port = banks[number].write_port(granularity=SQUARE_BITS // 2)
            m.d.comb += [
                port.addr.eq(_slot(pointer, number, by_columns)),
                port.data.eq(square),
                port.en.eq(self.write),
            ]

    def _read(self, m: Module, banks: list[Memory], pointer: Any, available: Value, transpose: Value) -> None:
        reads = Signal()
        out_beat = Signal.like(pointer.beat)
        out_transposed = Signal()
        by_columns = _advance(m, "read", pointer, reads, transpose) ^ transpose
        ports = [bank.read_port() for bank in banks]
        m.d.comb += reads.eq(available & (~self.o.valid | self.o.ready))
        for number, port in enumerate(ports):
            m.d.comb += [port.addr.eq(_slot(pointer, number, by_columns)), port.en.eq(reads)]
        m.d.sync += self.o.valid.eq(available | self.o.valid & ~self.o.ready)
        with m.If(reads):
            m.d.sync += [out_beat.eq(pointer.beat), out_transposed.eq(transpose)]

        beat = BEAT(self.o.payload.data)
        for number, square in enumerate(_exchange(m, "read", [port.data for port in ports], out_beat)):
            a, b, c, d = (square.word_select(word, WORD_BITS) for word in range(4))
            m.d.comb += [
                beat[2 * number].eq(a),
                beat[2 * number + 1].eq(Mux(out_transposed, c, b)),
                beat[FACE + 2 * number].eq(Mux(out_transposed, b, c)),
                beat[FACE + 2 * number + 1].eq(d),
            ]


def _face(pointer: Any) -> Value:
    return Cat(pointer.half, pointer.lap)


def _slot(pointer: Any, bank: int, by_columns: Value) -> Value:
    return Cat(pointer.beat ^ Mux(by_columns, bank, 0), pointer.half)


def _advance(m: Module, side: str, pointer: Any, moves: Value, transpose: Value) -> Value:
    """Counts beats, and tells whether the face at `pointer` is written by columns."""
    turned = Signal(2, name=f"{side}_turned")
    by_columns = turned.bit_select(pointer.half, 1)
    with m.If(moves):
        m.d.sync += pointer.eq(pointer.as_value() + 1)
        with m.If(pointer.beat.all()):
            m.d.sync += by_columns.eq(by_columns ^ transpose)
    return by_columns


def _exchange(m: Module, side: str, squares: list[Any], beat: Value) -> list[Any]:
    """Moves square n to place n ^ `beat`."""
    for bit, swaps in enumerate(beat):
        moved = [Signal(SQUARE_BITS, name=f"{side}_{bit}_square_{place}") for place in range(len(squares))]
        for place, square in enumerate(moved):
            m.d.comb += square.eq(Mux(swaps, squares[place ^ (1 << bit)], squares[place]))
        squares = moved
    return squares
