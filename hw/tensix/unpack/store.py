"""The unpacker's output FIFO, which is also its transpose buffer."""

from collections.abc import Sequence

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.memory import Memory
from amaranth.lib.wiring import In, Out

from ..tile_layout import QUAD_ROWS
from ..tiles import FACE, QUAD, QUADS, WORD_BITS

FACE_QUADS = FACE // QUAD_ROWS
SLOTS = 2 * FACE_QUADS
"""The capacity, in quads."""
SQUARE = data.ArrayLayout(data.ArrayLayout(WORD_BITS, QUAD_ROWS), QUAD_ROWS)
"""4×4 words of a face, by rows. A quad is a row of four squares."""
_STRIP_BITS = QUAD_ROWS * WORD_BITS
"""Of one row of a square."""
POINTER = data.StructLayout(
    {
        "quad": range(FACE_QUADS),
        "half": 1,  # Which of the two faces.
        "wrap": 1,  # Flips on each pass, to tell full from empty.
    }
)


class FaceStore(wiring.Component):
    """A FIFO of two faces, which can transpose a face on its way through.

    A quad leaves two cycles after it is written or, if it is transposed, after the last quad of its face is.

    It uses XOR-skewed storage. A face is 4×4 squares, and square (i, j) is in bank i ^ j. So any row or
    column of squares is spread over all the banks, and can be read or written in one cycle.

    The transpose is in place: a face that is read by columns is replaced by columns, and its successor is
    then transposed by reading rows. So every quad that leaves makes room for one, transposed or not.

    Writes cannot stall. The writer takes a credit for each quad beforehand, by `reserve`.
    """

    reserve: Signal
    """Claims the slot for one quad. Allowed only while there is `room`."""
    room: Signal
    """Some slot is neither reserved nor full."""
    write: Signal
    """A write enable for each row of `quad`. Writing the last row completes the quad."""
    quad: Signal
    """The `QUAD` to write."""
    transpose: Signal
    """The face that is being written is to leave transposed."""
    o: stream.Interface
    """`QUADS`, in the order of their faces."""
    idle: Signal
    """No state changes until a write or a reservation comes, or `o` takes a quad."""

    def __init__(self) -> None:
        super().__init__(
            {
                "reserve": In(1),
                "room": Out(1),
                "write": In(QUAD_ROWS),
                "quad": In(QUAD.size),
                "transpose": In(1),
                "o": Out(QUADS),
                "idle": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        banks = [Memory(shape=SQUARE.size, depth=SLOTS, init=[]) for _ in range(FACE_QUADS)]
        for number, bank in enumerate(banks):
            m.submodules[f"bank_{number}"] = bank
        reserve_pointer = Signal(POINTER)
        write_pointer = Signal(POINTER)
        read_pointer = Signal(POINTER)
        completes_quad = self.write[-1]
        with m.If(self.reserve):
            m.d.sync += reserve_pointer.eq(reserve_pointer.as_value() + 1)

        # A half can hold the end of one face and the start of the next, so the flags count `wrap` too.
        transpose_flags = Signal(4)
        with m.If(completes_quad):
            m.d.sync += transpose_flags.bit_select(_face(write_pointer), 1).eq(self.transpose)
        transpose = transpose_flags.bit_select(_face(read_pointer), 1)

        # A column has a square from every row, so a transposed face cannot leave until it is whole.
        has_face = _face(write_pointer) != _face(read_pointer)
        has_quad = write_pointer != read_pointer
        available = Signal()
        m.d.comb += [
            self.room.eq((reserve_pointer.as_value() ^ read_pointer.as_value()) != SLOTS),
            available.eq(Mux(transpose, has_face, has_quad)),
            self.idle.eq(self.o.valid | ~available),
        ]
        self._write(m, banks, write_pointer, completes_quad)
        self._read(m, banks, read_pointer, available, transpose)
        return m

    def _write(self, m: Module, banks: list[Memory], pointer: data.View, completes_quad: Value) -> None:
        """Cuts the quad into squares, and writes one to each bank."""
        by_columns = _advance(m, "write", pointer, completes_quad, self.transpose)
        strips = [self.quad.word_select(strip, _STRIP_BITS) for strip in range(QUAD_ROWS * FACE_QUADS)]
        squares = [Cat(strips[number::FACE_QUADS]) for number in range(FACE_QUADS)]
        for number, square in enumerate(_butterfly(m, "write", squares, pointer.quad)):
            port = banks[number].write_port(granularity=_STRIP_BITS)
            m.d.comb += [
                port.addr.eq(_address(pointer, number, by_columns)),
                port.data.eq(square),
                port.en.eq(self.write),
            ]

    def _read(
        self, m: Module, banks: list[Memory], pointer: data.View, available: Value, transpose: Value
    ) -> None:
        """Reads a square from each bank. The banks' read registers hold the quad while `o` stalls."""
        reads = Signal()
        out_quad = Signal.like(pointer.quad)
        out_transposed = Signal()
        by_columns = _advance(m, "read", pointer, reads, transpose) ^ transpose
        ports = [bank.read_port() for bank in banks]
        m.d.comb += reads.eq(available & (~self.o.valid | self.o.ready))
        for number, port in enumerate(ports):
            m.d.comb += [port.addr.eq(_address(pointer, number, by_columns)), port.en.eq(reads)]
        m.d.sync += self.o.valid.eq(available | (self.o.valid & ~self.o.ready))
        with m.If(reads):
            m.d.sync += [out_quad.eq(pointer.quad), out_transposed.eq(transpose)]

        # The addressing has transposed the grid of squares. Transposing each square does the rest.
        squares = [SQUARE(each) for each in _butterfly(m, "read", [port.data for port in ports], out_quad)]
        across = range(QUAD_ROWS)
        straight = Cat(square[row] for row in across for square in squares)
        turned = Cat(square[column][row] for row in across for square in squares for column in across)
        m.d.comb += self.o.payload.data.eq(Mux(out_transposed, turned, straight))


def _face(pointer: data.View) -> Value:
    """The count of whole faces, modulo 4."""
    return Cat(pointer.half, pointer.wrap)


def _address(pointer: data.View, bank: int, by_columns: Value) -> Value:
    """A square's address is its row. So a row has one address in all banks, and a column another in each."""
    return Cat(pointer.quad ^ Mux(by_columns, bank, 0), pointer.half)


def _advance(m: Module, side: str, pointer: data.View, advances: Value, transpose: Value) -> Value:
    """Counts quads. Returns whether the face at `pointer` is written by columns.

    Each transposed face flips that for the next face in its half. Both sides track it, each at its own pace.
    """
    column_major = Signal(2, name=f"{side}_column_major")
    by_columns = column_major.bit_select(pointer.half, 1)
    with m.If(advances):
        m.d.sync += pointer.eq(pointer.as_value() + 1)
        with m.If(pointer.quad.all()):
            m.d.sync += by_columns.eq(by_columns ^ transpose)
    return by_columns


def _butterfly(m: Module, side: str, squares: Sequence[Value], quad: Value) -> Sequence[Value]:
    """Moves square n to place n ^ `quad`, with a rank of 2:1 multiplexers for each bit of `quad`."""
    for bit, swaps in enumerate(quad):
        moved = [Signal(SQUARE.size, name=f"{side}_{bit}_square_{place}") for place in range(len(squares))]
        for place, square in enumerate(moved):
            m.d.comb += square.eq(Mux(swaps, squares[place ^ (1 << bit)], squares[place]))
        squares = moved
    return squares
