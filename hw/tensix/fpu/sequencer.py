"""Breaks each matrix instruction into steps, each on some rows of one block of Dst."""

from amaranth import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from ..math.calls import MATH_JOB
from ..math.dst import BLOCK_ROWS, DST_ROW, HALVES
from ..math.ports import FREE, MATRIX_INSTRUCTION, MathOp, MatrixOp, Pooling
from ..tiles import FACES
from .formats import CONTROL

_MULTIPLYING = (MatrixOp.PRODUCT, MatrixOp.MULTIPLY, MatrixOp.POOL_SUM)
_ADDING = (MatrixOp.ADD, MatrixOp.SUBTRACT)
_POOLING = (MatrixOp.POOL_SUM, MatrixOp.POOL_MAX)
_MOVING = (MatrixOp.MOVE, MatrixOp.MIRROR)
_STASHING = (MatrixOp.STASH_A, MatrixOp.STASH_B)
_ACCUMULATING = (*_MULTIPLYING, *_ADDING, MatrixOp.POOL_MAX)

WRITEBACK = data.StructLayout(
    {
        "row": DST_ROW,  # The first of the step's rows.
        "works": 1,  # The step is not skipped.
        "reads_dst": 1,
        "writes_dst": 1,
        "pools": 1,  # Only rows 0 to 3 are written.
        "blanks": 1,
        "stashes": FREE,
        "commits": HALVES,  # For a COMMIT, which does no work: the bit of its half.
    }
)
"""What a step does to Dst and the stashes."""

STEP = data.StructLayout(
    {
        "reads": FREE,  # The Srcs that its instruction reads.
        "stashed": FREE,  # Of those, the ones that it reads from their stash.
        "needs": FREE,  # The Srcs whose oldest tile it waits for.
        "free": FREE,
        "a_face": range(FACES),
        "new_face": 1,  # Src A's face or the phase is not that of the last step.
        "transpose": 1,
        "mirror": 1,
        "b_face": range(FACES),
        "control": CONTROL,
        "writeback": WRITEBACK,
    }
)

_BLOCK = data.StructLayout({"lower_block": 1, "lower": 1, "right": 1, "k_half": 1})
"""The inner loop: a block of the result's face, which face that is, and the half of a product's inner index.

Four steps of a product then share a face of Src A, and eight pass before a block is added to again.
"""


class Sequencer(wiring.Component):
    """Gives a step in every cycle, from a register, with no gap between instructions.

    The loops are, from the innermost: the parts of a block, the blocks, the fidelity phases, and a pool's
    faces.
    """

    i: stream.Interface
    """Of `MATH_JOB`: a MATRIX or a COMMIT. It is taken with its last step."""
    o: stream.Interface
    """Of `STEP`, each of `rows` rows."""

    def __init__(self, *, rows: int) -> None:
        self._rows = rows
        super().__init__({"i": In(stream.Signature(MATH_JOB)), "o": Out(stream.Signature(STEP))})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        job = self.i.payload
        instruction = MATRIX_INSTRUCTION(job.word[: MATRIX_INSTRUCTION.size])
        op = instruction.op.as_value()
        row = Signal(range(BLOCK_ROWS))
        block = Signal(_BLOCK)
        phase = Signal(2)
        pool_face = Signal(range(FACES))

        pools = op.matches(*_POOLING)
        in_pairs = instruction.pooling.as_value().matches(Pooling.COLUMNS, Pooling.ROWS)
        last_pool_face = Mux(in_pairs, 1, Mux(instruction.pooling == Pooling.ALL, FACES - 1, 0))
        last_block = Mux(pools, in_pairs, Mux(instruction.op == MatrixOp.PRODUCT, 15, 7))
        loops = [
            (row, self._rows, BLOCK_ROWS - self._rows),
            (block.as_value(), 1, last_block),
            (phase, 1, Mux(op.matches(*_MULTIPLYING), instruction.last_phase, 0)),
            (pool_face, 1, Mux(pools, last_pool_face, 0)),
        ]
        is_commit = job.op == MathOp.COMMIT
        has_room = self.o.ready | ~self.o.valid
        at_end = Signal(len(loops))
        for n, (counter, stride, last) in enumerate(loops):
            m.d.comb += at_end[n].eq(counter == last)
            with m.If(self.i.valid & has_room & ~is_commit & at_end[:n].all()):
                m.d.sync += counter.eq(Mux(at_end[n], 0, counter + stride))
        m.d.comb += self.i.ready.eq(has_room & (is_commit | at_end.all()))

        step = Signal(STEP)
        with m.If(is_commit):
            m.d.comb += step.writeback.commits.eq(1 << job.tile.half)
        with m.Else():
            self._decode(m, step, instruction, is_last=at_end.all())
            self._place(m, step, instruction, row=row, block=block, phase=phase, pool_face=pool_face)
        with m.If(has_room):
            m.d.sync += self.o.valid.eq(self.i.valid)
            with m.If(self.i.valid):
                m.d.sync += self.o.payload.eq(step)
        return m

    def _decode(self, m: Module, step: data.View, instruction: data.View, *, is_last: Value) -> None:
        """The fields that depend only on the instruction."""
        op = instruction.op.as_value()
        control = step.control
        writeback = step.writeback
        computes = op.matches(*_MULTIPLYING, *_ADDING)
        copies = op.matches(*_MOVING, *_STASHING)
        reads = Cat(op.matches(*_ACCUMULATING, *_MOVING), op.matches(*_ACCUMULATING))
        stashed = instruction.stashed.as_value()
        m.d.comb += [
            step.reads.eq(reads),
            step.stashed.eq(reads & stashed),
            step.needs.eq((reads & ~stashed) | instruction.free.as_value()),
            step.free.eq(Mux(is_last, instruction.free, 0)),
            step.transpose.eq(instruction.transpose),
            step.mirror.eq(op.matches(MatrixOp.MIRROR)),
            control.computes.eq(computes),
            control.elementwise.eq(op.matches(MatrixOp.MULTIPLY, *_ADDING)),
            control.whole_operands.eq(op.matches(MatrixOp.POOL_MAX, *_ADDING)),
            control.subtracts.eq(op.matches(MatrixOp.SUBTRACT)),
            control.integer.eq(computes & instruction.integer),
            control.pools_max.eq(op.matches(MatrixOp.POOL_MAX)),
            control.moves.eq(op.matches(*_MOVING)),
            control.cut.as_value().eq(Mux(copies, instruction.cut, 0)),
            control.flush.eq(copies & instruction.flush),
            control.no_nan.eq(copies & instruction.no_nan),
            writeback.writes_dst.eq(op.matches(*_ACCUMULATING, *_MOVING)),
            writeback.pools.eq(op.matches(*_POOLING)),
            writeback.blanks.eq(op.matches(MatrixOp.BLANK)),
            writeback.stashes.eq(Cat(op.matches(each) for each in _STASHING)),
        ]

    def _place(
        self,
        m: Module,
        step: data.View,
        instruction: data.View,
        *,
        row: Value,
        block: data.View,
        phase: Value,
        pool_face: Value,
    ) -> None:
        """The fields that depend on the loops: which faces the step reads and writes."""
        op = instruction.op.as_value()
        a_face = Signal(range(FACES))
        dst_face = Signal(range(FACES))
        lower_block = Signal()
        with m.If(op.matches(*_POOLING)):
            side = block.as_value()[0]
            faces = {
                Pooling.COLUMNS: (Cat(side, pool_face[0]), side),
                Pooling.ROWS: (Cat(pool_face[0], side), side << 1),
                Pooling.ALL: (pool_face, FACES - 1),
                Pooling.LAST: (FACES - 1, 0),
            }
            for pooling, (source, target) in faces.items():
                with m.If(instruction.pooling == pooling):
                    m.d.comb += [a_face.eq(source), dst_face.eq(target)]
            m.d.comb += [
                step.b_face.eq(Mux(instruction.first_weights, 0, a_face)),
                step.new_face.eq(row == 0),
            ]
        with m.Else():
            is_product = op.matches(MatrixOp.PRODUCT)
            m.d.comb += [
                lower_block.eq(block.lower_block),
                dst_face.eq(Cat(block.right, block.lower)),
                a_face.eq(Mux(is_product, Cat(block.right, block.k_half), dst_face)),
                step.b_face.eq(Mux(is_product, Cat(block.k_half, block.lower), dst_face)),
                step.new_face.eq((row == 0) & ~lower_block & ~(is_product & block.lower)),
            ]

        overwrites = instruction.overwrite & (phase == 0) & (pool_face == 0) & ~block.k_half
        first_row = step.writeback.row
        m.d.comb += [
            step.a_face.eq(Mux(instruction.exchange, a_face[::-1], a_face)),
            step.control.phase.eq(phase),
            step.control.row.eq(Cat(row, lower_block)),
            first_row.row.eq(row),
            first_row.block.eq(Cat(lower_block, dst_face)),
            first_row.tile.eq(self.i.payload.tile),
            step.writeback.works.eq(~instruction.skipped_faces.bit_select(dst_face, 1)),
            step.writeback.reads_dst.eq(op.matches(*_STASHING) | (op.matches(*_ACCUMULATING) & ~overwrites)),
        ]
