"""Directed tests of `tensix_math` on work that depends on the work just before it, and on all of Dst."""

from itertools import product

from ....hw.tensix.math.ports import DrainOp, MathOp, MatrixOp
from ....hw.tensix.sfpu.isa import (
    IMMEDIATE,
    LOAD_IMMEDIATE,
    LONG_IMMEDIATE,
    MACRO_OPTIONS,
    MACRO_STEP,
    MEMORY,
    Opcode,
    Place,
)
from ....hw.tensix.tiles import FACES, TILE_QUADS
from ...kit import case
from . import operands
from .bench import BOTH, SRC_A, SRC_B, Bench, MathRig, slowed, word
from .programs import Thread

STASHED = {MatrixOp.STASH_A: SRC_A, MatrixOp.STASH_B: SRC_B}
VECTORS = 2 * TILE_QUADS
"""In a tile."""


@case(cycles=slowed(14_000))
async def each_operation_straight_after_each_other_on_one_tile(rig: MathRig) -> None:
    """None stands for the vector unit. Nothing is freed within a half, so only a hazard delays a step."""
    bench = Bench(rig)
    thread = Thread(bench, 0)
    pairs = list(product([*MatrixOp, None], repeat=2))
    for start in range(0, len(pairs), bench.model.tiles):
        batch = pairs[start : start + bench.model.tiles]
        for tile in range(len(batch)):
            bench.matrix(MatrixOp.SUBTRACT, tile, transpose=1)
        for tile, pair in enumerate(batch):
            stashed = 0
            for op in pair:
                if op is None:
                    first, last = rig.rng.integers(4, size=2).tolist()
                    thread.swap(*rig.rng.permutation([(tile, first), (tile, VECTORS - 1 - last)]).tolist())
                else:
                    bench.matrix(op, tile, stashed=stashed, pooling=rig.rng.integers(4), exchange=tile % 2)
                    stashed |= STASHED.get(op, 0)
            if stashed:
                bench.matrix(MatrixOp.PRODUCT, tile, stashed=stashed)
        bench.matrix(MatrixOp.BLANK, skipped_faces=(1 << FACES) - 1, free=BOTH)
        bench.hand_over(*reversed(range(len(batch))))
    await bench.settle()


@case(cycles=slowed(4_000))
async def a_stash_is_not_overwritten_while_an_earlier_instruction_reads_it(rig: MathRig) -> None:
    bench = Bench(rig)
    bench.fill_stashes()
    for (stash, stashed), reader in product(
        STASHED.items(), (MatrixOp.PRODUCT, MatrixOp.POOL_SUM, MatrixOp.ADD)
    ):
        bench.matrix(MatrixOp.MOVE, 1, free=SRC_A)
        bench.matrix(reader, 2, stashed=stashed, exchange=1)
        bench.matrix(stash, 1, skipped_faces=rig.rng.integers(1 << FACES))
        bench.matrix(reader, 3, stashed=stashed, exchange=1)
        bench.hand_over(2, 3)
    await bench.settle()


@case(cycles=slowed(3_000))
async def a_half_changes_sides_only_when_its_last_write_is_done(rig: MathRig) -> None:
    """In `whole` mode, each side is already waiting for the other."""
    bench = Bench(rig)
    math, drain = Thread(bench, 0), Thread(bench, 1)
    await bench.configure(whole=True)
    for math_ends_with_vector, drain_starts_with_vector in product((False, True), repeat=2):
        for op in (MatrixOp.MOVE, MatrixOp.POOL_SUM, MatrixOp.POOL_MAX):
            bench.matrix(op, 5, free=SRC_A)
            if math_ends_with_vector:
                math.swap((5, 1), (5, 0))
            bench.math(MathOp.COMMIT)
            bench.drain(DrainOp.WAIT)
            if drain_starts_with_vector:
                drain.swap((5, 0), (5, VECTORS - 1))
            bench.drain(DrainOp.SEND, 5)
            # These writes must neither reach the tile that is leaving, nor outlast the release.
            drain.swap((5, VECTORS - 1), (5, 1))
            bench.drain(DrainOp.RELEASE)
    await bench.settle()


@case(cycles=slowed(2_000))
async def a_vector_write_leaves_zeros_in_the_rest_of_a_blank_block(rig: MathRig) -> None:
    """Dst's RAM still holds an earlier use's words there. Only the lanes of negative numbers are written."""
    bench = Bench(rig)
    for wide, number in product((False, True), (0, 1)):
        await bench.configure(wide=wide, whole=True)
        thread = Thread(bench, number)
        for tile in range(3):
            bench.matrix(MatrixOp.MOVE, tile, free=SRC_A)
        bench.matrix(MatrixOp.BLANK, 1)
        if number:
            bench.math(MathOp.COMMIT)
            bench.drain(DrainOp.WAIT)
        for place in rig.rng.permutation(VECTORS)[:14].tolist():
            thread.access(Opcode.SFPLOAD, 0, 0, place)
            thread.give(IMMEDIATE, Opcode.SFPENCC, imm12=3, mod=10)  # Enables the flags, and sets them.
            thread.give(IMMEDIATE, Opcode.SFPSETCC, vc=4 * number)
            for tile in (1, 2):
                thread.access(Opcode.SFPSTORE, 0, tile, place)
            thread.give(IMMEDIATE, Opcode.SFPENCC, mod=2)
        if not number:
            bench.math(MathOp.COMMIT)
            bench.drain(DrainOp.WAIT)
        for tile in (1, 2):
            bench.drain(DrainOp.SEND, tile)
    await bench.settle()


@case(cycles=slowed(2_000))
async def a_side_without_a_half_cannot_write_dst(rig: MathRig) -> None:
    bench = Bench(rig)
    threads = [Thread(bench, 0), Thread(bench, 1)]
    for whole in (False, True):
        await bench.configure(whole=whole)
        bench.matrix(MatrixOp.MOVE, 0, free=SRC_A)
        threads[0].access(Opcode.SFPLOAD, 0, 0, 0)
        bench.math(MathOp.COMMIT)
        bench.drain(DrainOp.WAIT)
        threads[1].access(Opcode.SFPLOAD, 0, 0, 1)
        bench.drain(DrainOp.RELEASE)
        for place in range(3):
            # Just before each side takes a half, and just after it gives one up.
            threads[0].access(Opcode.SFPSTORE, 0, 1, place)
            bench.math(MathOp.ACQUIRE)
            bench.math(MathOp.COMMIT)
            threads[0].access(Opcode.SFPSTORE, 0, 1, 8 + place)
            threads[1].access(Opcode.SFPSTORE, 0, 1, 16 + place)
            bench.drain(DrainOp.WAIT)
            bench.drain(DrainOp.SEND, 1)
            bench.drain(DrainOp.RELEASE)
    await bench.settle()


@case(cycles=slowed(2_000))
async def a_load_macros_late_store_comes_before_the_sides_other_work(rig: MathRig) -> None:
    """The macro stores register 0 over what it loads, after more vector instructions than ever come."""
    bench = Bench(rig)
    math, drain = Thread(bench, 0), Thread(bench, 1)
    math.give(LOAD_IMMEDIATE, Opcode.SFPLOADI, imm16=word(MACRO_STEP, source=3, delay=5, as_b=1) << 8)
    math.give(LONG_IMMEDIATE, Opcode.SFPCONFIG, vd=Place.SEQUENCE)
    options = word(MACRO_OPTIONS, store_as_loaded=1, counts_instructions=0b1111)
    math.give(LONG_IMMEDIATE, Opcode.SFPCONFIG, vd=Place.MACRO_OPTIONS, mod=1, imm16=options)

    def late_store(thread: Thread, place: int) -> None:
        thread.give(MEMORY, Opcode.SFPLOADMACRO, vd=1, address=2 * place)

    for whole in (False, True):
        late_store(math, 0)  # It has no half.
        bench.math(MathOp.ACQUIRE)
        late_store(math, 1)
        bench.matrix(MatrixOp.ADD, free=BOTH)
        late_store(math, 2)
        bench.math(MathOp.COMMIT)
        await bench.settle()
        late_store(drain, 3)  # Nor has this.
        bench.drain(DrainOp.WAIT)
        late_store(drain, 4)
        bench.drain(DrainOp.SEND, 0)
        late_store(drain, 5)
        bench.drain(DrainOp.RELEASE)
        await bench.settle()
        bench.math(MathOp.ACQUIRE)
        late_store(math, 6)
        await bench.configure(whole=not whole)
        bench.math(MathOp.ACQUIRE)
        bench.hand_over(0)
        await bench.settle()


@case(cycles=slowed(12_000))
async def every_tile_of_dst_is_apart_and_is_blank_after_a_release(rig: MathRig) -> None:
    """Both sides' vector threads reach each tile too, and use the halves at the same time."""
    bench = Bench(rig)
    math, drain = Thread(bench, 0), Thread(bench, 1)
    for wide, whole in product((False, True), repeat=2):
        await bench.configure(wide=wide, whole=whole)
        tiles = range(bench.model.tiles)

        def shuffle(thread: Thread, tiles: range = tiles) -> None:
            for tile in tiles:
                here, there = rig.rng.integers(VECTORS, size=2).tolist()
                thread.swap((tile, here), (tiles[tile - 1], there))

        for _ in range(2 - whole):
            bench.math(MathOp.ACQUIRE)
            for tile in tiles:
                bench.load(tile, operands.ordinary(rig.rng))
            shuffle(math)
            bench.math(MathOp.COMMIT)
            bench.drain(DrainOp.WAIT)
            shuffle(drain)
            for tile in tiles:
                bench.drain(DrainOp.SEND, tile)
            bench.drain(DrainOp.RELEASE)
        for _ in range(2 - whole):
            for tile in tiles:
                bench.matrix(MatrixOp.ADD, tile, skipped_faces=rig.rng.integers(1 << FACES))
            bench.matrix(MatrixOp.BLANK, skipped_faces=(1 << FACES) - 1, free=BOTH)
            bench.hand_over(*tiles)
    await bench.settle()
