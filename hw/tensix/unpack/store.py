"""The unpacker's output FIFO, which is also its transpose buffer."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ..tiles import BEAT, BEATS, FACE, FACE_BEATS, WORD_BITS

SLOTS = 2 * FACE_BEATS
"""The capacity, in beats."""
SQUARE = data.StructLayout(dict.fromkeys(("top_left", "top_right", "bottom_left", "bottom_right"), WORD_BITS))
"""2×2 words of a face. A beat is a row of eight squares."""
POINTER = data.StructLayout(
    {
        "beat": range(FACE_BEATS),
        "half": 1,  # Which of the two faces.
        "wrap": 1,  # Flips on each pass, to tell full from empty.
    }
)


class FaceStore(wiring.Component):
    """A FIFO of two faces, which can transpose a face on its way through.

    A beat leaves two cycles after it is written or, if it is transposed, after the last beat of its face is.

    It uses XOR-skewed storage. A face is 8×8 squares, and square (i, j) is in bank i ^ j. So any row or
    column of squares is spread over all the banks, and can be read or written in one cycle.

    The transpose is in place: a face that is read by columns is replaced by columns, and its successor is
    then transposed by reading rows. So every beat that leaves makes room for one, transposed or not.

    Writes cannot stall. The writer takes a credit for each beat beforehand, by `reserve`.
    """

    reserve: Signal
    """Claims the slot for one beat. Allowed only while there is `room`."""
    room: Signal
    """Some slot is neither reserved nor full."""
    write: Signal
    """A write enable for each row of `beat`. Writing the second row completes the beat."""
    beat: Signal
    """The `BEAT` to write."""
    transpose: Signal
    """The face that is being written is to leave transposed."""
    o: stream.Interface
    """`BEATS`, in the order of their faces."""
    idle: Signal
    """No state changes until a write or a reservation comes, or `o` takes a beat."""

    def __init__(self) -> None:
        super().__init__(
            {
                "reserve": In(1),
                "room": Out(1),
                "write": In(2),
                "beat": In(BEAT.size),
                "transpose": In(1),
                "o": Out(BEATS),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        banks = [Memory(shape=SQUARE.size, depth=SLOTS, init=[]) for _ in range(FACE_BEATS)]
        for number, bank in enumerate(banks):
            m.submodules[f"bank_{number}"] = bank
        reserve_pointer = Signal(POINTER)
        write_pointer = Signal(POINTER)
        read_pointer = Signal(POINTER)
        completes_beat = self.write[1]
        with m.If(self.reserve):
            m.d.sync += reserve_pointer.eq(reserve_pointer.as_value() + 1)

        # A half can hold the end of one face and the start of the next, so the flags count `wrap` too.
        transpose_flags = Signal(4)
        with m.If(completes_beat):
            m.d.sync += transpose_flags.bit_select(_face(write_pointer), 1).eq(self.transpose)
        transpose = transpose_flags.bit_select(_face(read_pointer), 1)

        # A column has a square from every row, so a transposed face cannot leave until it is whole.
        has_face = _face(write_pointer) != _face(read_pointer)
        has_beat = write_pointer != read_pointer
        available = Signal()
        m.d.comb += [
            self.room.eq((reserve_pointer.as_value() ^ read_pointer.as_value()) != SLOTS),
            available.eq(Mux(transpose, has_face, has_beat)),
            self.idle.eq(self.o.valid | ~available),
        ]
        self._write(m, banks, write_pointer, completes_beat)
        self._read(m, banks, read_pointer, available, transpose)
        return m

    def _write(self, m: Module, banks: list[Memory], pointer: data.View, completes_beat: Value) -> None:
        """Cuts the beat into squares, and writes one to each bank."""
        by_columns = _advance(m, "write", pointer, completes_beat, self.transpose)
        word_pairs = [self.beat.word_select(pair, 2 * WORD_BITS) for pair in range(2 * FACE_BEATS)]
        squares = [Cat(word_pairs[number::FACE_BEATS]) for number in range(FACE_BEATS)]
        for number, square in enumerate(_butterfly(m, "write", squares, pointer.beat)):
            port = banks[number].write_port(granularity=SQUARE.size // 2)
            m.d.comb += [
                port.addr.eq(_address(pointer, number, by_columns)),
                port.data.eq(square),
                port.en.eq(self.write),
            ]

    def _read(
        self, m: Module, banks: list[Memory], pointer: data.View, available: Value, transpose: Value
    ) -> None:
        """Reads a square from each bank. The banks' read registers hold the beat while `o` stalls."""
        reads = Signal()
        out_beat = Signal.like(pointer.beat)
        out_transposed = Signal()
        by_columns = _advance(m, "read", pointer, reads, transpose) ^ transpose
        ports = [bank.read_port() for bank in banks]
        m.d.comb += reads.eq(available & (~self.o.valid | self.o.ready))
        for number, port in enumerate(ports):
            m.d.comb += [port.addr.eq(_address(pointer, number, by_columns)), port.en.eq(reads)]
        m.d.sync += self.o.valid.eq(available | (self.o.valid & ~self.o.ready))
        with m.If(reads):
            m.d.sync += [out_beat.eq(pointer.beat), out_transposed.eq(transpose)]

        # The addressing has transposed the grid of squares. Transposing each square does the rest.
        beat = BEAT(self.o.payload.data)
        squares = _butterfly(m, "read", [port.data for port in ports], out_beat)
        for number, square in enumerate(map(SQUARE, squares)):
            column = 2 * number
            m.d.comb += [
                beat[column].eq(square.top_left),
                beat[column + 1].eq(Mux(out_transposed, square.bottom_left, square.top_right)),
                beat[FACE + column].eq(Mux(out_transposed, square.top_right, square.bottom_left)),
                beat[FACE + column + 1].eq(square.bottom_right),
            ]


def _face(pointer: data.View) -> Value:
    """The count of whole faces, modulo 4."""
    return Cat(pointer.half, pointer.wrap)


def _address(pointer: data.View, bank: int, by_columns: Value) -> Value:
    """A square's address is its row. So a row has one address in all banks, and a column another in each."""
    return Cat(pointer.beat ^ Mux(by_columns, bank, 0), pointer.half)


def _advance(m: Module, side: str, pointer: data.View, advances: Value, transpose: Value) -> Value:
    """Counts beats. Returns whether the face at `pointer` is written by columns.

    Each transposed face flips that for the next face in its half. Both sides track it, each at its own pace.
    """
    column_major = Signal(2, name=f"{side}_column_major")
    by_columns = column_major.bit_select(pointer.half, 1)
    with m.If(advances):
        m.d.sync += pointer.eq(pointer.as_value() + 1)
        with m.If(pointer.beat.all()):
            m.d.sync += by_columns.eq(by_columns ^ transpose)
    return by_columns


def _butterfly(m: Module, side: str, squares: Sequence[Value], beat: Value) -> Sequence[Value]:
    """Moves square n to place n ^ `beat`, with a rank of 2:1 multiplexers for each bit of `beat`."""
    for bit, swaps in enumerate(beat):
        moved = [Signal(SQUARE.size, name=f"{side}_{bit}_square_{place}") for place in range(len(squares))]
        for place, square in enumerate(moved):
            m.d.comb += square.eq(Mux(swaps, squares[place ^ (1 << bit)], squares[place]))
        squares = moved
    return squares
